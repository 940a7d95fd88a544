"""An upstream that answers with the bytes that a test gives it."""

import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

from tests import builders as b

MESSAGES = "/anthropic/v1/messages"
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def asking(*messages):
    return b.request(*(messages or [b.QUESTION]))["request"]


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def whole(body=b"{}", *headers, status=200):
    return b"\r\n".join([b"HTTP/1.1 %d X" % status, b"Content-Length: %d" % len(body), *headers, b"", body])


@contextmanager
def upstream(answer):
    """`answer` is bytes, or a function that writes them to the handler that it is given."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append(SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body))
            with suppress(ConnectionError):
                answer(self) if callable(answer) else self.wfile.write(answer)

        do_POST = do_GET

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_address[1]}", seen=seen)
        finally:
            server.shutdown()
