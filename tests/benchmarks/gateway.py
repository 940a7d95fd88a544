"""The gateway, with recording on, beside Portkey's gateway and LiteLLM's proxy: `make bench-gateway`.

One run of 200 steps goes through each in turn, three times, to a mock that answers at once. The record goes by HTTP to
that mock too, so a store's cost is not counted, and neither peer records anything. Then 1,000 streams are held open at
once. Each chunk carries the time at which it was written, and the same streams without a gateway are the floor.
"""

import asyncio
import http.client
import os
import resource
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import orjson
from aiohttp import ClientSession, TCPConnector, web

from tests.benchmarks.measuring import TOOLWITNESS, cpu_so_far, report
from tests.benchmarks.runs import steps
from tests.frameworks.environments import installed

PEERS = Path(__file__).parent / "peers"
MOCK, PORT = 18_000, 18_001  # the network is this benchmark's own
URL = f"http://127.0.0.1:{MOCK}"
STEPS, RUNS, STREAMS, CHUNKS = 200, 3, 1000, 20
HEADERS = {"content-type": "application/json", "x-api-key": "sk-made-up-0123456789", "anthropic-version": "2023-06-01"}
HEADERS |= {"x-portkey-provider": "anthropic", "x-portkey-custom-host": f"{URL}/v1"}


def mock():
    replies = [event["response"] for run in range(RUNS + 1) for event, _ in steps(STEPS, name=str(run))]
    usage = {"input_tokens": 9, "output_tokens": 9}

    async def answer(request):
        if b'"stream":true' not in (await request.read())[:99]:
            about = {"id": f"msg_{len(replies)}", "type": "message", "model": "claude-sonnet-4-5", "usage": usage}
            return web.json_response(about | replies.pop(0) | {"stop_reason": "tool_use"})
        await (stream := web.StreamResponse(headers={"content-type": "text/event-stream"})).prepare(request)
        for _ in range(CHUNKS):
            await stream.write(b'data: {"type": "ping", "at": %f}\n\n' % time.time())
            await asyncio.sleep(0.5)
        return stream

    async def take(request):
        await request.read()
        return web.json_response({})

    app = web.Application(client_max_size=2**27)
    app.add_routes([web.post("/v1/messages", answer), web.post("/v1/events", take)])
    web.run_app(app, host="127.0.0.1", port=MOCK, backlog=2048, print=None, access_log=None)


@contextmanager
def listening(command, port, home):
    environment = {"HOME": home, "PATH": os.environ["PATH"], "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    environment |= {"LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True", "LITELLM_MASTER_KEY": HEADERS["x-api-key"]}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=environment, **quiet) as process:
        try:
            for _ in range(1200):
                assert process.poll() is None, command
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            yield process
        finally:
            process.kill()


def calls(port, path, pid):
    """CPU a call and the wait for the first byte, in ms, at the median. The first run only warms up."""
    cpu, waits = [], []
    for run in range(RUNS + 1):
        bodies = [orjson.dumps(event["request"] | {"max_tokens": 99}) for event, _ in steps(STEPS, name=str(run))]
        connection, before = http.client.HTTPConnection("127.0.0.1", port), cpu_so_far(pid)
        for body in bodies:
            began = time.perf_counter()
            connection.request("POST", path, body, HEADERS)
            answer = connection.getresponse()
            waits.append(time.perf_counter() - began)
            assert (answer.status, b"tool_use" in (text := answer.read())) == (200, True), text
            time.sleep(0.005)  # the tool
        time.sleep(1)  # for the record to be delivered
        cpu.append((cpu_so_far(pid) - before) / STEPS)
    return median(cpu[1:]) * 1000, median(waits[STEPS:]) * 1000


async def streams(port, path):
    """How late a chunk is, in ms: for 99 in 100, and at worst."""
    [*_, (event, _)] = steps(10)
    body = orjson.dumps({"stream": True} | event["request"])

    async def one(session, number):
        await asyncio.sleep(number / 500)
        async with session.post(f"http://127.0.0.1:{port}{path}", data=body, headers=HEADERS) as answer:
            return [time.time() - orjson.loads(line[6:])["at"] async for line in answer.content if line.strip()]

    async with ClientSession(connector=TCPConnector(limit=0)) as session:
        delays = [
            each for stream in await asyncio.gather(*(one(session, n) for n in range(STREAMS))) for each in stream
        ]
    assert len(delays) == STREAMS * CHUNKS
    return quantiles(delays, n=100)[-1] * 1000, max(delays) * 1000


def main(home, portkey, litellm):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Portkey listens on every address."
    model = {"model": "anthropic/claude-sonnet-4-5", "api_base": URL, "api_key": "made-up"}
    config = Path(home, "litellm.yaml")
    config.write_bytes(orjson.dumps({"model_list": [{"model_name": "claude-sonnet-4-5", "litellm_params": model}]}))
    upstreams = [f"--upstream={name}={URL}" for name in ("anthropic", "openai", "gemini")]
    gateways = {
        "none": None,
        "toolwitness": [*TOOLWITNESS, "gateway", "--port", PORT, "--to", URL, *upstreams],
        "Portkey": [shutil.which("node"), portkey, f"--port={PORT}", "--headless"],
        "LiteLLM": [litellm, "--host", "127.0.0.1", "--port", PORT, "--config", config],
    }
    cpu, wait, late = {}, {}, {}
    for name, command in gateways.items():
        path = "/anthropic" * (name == "toolwitness") + "/v1/messages"
        with listening([sys.executable, "-m", __spec__.name, "mock"], MOCK, home) as provider:
            if not command:
                wait[name], late[name] = calls(MOCK, path, provider.pid)[1], asyncio.run(streams(MOCK, path))
                continue
            with listening(command, PORT, home) as process:
                cpu[name], wait[name] = calls(PORT, path, process.pid)
                if name == "toolwitness":
                    late[name] = asyncio.run(streams(PORT, path))
                    time.sleep(3)
                    peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000
    for peer, share in ("Portkey", 1 / 3), ("LiteLLM", 1 / 10):
        ours, theirs = cpu["toolwitness"], cpu[peer]
        report(f"CPU a call, against {peer}", ours / theirs, share, f"{ours:.1f} and {theirs:.1f} ms")
        ours, theirs = (wait[name] - wait["none"] for name in ("toolwitness", peer))
        report(f"Time added before the first byte, against {peer}", ours / theirs, 1, f"{ours:.1f} and {theirs:.1f} ms")
    delays = "; ".join(
        f"{name}: 99% within {most:.1f} ms, all within {all_:.0f}" for name, (most, all_) in late.items()
    )
    report(f"MB with {STREAMS:,} streams", peak, 500, f"chunks by gateway, {delays}")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if sys.argv[1:] == ["mock"]:
        mock()
    else:
        portkey = installed(PEERS / "portkey.json") / "node_modules/@portkey-ai/gateway/build/start-server.js"
        litellm = installed(PEERS / "litellm_proxy.txt") / "bin/litellm"
        if sys.argv[1:] != ["install"]:
            with TemporaryDirectory() as home:
                main(home, portkey, litellm)
