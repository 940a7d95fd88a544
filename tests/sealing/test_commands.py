"""The commands, from a new key to a proof that others check."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.brokers import unavailable
from tests.cli.invoke import call, result, run, run_json, write
from tests.sealing.stores import KEY, edit
from tests.system.cluster import Cluster
from tests.system.serving import post, serve
from toolwitness.sealing.destinations import hand_over
from toolwitness.sealing.errors import SealError
from toolwitness.store import open_store

pytestmark = pytest.mark.store


@pytest.fixture
def verifier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [line] = run("keygen", "key").stdout.splitlines()
    return line


@pytest.fixture
def proof(verifier):
    others = [call(conversation=f"other-{number}") for number in range(9)]
    run("import", write(Path("events.jsonl"), call(), result(content="Far. " * 2000), *others))
    finding = run("sql", "SELECT min(id) FROM findings WHERE conversation = 'chat'", "--format", "TSV").stdout.strip()
    run("review", finding, "correct")
    Path("checkpoint").write_bytes(run("seal", "--key", "key").stdout_bytes)
    run("prove", "chat", "--output", "proof.json")
    return Path("proof.json")


def test_a_store_and_a_proof_verify_until_they_are_edited(verifier, proof):
    assert Path("key").stat().st_mode & 0o777 == 0o600
    assert "File exists" in run("keygen", "key", exits=2).stderr
    run("erase", "other-1")
    said = run("verify", "--checkpoint", "checkpoint", "--verifier", verifier).stdout
    assert all(part in said for part in ("Erased since", "Not yet sealed: 1 erasure.", ": sound."))
    assert (
        run_json("verify", "--checkpoint", "checkpoint", "--verifier", KEY.verifier, exits=1)[0]["kind"] == "signature"
    )
    shutil.rmtree(".toolwitness")
    check, text = ("verify", "--proof", proof, "--verifier", verifier), proof.read_text()
    assert "2 events and 1 review of chat" in run(*check).stdout
    assert "other" not in text
    for old, new, kind in ("Far", "Nay", "digest"), ('"correct"', '"incorrect"', "changed"):
        proof.write_text(text.replace(old, new))
        assert [each["kind"] for each in run_json(*check, exits=1)] == [kind]


def test_a_stale_workers_row_that_hides_nothing_is_no_difference(verifier):
    run("import", write(Path("events.jsonl"), call(), result()))
    Path("checkpoint").write_bytes(run("seal", "--key", "key").stdout_bytes)
    with open_store(".toolwitness", create=False) as store:
        edit(store.database, "stored_conversations UPDATE settled_until = 0 WHERE 1")
    run("verify", "--checkpoint", "checkpoint", "--verifier", verifier)


@pytest.mark.parametrize(("row", "reason"), [("settled_until", "result_not_seen"), ("rules", "credential_exposed")])
def test_an_edit_of_a_conversations_row_excuses_no_missing_finding(verifier, row, reason):
    request = {"messages": [{"role": "user", "content": "sk-ant-api03-" + "Qm7vX2pLr9Tz" * 8}]}
    run("import", write(Path("events.jsonl"), call(), call(id="ask", type="model.call", request=request)))
    Path("checkpoint").write_bytes(run("seal", "--key", "key").stdout_bytes)
    with open_store(".toolwitness", create=False) as store:
        edit(store.database, f"stored_conversations UPDATE {row} = 0 WHERE 1")
        edit(store.database, f"stored_findings DELETE WHERE reason = '{reason}'")
    run("seal", "--key", "key")
    found = run_json("verify", "--checkpoint", "checkpoint", "--verifier", verifier, exits=1)
    assert {each["kind"] for each in found} - {"conversation"} == {"finding"}


def test_a_change_of_policy_is_listed_with_the_blocks_that_it_removed(verifier):
    run("import", write(Path("events.jsonl"), call(), result(content="Far. " * 2000)), "--cap", "100")
    [block] = run_json("findings", "--verdict", "blocked")
    Path("before").write_bytes(run("seal", "--key", "key").stdout_bytes)
    assert f"Removed the block {block['id'][:12]}" in run("replay", "--apply", "--cap", "9000000").stdout
    Path("after").write_bytes(run("seal", "--key", "key").stdout_bytes)
    said = run("verify", "--checkpoint", "before", "--verifier", verifier).stdout
    assert f"removed the block {block['id'][:12]}" in said
    assert "cap from 100 to 9000000, in 1 conversation. That removed 1 block." in said
    assert "sound" not in said
    assert ": sound." in run("verify", "--checkpoint", "after", "--verifier", verifier).stdout


@pytest.mark.system
def test_serve_seals_and_hands_its_checkpoints_to_a_folder(verifier, monkeypatch):
    monkeypatch.setenv("TOOLWITNESS_SIGNING_KEY", "key")
    monkeypatch.setenv("TOOLWITNESS_CHECKPOINTS", "kept")
    with serve() as server:
        post(server, call(), result())
        server.terminate()
        assert server.wait(60) == 0
    said = run("verify", "--checkpoint", max(Path("kept").iterdir()), "--verifier", verifier).stdout
    assert "Sealed: 2 events, 1 policy. Not yet sealed: nothing." in said


@pytest.mark.system
def test_serve_with_kafka_seals_once_more_before_it_closes_the_store(verifier, real_kafka, tmp_path, monkeypatch):
    cluster = Cluster(real_kafka, tmp_path, call_timeout=10)
    for name, value in {"SIGNING_KEY": "key", "CHECKPOINTS": "kept", "STORE": cluster.store.url}.items():
        monkeypatch.setenv(f"TOOLWITNESS_{name}", value)
    with cluster:
        cluster.add_worker()
        assert cluster.serve.request("POST", "/v1/events", json.dumps([call(), result()])).status < 300
        cluster.until(cluster.stored, "the events to be stored")
        cluster.until_drained()
        cluster.serve.terminate()
        assert "Sealing failed" not in cluster.serve.log.read_text()
        said = run("verify", "--checkpoint", max(Path("kept").iterdir()), "--verifier", verifier).stdout
    assert "Sealed: 2 events, 1 policy. Not yet sealed: nothing." in said


def test_a_checkpoints_name_is_synced_once_it_has_it(tmp_path, monkeypatch):
    folder, synced = tmp_path / "kept", []
    monkeypatch.setattr(os, "fsync", lambda number: synced.append((os.fstat(number).st_ino, any(folder.glob("0*")))))
    hand_over(KEY.sign(1, bytes(32)), str(folder))
    assert {(folder.stat().st_ino, True), (tmp_path.stat().st_ino, True)} <= set(synced)


def test_a_checkpoint_is_posted_to_a_url(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    bodies, checkpoint = [], KEY.sign(1, bytes(32))

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204 if len(bodies) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=lambda: [server.handle_request() for _ in range(2)], daemon=True).start()
        with pytest.raises(SealError, match="HTTP 503"):
            hand_over(checkpoint, url := f"http://127.0.0.1:{server.server_port}/")
        hand_over(checkpoint, url)
    assert bodies == [checkpoint.note] * 2


@pytest.mark.slow
def test_go_accepts_our_keys_checkpoints_and_proofs(verifier, proof, request):
    if not shutil.which("go"):
        unavailable(request, "Go on PATH.")
    program = Path("checker").absolute()
    subprocess.run(["go", "build", "-o", program, "."], cwd=Path(__file__).parent / "go", check=True)
    assert subprocess.check_output([program, "key", verifier, proof]) == Path("checkpoint").read_bytes()
    changed = json.loads(proof.read_bytes())
    changed["entries"][0]["position"] += 1
    proof.write_text(json.dumps(changed))
    assert subprocess.run([program, "key", verifier, proof], capture_output=True).returncode == 1
