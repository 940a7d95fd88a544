import gzip
import json
import threading
import zlib
from http.client import IncompleteRead

import brotli
import pytest
import zstandard

from tests import builders as b
from tests.gateway.serving import KEY, gateway
from tests.gateway.upstream import CHUNKED, MESSAGES, asking, chunk, upstream, whole
from tests.providers import Failure, Provider, Reply
from toolwitness.errors import UserError
from toolwitness.findings.policy import Policy
from toolwitness.gateway.conversations import Conversations
from toolwitness.gateway.mending import Mender
from toolwitness.gateway.recording import Outlet
from toolwitness.gateway.server import ProjectOutlet
from toolwitness.gateway.upstreams import upstreams_from

REPLY = json.dumps(b.replied({"type": "text", "text": "On time."})["response"] | {"type": "message"}).encode()
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstandard.compress}


@pytest.mark.parametrize("encoding", PACKERS)
def test_compressed_bodies_and_headers_pass_unchanged_and_are_recorded_unpacked(encoding):
    sent, given = PACKERS[encoding](json.dumps(asking(), indent=1).encode()), PACKERS[encoding](REPLY)
    answer = whole(given, b"Content-Encoding: " + encoding.encode(), b"Set-Cookie: a=1", b"Set-Cookie: b=2")
    with upstream(answer) as provider, gateway(provider.url) as served:
        for _ in range(2):
            got = served.send(f"{MESSAGES}?beta=a%2Fb", sent, content_encoding=encoding, x_toolwitness_user="ana")
    assert (got.body, got.headers.get_all("set-cookie")) == (given, ["a=1", "b=2"])
    assert "Server" not in got.headers
    seen = provider.seen[1]
    assert (seen.path, seen.body) == ("/v1/messages?beta=a%2Fb", sent)
    assert set(map(str.lower, seen.headers)) == {
        *("host", "accept-encoding", "content-length", "content-encoding", "x-api-key")
    }
    assert served.events()[0]["response"] == json.loads(REPLY)
    assert served.reasons("passed") == ["completed", "completed", "replayable", "replayable"]
    assert {finding.user for finding in served.findings("passed")} == {"ana"}


def test_a_chunk_is_passed_on_before_the_next_exists():
    with Provider(Reply("On time.", gate=(gate := threading.Event()))) as provider, gateway(provider.url) as served:
        answer = served.open(MESSAGES, asking() | {"stream": True})
        assert b"message_start" in answer.readline()
        assert provider.requests[0].status == 200
        gate.set()
        assert b"message_stop" in answer.read()


def test_a_broken_stream_breaks_for_the_client_and_is_blocked():
    with (
        Provider(Reply("On time.", breaks="connection")) as provider,
        gateway(provider.url) as served,
        pytest.raises(IncompleteRead),
    ):
        served.send(MESSAGES, asking() | {"stream": True})
    assert served.reasons("blocked") == ["stream_interrupted"]


def test_a_client_that_leaves_ends_the_upstreams_call_and_is_no_fault():
    ended = threading.Event()

    def until_closed(handler):
        handler.wfile.write(CHUNKED + chunk(b'data: {"type": "ping"}\n\n'))
        handler.rfile.read()
        ended.set()

    with upstream(until_closed) as provider, gateway(provider.url) as served:
        with served.open(MESSAGES, asking()) as answer:
            answer.readline()
        assert ended.wait(10)
    assert (served.events()[0]["labels"], served.reasons("blocked")) == ({"abandoned": True}, [])


def test_a_refusal_is_recorded_though_the_client_never_reads_it():
    with Provider() as provider, gateway(provider.url) as served:
        served.open(MESSAGES, asking(b.QUESTION, b.asks("a"), b.NUDGE)).close()
    assert served.reasons("blocked") == ["missing_result", "refused_pairing"]


@pytest.mark.parametrize(("status", "got"), [(None, 502), (529, 529)])
def test_a_failure_is_passed_on_without_a_retry(status, got):
    with Provider(Failure(status), "Too late.") as provider, gateway(provider.url, mend=True) as served:
        assert served.send(MESSAGES, asking()).status == got
    assert (len(provider.requests), served.reasons("unobservable")) == (1, ["provider_unavailable"])


@pytest.mark.parametrize(("method", "path"), [("GET", "/v1/models"), ("POST", "/v1/messages/count_tokens")])
def test_other_routes_pass_unrecorded(method, path):
    with upstream(whole(b"[1]")) as provider, gateway(provider.url) as served:
        assert served.send(f"/anthropic{path}", asking() if method == "POST" else None, method).body == b"[1]"
    assert ([(each.method, each.path) for each in provider.seen], served.lines) == ([(method, path)], [])


