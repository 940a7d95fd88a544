"""A strict model provider on loopback: OpenAI Chat Completions and Responses, Anthropic Messages, and Gemini.

    with Provider(Reply(calls=[Call("a", "ferries", {"port": "Busan"})]), "On time.") as provider:
        OpenAI(base_url=provider.url + "/v1", api_key="test"), Anthropic(base_url=provider.url, api_key="test")

It refuses what the providers refuse, by code that shares nothing with toolwitness. A refusal uses up no reply.
Gemini's calls have no ids. Responses is also served over a WebSocket.
"""

import gzip
import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from websockets.frames import Opcode
from websockets.server import ServerProtocol

from tests import provider_replies, provider_rules

DIALECTS = {"/chat/completions": "openai-chat", "/responses": "openai-responses", "/messages": "anthropic"}
DIALECTS |= {":generateContent": "gemini", ":streamGenerateContent": "gemini"}
PROMPT_KEYS = {"openai-responses": "input", "gemini": "contents"}


@dataclass
class Call:
    id: str
    tool: str
    arguments: dict | str = field(default_factory=dict)  # text goes out as it is, malformed or not

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    cut: bool = False  # it stops at its length limit; give the last call half of its arguments
    # A stream fails before its last content: "connection" drops, "error" sends an error event, "silently" ends.
    breaks: str | None = None
    compressed: bool = False
    gate: threading.Event | None = None  # a stream waits for it after the first chunk


@dataclass
class Failure:
    status: int | None  # None hangs up without an answer
    message: str = "The server had an error."


@dataclass
class Request:
    path: str
    headers: dict
    body: object
    status: int | None = None
    refusal: str | None = None


class Provider:
    """Gives `replies` in order: each a Reply, a Failure, plain text, or a function from the request's body to one.

    A prompt's tokens are `count_tokens` of its messages as JSON: by default, a quarter of the characters.
    """

    def __init__(self, *replies, max_prompt_tokens=None, count_tokens=lambda text: len(text) // 4):
        self.replies = deque(replies)
        self.requests = []
        self._threads = {}  # the messages that the provider holds under a response's id
        self.max_prompt_tokens, self.count_tokens = max_prompt_tokens, count_tokens

    @property
    def refusals(self):
        return [request.refusal for request in self.requests if request.refusal]

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request, dialect):
        """What to reply, and the prompt's tokens."""
        prompt = request.body.get(PROMPT_KEYS.get(dialect, "messages"), [])
        thread = request.body.get("thread") or {}
        if earlier := thread.get("previous_message_id") or request.body.get("previous_response_id"):
            if earlier not in self._threads:
                return Failure(404, "The thread was not found."), 0
            prompt = self._threads[earlier] + prompt
        tokens = self.count_tokens(json.dumps(prompt, ensure_ascii=False))
        request.refusal = provider_rules.refusal(dialect, prompt, tokens, self.max_prompt_tokens)
        if request.refusal:
            return Failure(400, request.refusal), tokens
        try:
            reply = Reply() if request.body.get("generate") is False else self.replies.popleft()
        except IndexError:
            return Failure(418, "The mock's script has no reply left."), tokens
        reply = reply(request.body) if callable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        if (thread or dialect == "openai-responses") and isinstance(reply, Reply) and isinstance(prompt, list):
            message = provider_replies.whole(dialect, reply, provider_replies.About(len(self.requests), "", tokens))
            self._threads[message["id"]] = [*prompt, *message.get("output", [message])]
        return reply, tokens


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # a client may leave in mid-stream
            super().handle()

    def do_GET(self):
        if self.headers.get("upgrade") != "websocket":
            return self._send(Request(self.path, {}, None), 404, {})
        self.close_connection, socket = True, ServerProtocol(max_size=None)
        socket.receive_data(self.raw_requestline + "".join(f"{k}: {v}\r\n" for k, v in self.headers.items()).encode())
        socket.receive_data(b"\r\n")
        socket.send_response(socket.accept(socket.events_received()[0]))
        while all(pending := socket.data_to_send()):  # an empty piece is the end
            self.wfile.write(b"".join(pending))
            if not (data := self.rfile.read1(2**16)):
                break
            socket.receive_data(data)
            for frame in (each for each in socket.events_received() if each.opcode is Opcode.TEXT):
                self._answer_message(socket, json.loads(bytes(frame.data)))
        return self.wfile.write(b"".join(pending))

    def _answer_message(self, socket, body):
        provider, dialect = self.server.provider, "openai-responses"
        provider.requests.append(request := Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        reply, tokens = provider.answer(request, dialect)
        if isinstance(reply, Failure):
            error = provider_replies.error(dialect, reply.status, reply.message)
            return socket.send_text(json.dumps({"type": "error", "status": reply.status, **error}).encode())
        about = provider_replies.About(len(provider.requests), body.get("model"), tokens)
        for event in provider_replies.stream(dialect, reply, about):
            socket.send_text(event.partition("data: ")[2].strip().encode())
        return socket.send_close(1011) if reply.breaks else None

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers.get("content-length", 0))), urlsplit(self.path).path
        dialect = next((name for ending, name in DIALECTS.items() if path.endswith(ending)), None)
        request = Request(
            self.path, {k.lower(): v for k, v in self.headers.items()}, json.loads(body) if dialect else body
        )
        self.server.provider.requests.append(request)
        if dialect is None:
            return self._send(request, 200, {"id": "other"})
        reply, tokens = self.server.provider.answer(request, dialect)
        if isinstance(reply, Failure):
            return self._send(request, reply.status, provider_replies.error(dialect, reply.status, reply.message))
        about = provider_replies.About(len(self.server.provider.requests), request.body.get("model"), tokens)
        if request.body.get("stream") or ":stream" in path:
            return self._stream(request, reply, provider_replies.stream(dialect, reply, about))
        if reply.breaks:
            return self._send(request, None, None)
        return self._send(request, 200, provider_replies.whole(dialect, reply, about), reply.compressed)

    def _begin(self, request, status, kind, compressed):
        request.status = status
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("transfer-encoding", "chunked")
        self.send_header("retry-after-ms", "1")
        self.send_header("connection", "close")
        if compressed:
            self.send_header("content-encoding", "gzip")
        self.end_headers()

    def _write(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send(self, request, status, body, compressed=False):
        self.close_connection = True
        if status is not None:
            self._begin(request, status, "application/json", compressed)
            data = json.dumps(body).encode()
            self._write(gzip.compress(data) if compressed else data)
            self._write(b"")

    def _stream(self, request, reply, events):
        self._begin(request, 200, "text/event-stream", reply.compressed)
        first, *rest = [gzip.compress("".join(events).encode())] if reply.compressed else map(str.encode, events)
        self._write(first)
        if reply.gate:
            reply.gate.wait(10)
        for data in rest:
            self._write(data)
        if reply.breaks != "connection":
            self._write(b"")
