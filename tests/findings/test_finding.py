"""Reviews hang on these ids. They may never change."""

from hashlib import sha256

import pytest

from tests import builders as b
from toolwitness.findings.finding import finding_id

PIECE = {"type": "input_json_delta", "partial_json": "{"}
NAMELESS = {"role": "model", "parts": [{"functionCall": {"name": "ferries", "args": {"port": "부산"}}}]}


def test_an_id_is_the_documented_hash():
    assert (
        finding_id("대화", "size", ("call", "", "a", 2))
        == sha256('["대화","size","call","","a",2]'.encode()).hexdigest()[:32]
    )


@pytest.mark.parametrize(
    ("steps", "check", "due"),
    [
        ([b.call()], "pairing", "9360a2fac4f953e284e19bdb18c8c060"),
        ([b.call(thread="scout")], "arguments", "73e1313cd81af7c8c94b744188088345"),
        ([b.call(), b.call(), b.result()], "size", "2848395bd86df0e0c9fafb708de4277e"),
        ([b.snapshot(NAMELESS, dialect="gemini")], "pairing", "053a2ddd0d4cd4e6abe4a1f720600fcf"),
        ([b.snapshot({"role": "assistant", "content": [PIECE]})], "history", "5d98d8b609f488081d5e97b59b17aef4"),
        ([b.snapshot(b.QUESTION)], "history", "ee7aaaf4e67d8c8d8121f1223145bdba"),
        ([b.request(b.QUESTION, status=200)], "response", "daa30b0a36af0b795da773357060d534"),
        ([b.reduction()], "reduction", "251df5e98b6b557f7de5092e10cf5e1c"),
        ([b.config(None)], "routing", "d8bd47630db67549e780ffb49866308b"),
        ([b.citation()], "citation", "039c81e6d9031f2473cfdd186fe73554"),
        ([b.decision()], "publication", "098c1f6b1e5a750db80b861040221f75"),
        ([b.own_check("passed")], "custom", "f6132989a0b7a2e0cbbef0682c9f644d"),
        ([b.request(b.QUESTION, retry_of="x")], "recovery", "26f252f5e842cf749f757a3fcece1327"),
        ([{"type": "history.repair", "action": "add_result"}], "repair", "149f9989696690b09196610bdec61ca1"),
        ([{"type": "tool.call"}], "intake", "20a70b2a8b6bfa3550c92f15aca49375"),
        ([b.call(), b.call("b", id="e0")], "intake", "56a447fdfe1e8605d2785b59de17107e"),
    ],
)
def test_ids_are_fixed(steps, check, due):
    assert b.only(b.judge(*steps), check).id == due
