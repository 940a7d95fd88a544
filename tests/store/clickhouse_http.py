"""ClickHouse's HTTP interface in front of chDB, so that the real HTTP client and several processes share one engine.

    python -m tests.store.clickhouse_http FOLDER [--port N] [--password P]

It listens on loopback only, and prints its port once it is ready.
"""

import argparse
import base64
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from clickhouse_connect.driver.binding import format_str, quote_identifier

INSERT = re.compile(rb"\s*(INSERT INTO [^\n']+?) FORMAT (\w+)[ \t]*\n?")


class ClickHouseServer:
    """The server as a process of its own. After `stop`, `start` brings it back on the same port with the same data."""

    def __init__(self, folder, port=0, password=""):
        self.folder, self.port, self.password = folder, port, password
        self._process = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        command = [sys.executable, __file__, str(self.folder), f"--port={self.port}", f"--password={self.password}"]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self._process.stdout as ready:
            self.port = int(ready.readline())

    def stop(self):
        """As a crash would."""
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if urlsplit(self.path).path == "/ping":
            self.reply(200, b"Ok.\n")
        else:
            self.do_POST()

    def do_POST(self):
        options = dict(parse_qsl(urlsplit(self.path).query))
        body = self.read_body()
        if "query" in options:
            body = options.pop("query").encode() + b"\n" + body
        try:
            self.authenticate()
            answer = self.server.execute(body, options)
        except Exception as error:
            code = re.search(r"Code: (\d+)", str(error))
            self.reply(500, str(error).encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "1001"})
        else:
            self.reply(200, answer, {"X-ClickHouse-Summary": "{}", "X-ClickHouse-Timezone": "UTC"})

    def authenticate(self):
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if credentials.partition(":")[2] != self.server.password:
            raise PermissionError("Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            size = int(self.headers.get("Content-Length", 0))
            if len(body := self.rfile.read(size)) < size:
                raise ConnectionResetError("The client died while sending.")
            return body
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Engine(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder, port, password):
        # Imported here, so that tests which only start the process do not load the engine.
        import chdb
        from clickhouse_connect.driver._backend.chdb_backend import CHDB_TRANSPORT_SETTINGS

        super().__init__(("127.0.0.1", port), Handler)
        self.password = password
        self._transport = CHDB_TRANSPORT_SETTINGS
        self._connect = lambda: chdb.connect(str(folder.resolve()))
        self._keep_running = self._connect()  # the engine stops with its last connection

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests kill clients
            super().handle_error(request, client_address)

    def execute(self, body, options):
        """Each request gets a connection of its own, as it gets a session of its own on a real server."""
        with closing(self._connect()) as connection:
            if database := options.get("database"):
                connection.query(f"USE {quote_identifier(database)}")
            settings = [
                f"{name} = {format_str(value)}" for name, value in options.items() if name not in self._transport
            ]
            if settings:
                connection.query(f"SET {', '.join(settings)}")
            if not (insert := INSERT.match(body)):
                return connection.query(body.decode(), "TabSeparated").bytes()
            with tempfile.NamedTemporaryFile() as data:
                data.write(body[insert.end() :])
                data.flush()
                connection.query(
                    f"{insert[1].decode()} FROM INFILE {format_str(data.name)} FORMAT {insert[2].decode()}"
                )
            return b""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--password", default="")
    arguments = parser.parse_args()
    engine = Engine(arguments.folder, arguments.port, arguments.password)
    print(engine.server_port, flush=True)
    engine.serve_forever()


if __name__ == "__main__":
    main()
