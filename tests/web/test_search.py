import json

import pytest

from tests import builders as b
from tests.cli.invoke import run, run_json, write
from tests.readers.otlp import spans
from tests.store.problems import store_events
from tests.web.sites import visiting
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.store import Store


def test_the_command_finds_words_however_they_are_escaped_and_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    talks = {
        "asked": [b.request({"role": "user", "content": "Où est le REFUND 100%_? 환불해 주세요"})],
        "short": [b.call("call-7", labels={"user": "u-9"}, trace_id="t-1"), b.result("call-7", content="배송 지연")],
        "nested": [b.result(content=json.dumps({"city": "부산항"})), b.call(arguments=json.dumps({"to": "제주"}))],
    }
    events = [event for name, steps in talks.items() for event in b.events_of(steps, name)]
    trace = spans.export(spans.chat(1, [spans.ASK], more={"gen_ai.conversation.id": "traced"}))
    run("import", write(tmp_path / "a.jsonl", *events), write(tmp_path / "b.jsonl", trace))
    for text, name in {
        **dict.fromkeys(["refund", "OÙ 환불", "100%_", '"le refund"', "asked"], "asked"),
        **dict.fromkeys(["지연", "call-7", "u-9", "t-1"], "short"),
        **dict.fromkeys(["부산", "제주"], "nested"),
        spans.TRACE: "traced",
    }.items():
        [hit] = run_json("search", text)
        assert hit["conversation"] == name and hit["marks"], text
    assert run_json("search", "refund 지연") == run_json("search", "지연", "--user", "other") == []
    assert run_json("search", "conversation") == run_json("search", "' OR 1 --\\") == []
    assert "message: 배송 지연" in run("search", "지연").output
    assert "at least one word" in run("search", " ", exits=2).output
    assert "Too few reviews" in run("caps").output


@pytest.mark.parametrize("path", ["/conversations", "/conversations?q=needle"])
@visiting()
async def test_the_page_links_to_conversations_and_keeps_their_text_as_text(client, database, path):
    events = b.events_of([b.call(), b.result(content="<script>Needle</script>")], "a&b")
    Auditor(Store.on(database).audit, Policy()).audit(b.records_of(events), imported=True)
    page = await (await client.get(path)).text()
    assert 'href="/conversation?name=a%26b' + ("&amp;at=" if "q=" in path else '"') in page
    assert ("&lt;script&gt;<mark>Needle</mark>" in page) == ("q=" in path)
    [hit] = (await (await client.get(f"/api/v1{path}")).json())["conversations"]
    assert hit["conversation"] == "a&b"
    assert "Too few reviews" in await (await client.get("/caps")).text()


@visiting()
async def test_a_citation_its_quote_and_a_draft_are_found_whatever_ends_the_sentence(client, database):
    check = b.citation(citation="민법 제750조", quote="배상 책임이 없습니다", source_text="긴 조문. " * 2000)
    store_events(database, b.events_of([check, b.decision("held", content="중대한 과실로 보입니다")]))
    for words in "민법 제750조", "배상 책임이 없습니다.", "중대한 과실로…":
        found = await (await client.get("/api/v1/conversations", params={"q": words})).json()
        assert [hit["conversation"] for hit in found["conversations"]] == ["trip"], words
