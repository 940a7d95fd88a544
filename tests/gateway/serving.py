"""A gateway in this process, whose events are kept in a list."""

import asyncio
import http.client
import json
import socket
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.gateway.recording import Outlet
from toolwitness.gateway.server import Gateway, ProjectOutlet
from toolwitness.gateway.upstreams import BUILT_IN, upstreams_from
from toolwitness.readers.records import read_record

KEY = "k3y-Vw7Qp2LxVw7Qp2Lx"  # of no form that masking knows


class Served(SimpleNamespace):
    """`lines` are complete once the gateway has stopped."""

    def open(self, path, body=None, method="POST", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, body, {"x-api-key": KEY, "connection": "close", **named})
        return connection.getresponse()

    def send(self, *arguments, **headers):
        with self.open(*arguments, **headers) as answer:
            answer.body = answer.read()
        return answer

    def events(self, kind="model.call"):
        return [event for event in map(json.loads, self.lines) if event["type"] == kind]

    def findings(self, verdict):
        records = (read_record(line, "gateway", 0) for line in self.lines)
        return [finding for finding in judge_all(records, self.policy) if finding.verdict == verdict]

    def reasons(self, verdict):
        return sorted(finding.reason for finding in self.findings(verdict))


@contextmanager
def gateway(url, *, mend=False, token=None, others=(), local=False, policy=Policy()):  # noqa: B008
    """Every upstream, and one more called `other`, is at `url`."""
    served, stop, switch = Served(lines=[], policy=policy), threading.Event(), sys.getswitchinterval()
    upstreams = upstreams_from(f"{name}={url}" for name in (*BUILT_IN, "other"))

    async def run():
        projects = [ProjectOutlet(token, Outlet(None, served.lines.append), policy), *others]
        server = Gateway(upstreams, projects, mend=mend, on_loopback=local or not token)
        async with server.serving(listener, 10):
            await asyncio.to_thread(stop.wait)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        served.port, served.stop = listener.getsockname()[1], stop.set
        served.url = f"http://127.0.0.1:{served.port}"
        thread = threading.Thread(target=asyncio.run, args=(run(),))
        thread.start()
        try:
            yield served
        finally:
            stop.set()
            thread.join()
            sys.setswitchinterval(switch)
