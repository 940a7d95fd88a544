"""What must hold of a cluster that has settled, whatever it went through."""

from collections import Counter

import orjson

from tests.system.cluster import toolwitness
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.masking.masker import credential_masker
from toolwitness.readers.records import read_record

TIMEOUTS = ("result_not_seen", "call_not_seen")


def assert_promises_kept(cluster, agents):
    assert_each_original_is_stored_once(cluster, agents)
    findings = assert_findings_equal_check(cluster, agents)
    published = [(key, value and orjson.loads(value)) for key, value in cluster.published()]
    assert_no_false_timeout(published, findings, agents)
    flagged = {key for key, finding in findings.items() if finding["verdict"] != "passed"}
    assert_none(flagged - {key for key, finding in published if finding}, "findings were never published")
    return findings


def assert_each_original_is_stored_once(cluster, agents):
    stored = Counter(original for (original,) in cluster.database.rows("SELECT original FROM events", binary=True))
    acknowledged = Counter({credential_masker().mask(line).text for line in (*agents.lines, *agents.poison)})
    assert_none(acknowledged - stored, "acknowledged events were lost")
    assert_none(stored - acknowledged, "stored events are repeated, or were never sent")


def assert_findings_equal_check(cluster, agents):
    """Returns the stored findings by id."""
    (cluster.folder / "events.jsonl").write_bytes(b"\n".join(agents.lines))
    expected = _printed(cluster, "check", "events.jsonl")
    stored = _printed(cluster, "findings", f"--store={cluster.store.url}")
    # No file can hold a null, and what has no time of its own gets that of its reading.
    for finding in judge_all((read_record(value, "poison", 0) for value in agents.poison), Policy()):
        moment = {"time": stored.get(finding.id, {}).get("time")}
        expected[finding.id] = orjson.loads(orjson.dumps(finding.to_json())) | moment
    expected, stored = _without_sources(expected), _without_sources(stored)
    pairs = ((expected.get(key), stored.get(key)) for key in expected.keys() | stored.keys())
    assert_none([pair for pair in pairs if pair[0] != pair[1]], "findings differ, as (check, store)")
    return stored


def assert_no_false_timeout(published, findings, agents):
    """The store shows only the last word. The topic also shows a timeout that was taken back."""
    timeouts = [finding for _, finding in published if finding and finding["reason"] in TIMEOUTS]
    taken_back = [each for each in timeouts if findings.get(each["id"], {}).get("reason") != each["reason"]]
    assert_none([each for each in taken_back if agents.punctual(each["conversation"])], "timeouts were false")


def assert_store_equals(cluster, folder):
    """It has the originals and the findings of the embedded store in that folder. Returns the findings by id."""
    stores = [f"--store={folder}", f"--store={cluster.store.url}"]
    query = "SELECT conversation, id, hex(SHA256(original)) FROM events"
    runs = [toolwitness("sql", query, "--format=TSV", store, cwd=cluster.folder) for store in stores]
    assert all(run.stdout and not run.returncode for run in runs), [run.stderr for run in runs]
    quiet, stored = (Counter(run.stdout.splitlines()) for run in runs)
    assert_none(quiet - stored, "acknowledged events were lost")
    assert_none(stored - quiet, "stored events are repeated, misfiled or erased")
    expected, findings = (_without_sources(_printed(cluster, "findings", store)) for store in stores)
    pairs = ((expected.get(key), findings.get(key)) for key in expected.keys() | findings.keys())
    assert_none([pair for pair in pairs if pair[0] != pair[1]], "findings differ, as (quiet, store)")
    return findings


def assert_topic_agrees_with_store(cluster, findings, erased):
    """Each finding's last message is what the store has. An erasure publishes nothing."""
    last = {key: orjson.loads(value) for key, value in dict(cluster.published()).items() if value}
    last = _without_sources({key: each for key, each in last.items() if each["conversation"] not in erased})
    flagged = {key: finding for key, finding in findings.items() if finding["verdict"] != "passed"}
    pairs = ((last.get(key), flagged.get(key)) for key in last.keys() | flagged.keys())
    assert_none([pair for pair in pairs if pair[0] != pair[1]], "findings differ, as (topic, store)")


def assert_none(culprits, what):
    """Names a few, since pytest would take minutes to compare them all."""
    if culprits:
        raise AssertionError(f"{len(culprits)} {what}:\n" + "\n".join(repr(each)[:2000] for each in [*culprits][:3]))


def _without_sources(findings):
    """Spans and unreadable input are reported with where they were read: a line of a file, a request or an offset."""
    for finding in findings.values():
        if source := finding["evidence"].pop("source", None):
            finding["message"] = finding["message"].removeprefix(source)
    return findings


def _printed(cluster, *command):
    run = toolwitness(*command, "--json", cwd=cluster.folder)
    assert run.returncode in (0, 1, 3), run.stderr
    lines = run.stdout.split("\n")[:-1]
    findings = {finding["id"]: finding for finding in map(orjson.loads, lines)}
    assert len(findings) == len(lines), f"`{command[0]}` gives a finding twice"
    return findings
