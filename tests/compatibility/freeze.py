"""Write this version's store, its backup and what they hold into stores/: `python -m tests.compatibility.freeze`.

Run it when a migration is added. The folder of a released format is never written again.
"""

import hashlib
import json
import os
import shutil
import tarfile
from contextlib import chdir
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import builders
from tests.benchmarks import runs
from tests.cli.invoke import UNANSWERED, run, run_json, write
from tests.compatibility.views import columns_of
from tests.readers.logs.writing import ROLLOUT, SESSION, payload
from tests.readers.otlp import spans
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.services.caller import Caller
from toolwitness.services.originals import download
from toolwitness.store import open_store
from toolwitness.store.reads.totals import select_hours
from toolwitness.store.schema.migrate import migrations, views
from toolwitness.store.writes.alerts import Episode, save_episodes
from toolwitness.store.writes.erasures import erase
from toolwitness.store.writes.totals import add_up

STORES = Path(__file__).parent / "stores"
NOW = builders.START * 1_000_000

_EXAMPLES = Path(__file__).parents[2] / "schemas/examples"
# The views of what is kept. The others are computed from these.
_KEPT = ("events", "findings", "reviews", "policies", "repairs", "alerts", "erasures", "messages", "problem_statuses")


def migration_digests():
    found = (
        file
        for file in files("toolwitness.store.schema").joinpath("migrations").iterdir()
        if file.name.endswith(".sql")
    )
    return dict(sorted((file.name, hashlib.sha256(file.read_text("utf-8").encode()).hexdigest()) for file in found))


def views_digest():
    return hashlib.sha256("".join(views().values()).encode()).hexdigest()


def rows_of(database, view, columns):
    """As sorted lines of TSV. An original stands as its digest, computed anew."""
    selected = ", ".join("lower(hex(SHA256(original)))" if name == "original" else f"`{name}`" for name in columns)
    return sorted(b"".join(database.export(f"SELECT {selected} FROM {view}", "TSV")).decode().split("\n")[:-1])


def _write_inputs(folder):
    folder.mkdir()
    examples = sorted(path for path in _EXAMPLES.glob("*/*/full.json") if path.parts[-3] != "finding")
    examples += [*_EXAMPLES.glob("run.failure/*/*.json"), *_EXAMPLES.glob("conversation.labels/*/*.json")]
    write(folder / "events.jsonl", *(json.loads(path.read_bytes()) for path in examples), {"of": "no known form"})
    with (folder / "events.jsonl").open("ab") as file:
        file.write(b"not JSON, nor UTF-8: \xff\x00\t\\N\n")
    write(folder / "request.json", UNANSWERED)
    write(folder / "exchange.json", {"request": UNANSWERED, **builders.UNPAIRED})
    write(folder / "messages.json", UNANSWERED["messages"])
    write(folder / "lines.jsonl", *UNANSWERED["messages"])
    write(folder / "cut-lines.jsonl", builders.QUESTION, '{"role": "assistant", "cont', builders.NUDGE)
    write(folder / "claude-code.jsonl", *SESSION)
    write(folder / "codex.jsonl", *ROLLOUT)
    write(folder / "litellm.jsonl", payload())
    write(folder / "spans.json", spans.export(spans.chat(1, reply=spans.calls("a")), spans.tool(2, "a")))
    write(folder / "logs.json", spans.export(spans.log(3, "gen_ai.user.message", {"content": "표가 있나요?"})))
    write(folder / "litellm.yaml", "model_list:", "  - model_name: small", "    litellm_params: {model: openai/small}")
    steps = {"late": [builders.call()], "private": [builders.call(), builders.result()]}
    write(folder / "trajectory.json", {"schema_version": "ATIF-v1.6", "steps": [{"source": "user", "message": "Hi."}]})
    (folder / "long.jsonl").write_bytes(b"\n".join(line for line, _ in runs.lines(3, name="long")))
    write(folder / "more.jsonl", *(event for name, each in steps.items() for event in builders.events_of(each, name)))


def _fill(store):
    _write_inputs(Path("inputs"))
    run("import", *sorted(Path("inputs").iterdir()), "--store", store)
    run(
        "import",
        write(Path("labelled.jsonl"), *builders.events_of([builders.call()], "labelled")),
        "--label=user=17",
        "--store",
        store,
    )
    for name, span in (("tool", spans.tool(6, "c", inside=5)), ("root", spans.span(5, {"session.id": "moved"}))):
        run("import", write(Path(f"{name}.json"), spans.export(span | {"traceId": "b" * 32})), "--store", store)
    run("problems", run_json("problems", "--store", store)[0]["id"], "acknowledged", "--store", store)
    for finding in run_json("findings", "--store", store):
        if finding["conversation"] == "late" or finding["reason"] == "missing_result":
            run("review", finding["id"], "correct", "--note", "Seen.\n확인", "--store", store)
    run("keygen", "signing.key")
    run("seal", "--key", "signing.key", "--store", store)
    with open_store(store, create=False) as opened:
        erase(opened.database, ["private"], by="reviewer", now=wall_clock())
        [(digest,)] = opened.database.rows("SELECT lower(hex(digest)) FROM stored_events WHERE conversation = 'late'")
        download(Caller("reviewer", opened.database, NOW), "late", digest)
        auditor = Auditor(opened.audit, Policy(cap=30_000), clock=lambda: NOW)
        asked, answered = builders.events_of([builders.call(), builders.result()], "withdrawn")
        for events in ([answered], [asked | {"time": builders.START - 7200}]):
            auditor.audit(builders.records_of(events), imported=True)
        auditor.audit(builders.records_of(builders.events_of([builders.call()], "waiting")))
        misplaced = json.dumps(spans.export(spans.tool(4, "b"))).encode()
        auditor.audit([read_record(misplaced, "toolwitness.events:0:0", NOW)], imported=True)
        labels, told = {"agent": "planner"}, {"webhook": "resolved"}
        alert = Episode("a1", "blocks", "Blocks", labels, "Many.", "Look.", "/queue", NOW, told, NOW + 1, NOW + 2, 3)
        save_episodes(opened.database, [alert])
        history = builders.QUESTION, builders.asks("a"), builders.tells("a", content=builders.TIMETABLE)
        steps = builders.call(), builders.result(content=builders.TIMETABLE, tokens=60_000)
        costly = builders.events_of([*steps, builders.request(*history, **builders.replied())], "costly")
        auditor.audit(builders.records_of(costly), imported=True)
        add_up(opened.database, select_hours(opened.database))


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=builders.START, deep=False)


def freeze():
    target = STORES / f"format-{migrations()[-1].number}"
    os.environ["LOGNAME"] = "reviewer"
    with TemporaryDirectory() as folder, chdir(folder):
        _fill("store")
        Path("frozen").mkdir()
        run("backup", "frozen/backup.zip", "--store", "store")
        with open_store("store", create=False) as opened:
            columns = columns_of(opened.database)
            kept = {
                view: {"columns": list(columns[view]), "rows": rows_of(opened.database, view, columns[view])}
                for view in _KEPT
            }
        expected = {"migrations": migration_digests(), "definitions": views_digest(), "views": kept}
        Path("frozen/expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n", "utf-8")
        with tarfile.open("frozen/store.tar.gz", "w:gz") as archive:
            archive.add("store", filter=_anonymous)
        shutil.copytree("frozen", target, dirs_exist_ok=True)
    return target


if __name__ == "__main__":
    print(freeze())
