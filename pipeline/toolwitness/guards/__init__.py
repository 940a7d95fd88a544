"""What an agent calls to protect itself. See docs/guides/guards.md."""

from toolwitness.guards.citations import Citation, Gated, agate_citations, gate_citations
from toolwitness.guards.failures import Failure, classify_failure
from toolwitness.guards.fallbacks import check_fallbacks
from toolwitness.guards.fitting import Fitted, ToolOutput, compaction_threshold, fit_round
from toolwitness.guards.histories import HistoryEdit, Repaired, check_history, repair_history
from toolwitness.guards.problems import Checked, Problem
from toolwitness.guards.reducers import Reducer, sql_rows
from toolwitness.guards.tools import arun_tool, run_tool
from toolwitness.guards.trimming import Trimmed, trim_history

__all__ = [
    "Checked",
    "Citation",
    "Failure",
    "Fitted",
    "Gated",
    "HistoryEdit",
    "Problem",
    "Reducer",
    "Repaired",
    "ToolOutput",
    "Trimmed",
    "agate_citations",
    "arun_tool",
    "check_fallbacks",
    "check_history",
    "classify_failure",
    "compaction_threshold",
    "fit_round",
    "gate_citations",
    "repair_history",
    "run_tool",
    "sql_rows",
    "trim_history",
]
