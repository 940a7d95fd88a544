"""A store with blocks to review."""

import json

from tests.cli.invoke import call
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import Store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings


def store_blocks(database, count):
    """That many blocks, all of one instant."""
    lines = [json.dumps(call(f"c{number}", arguments="{")).encode() for number in range(count)]
    Auditor(Store.on(database).audit, Policy()).audit([read_record(line, "test", 0) for line in lines], imported=True)
    return list(select_findings(database, FindingFilter(verdicts=["blocked"])))
