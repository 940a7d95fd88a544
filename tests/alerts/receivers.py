"""A webhook on loopback, and an evaluator whose rules, clock and store a test controls."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from toolwitness.alerts.definition import Alert
from toolwitness.alerts.evaluator import Evaluator
from toolwitness.alerts.standby import Standby
from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import SECOND
from toolwitness.store.errors import StoreUnavailable
from toolwitness.store.schema.migrate import migrate

SITE = "https://audit.example.com"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.attempts += 1
        self.server.targets.append(self.path)
        if self.server.status == 200:
            self.server.bodies.append(body)
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.server.heard.set()

    def do_CONNECT(self):
        """As a proxy that opens no tunnel."""
        self.server.targets.append(self.path)
        self.send_error(403)

    def log_message(self, *arguments):
        pass


@contextmanager
def inbox():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.status, server.attempts, server.bodies, server.heard = 200, 0, [], threading.Event()
        server.targets = []
        server.url = f"http://127.0.0.1:{server.server_port}/hush-hush"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def headlines(server):
    return [body["text"].splitlines()[0] for body in server.bodies]


def spike(tool="search"):
    return Alert("spike", "Spike", {"tool": tool}, f"40 results of {tool}.", "Narrow it.", "/queue?tool=x&generic=1")


class Scene:
    """Each evaluation is by a new evaluator, as after a restart."""

    def __init__(self, database, folder, *receivers):
        migrate(database)
        self.database, self.receivers, self.file = database, receivers, folder / "standby.json"
        self.now, self.down = wall_clock(), False

    def evaluate(self, *alerts, after=1, file=None):
        self.now += after * 60 * SECOND
        standby = Standby(file or self.file)
        return Evaluator(self._open, self.receivers, standby, clock=lambda: self.now, evaluate=lambda *_: alerts).run()

    def follow(self, install):
        """Evaluate the real rules, at that install's time."""
        return Evaluator(self._open, self.receivers, Standby(self.file), clock=install.clock).run()

    def clear(self):
        self.evaluate()
        return self.evaluate(after=3)

    def _open(self):
        if self.down:
            raise StoreUnavailable("The store is down.")
        return self.database
