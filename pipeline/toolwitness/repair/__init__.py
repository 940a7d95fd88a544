"""Repairing a history so that it can be sent again, without inventing or losing content."""

from toolwitness.repair.edits import Edit, RepairResult, Unmended
from toolwitness.repair.mending import mend
from toolwitness.repair.patches import apply_patch
from toolwitness.repair.recorded import RecordedResult, results_of

__all__ = [
    "Edit",
    "RecordedResult",
    "RepairResult",
    "Unmended",
    "apply_patch",
    "mend",
    "results_of",
]
