import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def _a_spool_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def intake():
    """Answers `status` while `answering` is set, and keeps the events that it accepted.

    `filter` may give a body another status, as a firewall on the way would.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.answering.wait(60)
            status = 413 if len(body) > server.limit else server.filter(body) or server.status
            if status == 200:
                server.events += map(json.loads, body.strip().splitlines())
                server.authorization = self.headers["Authorization"]
            self.send_response(status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.limit, server.events, server.answering = 200, 2**30, [], threading.Event()
        server.filter = lambda body: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()
