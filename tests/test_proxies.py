import os
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from toolwitness.alerts import delivery
from toolwitness.proxies import exempt_if_local
from toolwitness.sealing.destinations import hand_over
from toolwitness.store.engine.clients import connect
from toolwitness.store.errors import StoreError
from toolwitness.stream.telemetry import Telemetry


class Listener(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append(self.path)
        self.send_response(self.server.status)
        self.end_headers()

    def do_CONNECT(self):
        self.server.heard.append(self.path)
        self.send_error(403)

    def log_message(self, *_):
        pass


@contextmanager
def listening(status):
    with ThreadingHTTPServer(("127.0.0.1", 0), Listener) as server:
        server.heard, server.status, server.url = [], status, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def proxy(monkeypatch):
    with listening(403) as server:
        for name in "http_proxy", "https_proxy", "all_proxy":
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("no_proxy", "exempt.invalid")
        yield server


def open_store(url):
    with suppress(StoreError):  # what answers is no ClickHouse
        connect(url.replace("//", "//writer:s3cret@"), create=False)


def export_metrics(url):
    with closing(Telemetry("test", url)) as telemetry:
        telemetry.forwarded(1)


CLIENTS = {
    "store": (open_store, 403),
    "alerts": (lambda url: delivery.post(url, {}), 200),
    "checkpoints": (lambda url: hand_over(SimpleNamespace(note="note"), url), 200),
    "telemetry": (export_metrics, 200),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_nothing_for_this_machine_goes_to_the_environments_proxy(proxy, client):
    send, status = CLIENTS[client]
    with listening(status) as target:
        send(target.url)
    assert target.heard
    assert proxy.heard == []


def test_the_store_uses_a_proxy_only_when_told_to(proxy, monkeypatch):
    with listening(403) as store, listening(403) as chosen:
        monkeypatch.setenv("TOOLWITNESS_STORE_PROXY", chosen.url)
        open_store(store.url.replace("http", "https"))
        assert set(chosen.heard) == {store.url.removeprefix("http://")}
        open_store(store.url)
        assert chosen.heard[-1].startswith(store.url)
    assert proxy.heard == store.heard == []


@pytest.mark.parametrize("host", ["localhost", "LocalHost.", "app.localhost", "127.0.1.1", "[::1]", "0.0.0.0"])
def test_each_name_of_this_machine_is_exempted_once(proxy, host):
    for url in f"http://{host}:9/x", f"http://{host}:9/x", "http://localhost.invalid/", "http://hook.invalid/":
        exempt_if_local(url)
    assert os.environ["no_proxy"] == f"exempt.invalid,{host.strip('[]').lower()}"