def test_a_redirect_is_the_clients_to_follow():
    with upstream(whole()) as elsewhere:
        answer = whole(b"", f"Location: {elsewhere.url}/v1/messages".encode(), status=307)
        with upstream(answer) as provider, gateway(provider.url) as served:
            assert served.send(MESSAGES, asking()).status == 307
            assert served.send("/openai/v1/responses", None, "GET", upgrade="websocket").status == 502
    assert elsewhere.seen == []


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/unknown/v1/messages", {}, 404),
        ("/anthropic/../v1/messages", {}, 404),
        ("/anthropic/%2e%2e/v1/messages", {}, 404),
        (MESSAGES, {"origin": "https://example.com"}, 403),
        (MESSAGES, {"sec_fetch_site": "cross-site"}, 403),
        (MESSAGES, {"host": "example.com"}, 403),
    ],
)
def test_what_is_refused_reaches_no_upstream(path, headers, status):
    with upstream(whole()) as provider, gateway(provider.url) as served:
        assert served.send(path, asking(), **headers).status == status
    assert provider.seen == []


def test_the_token_is_needed_for_all_but_the_probes_and_goes_no_further():
    with upstream(whole(REPLY)) as provider, gateway(provider.url, token="s3cret") as served:
        statuses = [served.send(MESSAGES, asking(), x_toolwitness_token=t).status for t in ("", "wrong", "s3cret")]
        assert served.send("/readyz", None, "GET").status == 200
        metrics = served.send("/metrics", None, "GET").body.decode()
    assert statuses == [401, 401, 200]
    assert 'toolwitness_gateway_requests_total{status="200",upstream="anthropic"} 1.0' in metrics
    assert [each.headers["x-toolwitness-token"] for each in provider.seen] == [None]


def test_the_token_chooses_the_project_and_a_wrong_one_none():
    lines = []
    payments = ProjectOutlet("pay", Outlet(None, lines.append), Policy())
    with upstream(whole(REPLY)) as provider, gateway(provider.url, others=[payments]) as served:
        statuses = [served.send(MESSAGES, asking(), x_toolwitness_token=t).status for t in ("", "pay", "pay", "pya")]
    assert (statuses, len(served.lines), len(lines)) == ([200, 200, 200, 401], 1, 2)


@pytest.mark.parametrize(("others", "statuses"), [(0, [200, 401]), (1, [401, 401])])
def test_on_loopback_no_other_teams_call_is_taken_for_the_first_projects(others, statuses):
    more = [ProjectOutlet("pay", Outlet(None), Policy())] * others
    with upstream(whole(REPLY)) as provider, gateway(provider.url, token="own", others=more, local=True) as served:
        assert [served.send(MESSAGES, asking(), x_toolwitness_token=t).status for t in ("", "people")] == statuses


def test_a_key_that_the_model_repeats_is_hidden_across_its_deltas():
    with Provider(KEY) as provider, gateway(provider.url) as served:
        served.send(MESSAGES, asking({"role": "user", "content": f"Say {KEY}."}) | {"stream": True})
    assert [half for half in (KEY[:10], KEY[10:]) if half.encode() in b"".join(served.lines)] == []
    assert "completed" in served.reasons("passed")


def test_no_credential_is_recorded_wherever_it_stands(caplog):
    in_query, in_body = "Qq7Zz1Mm4Kk8Aa2", "Bb3Nn6Rr9Tt2Yy5"
    request = asking({"role": "user", "content": f"My key is {KEY}."}) | {"mcp_servers": [{"token": in_body}]}
    refusal = json.dumps({"error": {"message": f"{KEY}, {in_query} and {in_body} are wrong"}}).encode()
    with upstream(whole(refusal, status=401)) as provider, gateway(provider.url) as served:
        assert served.send(f"{MESSAGES}?key={in_query}", request).body == refusal
    record = b"".join(served.lines).decode() + caplog.text
    assert "are wrong" in record
    assert [secret for secret in (KEY, in_query, in_body) if secret in record] == []


@pytest.mark.parametrize(("owner", "method"), [(Conversations, "place"), (Mender, "after_refusal")])
def test_a_bug_of_ours_lets_the_request_through_and_is_reported(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
    with Provider(Failure(400, "No.")) as provider, gateway(provider.url, mend=True) as served:
        assert b"No." in served.send(MESSAGES, asking()).body
    assert set(served.reasons("unobservable")) == {"gateway_failed"}


def test_stopping_finishes_a_stream_and_records_it():
    with Provider(Reply("On time.", gate=(gate := threading.Event()))) as provider, gateway(provider.url) as served:
        answer = served.open(MESSAGES, asking() | {"stream": True})
        served.stop()
        threading.Timer(0.2, gate.set).start()
        assert b"message_stop" in answer.read()
    assert "completed" in served.reasons("passed")


def test_a_request_too_long_to_record_passes_and_is_unobservable():
    body = json.dumps(asking({"role": "user", "content": "tide " * 7_000_000})).encode()
    with upstream(whole(REPLY)) as provider, gateway(provider.url) as served:
        assert served.send(MESSAGES, body).body == REPLY
    assert provider.seen[0].body == body
    assert served.reasons("unobservable") == ["content_not_captured"]


@pytest.mark.parametrize(
    "given", ["local", "metrics=http://h", "a/b=http://h", "a=ftp://h", "a=http://u:s3cret@h", "a=http://h?key=s3cret"]
)
def test_a_wrong_upstream_is_refused_without_being_quoted(given):
    with pytest.raises(UserError) as refused:
        upstreams_from([given])
    assert "s3cret" not in str(refused.value)
