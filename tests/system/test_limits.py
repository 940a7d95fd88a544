"""Input and faults past every limit, against a real `serve` and `import`, under a cap on memory."""

import gzip
import json
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from random import Random

import pytest

from tests.benchmarks import runs
from tests.cli.invoke import call, result
from tests.readers.otlp import spans
from tests.system.serving import COMMAND, post, serve
from toolwitness.memory import default_total
from toolwitness.readers.files import ZstdFile
from toolwitness.store.engine.clients import connect

pytestmark = [pytest.mark.system, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and uses prlimit")]

MIB = 2**20
MOST_KIB = 1_500_000
GZIP = {"Content-Encoding": "gzip"}
JSON, PROTOBUF = {"Content-Type": "application/json"}, {"Content-Type": "application/x-protobuf"}
BOMB = gzip.compress(b"x" * 16 * MIB) * 16  # 256 MiB


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            process = stack.enter_context(serve())
        process.store = str(folder / ".toolwitness")
        yield process


@pytest.fixture
def server(running):
    yield running
    post(running, call(conversation="still-alive"))
    assert peak_kib(running) < MOST_KIB


@pytest.fixture
def queried(running):
    """Queries may take their whole share on top of what earlier input has left, so the bound is the budget itself."""
    yield running
    post(running, call(conversation="still-alive"))
    assert peak_kib(running) * 1024 < default_total()


def peak_kib(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


def send(server, body, headers=None, path="/v1/events"):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("POST", path, body if isinstance(body, bytes) else json.dumps(body).encode(), headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")


def rows(server, sql):
    with closing(connect(server.store, create=False)) as database:
        return list(database.rows(sql))


def field(number, payload):
    """One length-delimited protobuf field."""
    size, head = len(payload), [number << 3 | 2]
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + payload


def deep_protobuf():
    value = b""
    for _ in range(5000):
        value = field(5, field(1, value))
    return field(1, field(2, field(2, field(9, field(2, value)))))


def repeated_resource():
    export = spans.export(*(spans.tool(n + 1, "a") for n in range(2000)))
    export["resourceSpans"][0]["resource"]["attributes"] += spans.pairs({"padding": "x" * 4 * MIB})
    return export


REFUSED = {
    "announced size": ("events", lambda: b"{}", {"Content-Length": 10**12}, 413, "64 MiB"),
    "one large event": ("events", lambda: result(content="x" * 33 * MIB), {}, 413, "32 MiB"),
    "gzip bomb": ("events", lambda: BOMB, GZIP, 413, "64 MiB"),
    "otlp gzip bomb": ("traces", lambda: BOMB, GZIP | PROTOBUF, 413, "64 MiB"),
    "brotli": ("traces", lambda: b"x", {"Content-Encoding": "br"} | JSON, 415, "gzip"),
    "empty lines": ("events", lambda: b"{}\n" * 10**6, {}, 413, "200,000 events"),
    "blank lines": ("events", lambda: b"\n" * 60 * MIB, {}, 413, "2,000,000 lines"),
    "empty elements": ("events", lambda: b"[" + b"{}," * 10**7 + b"{}]", {}, 413, "objects and arrays"),
    "deep json": ("traces", lambda: b'{"a":' * 10**5 + b"1" + b"}" * 10**5, JSON, 400, "200 levels"),
    "deep protobuf": ("traces", deep_protobuf, PROTOBUF, 400, "nested too deeply"),
    "empty json spans": ("traces", lambda: b'{"resourceSpans":[' + b"{}," * 20 * MIB, JSON, 413, "objects and arrays"),
    "empty spans": ("traces", lambda: field(1, field(2, b"\x12\0" * 30 * MIB)), PROTOBUF, 413, "protobuf messages"),
    "repeated resource": ("traces", repeated_resource, JSON, 413, "128 MiB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_request_past_a_limit_is_told_which(server, name):
    route, body, headers, status, limit = REFUSED[name]
    answer = send(server, body(), headers, f"/v1/{route}")
    assert (answer[0], limit in answer[1]) == (status, True), answer


def within(conversation, value):
    return json.dumps(result(conversation=conversation)).encode()[:-1] + b',"labels":{"a":' + value + b"}}"


def config(conversation, targets, **fields):
    fallbacks = {"a": [f"m{n}" for n in range(targets)]}
    return call(conversation=conversation, type="routing.config", fallbacks=fallbacks, **fields)


KEPT = {
    "deep": (lambda name: within(name, b"[" * 10**5 + b"]" * 10**5), "200 levels"),
    "wide": (lambda name: within(name, b"[" + b"{}," * 10**6 + b"{}]"), "objects and arrays"),
    "fallbacks": (lambda name: config(name, 10**6), "10,000 fallbacks"),
    "comparisons": (lambda name: config(name, 5000, allowed_models=[f"x{n}" for n in range(5000)]), "comparisons"),
    "patterns": (lambda name: config(name, 5, allowed_models=[f"x{n}*" for n in range(5000)]), "200 patterns"),
    "wrong entries": (lambda name: config(name, 1, allowed_models=[None] * 5 * 10**6), "`allowed_models.0`"),
    "far future": (lambda name: call(conversation=name, time="9999-12-31T23:59:59-23:59"), "1970 and 2100"),
    "far past": (lambda name: call(conversation=name, time=-1e308), "1970 and 2100"),
}


@pytest.mark.parametrize("name", KEPT)
def test_an_event_past_a_limit_is_kept_as_unreadable(server, name):
    body, limit = KEPT[name]
    status, answer = send(server, body(name))
    assert (status, limit in answer) == (200, True), answer
    assert rows(server, f"SELECT reason FROM findings WHERE conversation = '{name}'") == [("unreadable_event",)]


def test_one_batch_may_span_every_month_that_is_allowed(server):
    times = [f"{year}-{month:02}-01T00:00:00Z" for year in range(1970, 2100) for month in range(1, 13)]
    post(server, *(call(time, time=time, conversation="ages") for time in times))
    assert rows(server, "SELECT count() FROM events WHERE conversation = 'ages'") == [(len(times),)]


def test_huge_names_do_not_reach_the_findings(server):
    huge = "n" * 30_000_000
    for name in ("call_id", "tool", "agent"):
        post(server, call(name, conversation="huge") | {name: huge})
    messages = [{"role": "tool", "tool_call_id": f"c{n}", "content": "ok"} for n in range(1000)]
    post(server, call(conversation="huge", type="model.call", request={"model": huge, "messages": messages}))
    size = "length(concat(subject, agent, tool, model, message, evidence))"
    [(count, longest)] = rows(server, f"SELECT count(), max({size}) FROM findings WHERE conversation = 'huge'")
    assert count > 1000
    assert longest < 5000


def test_json_inside_a_string_is_bounded_too(server):
    text = "[" + "{}," * 10**7 + "{}]"
    post(server, call(conversation="inner", arguments=text))
    post(server, result(conversation="inner", content=text))
    [(message,)] = rows(server, "SELECT message FROM findings WHERE conversation = 'inner' AND `check` = 'arguments'")
    assert "500,000 objects and arrays" in message


def test_stalled_clients_hold_up_nobody(server):
    head = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as stalled:
        for start in [b"", head, head + b"Content-Length: 60000000\r\n\r\n{"] * 100:
            stalled.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(start)
        post(server, call(conversation="brisk"), result(conversation="brisk"))


def test_a_failing_disk_acknowledges_nothing_and_is_recovered_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sizes = [0, 1000, 100_000]  # it fails at another of a batch's writes each time
    batches = [[call(str(n)), result(str(n), content=Random(n).randbytes(200_000).hex())] for n in sizes]
    with serve() as process:
        post(process, call(), result())
        unlimited = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        for size, batch in zip(sizes, batches, strict=True):
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, unlimited[1]))
            assert send(process, batch)[0] == 503
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, unlimited)
            post(process, *batch)
    with serve() as process:  # the first one was killed
        process.store = ".toolwitness"
        assert rows(process, "SELECT count() FROM events") == [(8,)]
        assert rows(process, "SELECT reason FROM findings WHERE `check` = 'pairing'") == [("paired",)] * 4


def test_import_refuses_bombs_and_keeps_the_rest(tmp_path):
    after = b"\n" + json.dumps(call()).encode()
    (tmp_path / "a.jsonl.gz").write_bytes(BOMB + gzip.compress(after))
    with ZstdFile(tmp_path / "b.jsonl.zst", "wb") as file:
        file.writelines([b'{"a":"', *[b"x" * 16 * MIB] * 16])
    (tmp_path / "c.jsonl").write_bytes(b"{}\n" * 10**7)
    (tmp_path / "d.jsonl").write_text("\n".join(json.dumps(call(conversation=n)) for n in range(5000)))
    measure = "import resource, subprocess, sys; print(subprocess.call(sys.argv[1:]), "
    measure += "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", measure, *COMMAND, "import", "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    status, peak = map(int, done.stdout.split()[-2:])
    assert (status, done.stderr.count("limit of 32 MiB")) == (2, 2), done.stderr
    assert "given up after its first 20,000 records" in done.stderr
    assert "Stored 5,001 new events" in done.stdout
    assert peak < MOST_KIB


def sql(server, query, format="TSVWithNames"):
    command = [*COMMAND, "sql", "--store", server.store, "--format", format, query]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_greedy_queries_fail_alone_and_say_why(queried):
    greedy = [sql(queried, "SELECT length(groupArray(toString(number))) FROM numbers(1e9)") for _ in range(4)]
    for number in range(2000):
        post(queried, call(conversation=f"beside-{number}"))
        if all(each.poll() is not None for each in greedy):
            break
    for each in greedy:
        assert "--memory" in each.communicate()[1]
    assert "readonly" in sql(queried, "SELECT 1 SETTINGS max_memory_usage = 0").communicate()[1]


def test_a_huge_result_that_nobody_reads_holds_nothing_up(queried):
    with sql(queried, "SELECT number, repeat('x', 100) FROM numbers(1e9)") as unread:
        assert unread.stdout.readline().startswith("number")
        for number in range(50):
            post(queried, call(conversation=f"meanwhile-{number}"))
        unread.kill()
    assert "streamed" in sql(queried, "SELECT randomPrintableASCII(100) FROM numbers(1e8)", "JSON").communicate()[1]


@pytest.fixture
def own_server(tmp_path, monkeypatch):
    """Its peak is not added to what the other tests have left in memory."""
    monkeypatch.chdir(tmp_path)
    with serve() as process:
        process.store = str(tmp_path / ".toolwitness")
        yield process
        assert peak_kib(process) < MOST_KIB


def test_the_originals_of_a_long_run_are_read_in_sql(own_server):
    server = own_server
    for line, _ in runs.lines(400, name="long"):
        assert send(server, line)[0] == 200
    query = "SELECT countIf(lower(hex(SHA256(original))) = digest) = count(), count() >= 400 FROM events"
    assert sql(server, f"{query} WHERE conversation = 'long'", "TSV").communicate() == ("1\t1\n", "")
    with sql(server, "SELECT original FROM events WHERE conversation = 'long' ORDER BY time", "TSV") as in_order:
        assert sum(1 for _ in in_order.stdout) >= 400
