import json

from google.protobuf.json_format import MessageToDict
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.readers.otlp import spans as s
from toolwitness.readers.otlp import protobuf
from toolwitness.readers.otlp.exports import LOGS, SPANS
from toolwitness.readers.otlp.records import ExportReader
from toolwitness.readers.records import revive

NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.floats(-1e9, 1e9)
LEAVES = st.text(max_size=8) | st.booleans() | NUMBERS
WORDS = ("role", "parts", "type", "id", "content", "tool_calls", "message", "function", "arguments", "tool_call", "0")
VALUES = st.recursive(
    LEAVES | st.sampled_from([*WORDS, "tool", "tool_call_response", "[{", '{"a']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
    max_leaves=12,
)
KEYS = st.sampled_from(
    [
        *("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.tool.call.result", "gen_ai.tool.call.arguments"),
        *("input.value", "output.value", "llm.invocation_parameters", "error.type", "session.id", "gen_ai.prompt"),
        *(f"{start}.{word}" for start in ("gen_ai.prompt.0", "llm.output_messages.0.message") for word in WORDS),
    ]
)


@settings(derandomize=True, max_examples=100, deadline=None, phases=[Phase.generate])
@given(st.dictionaries(KEYS, VALUES, max_size=5), st.sampled_from(["chat", "execute_tool"]))
def test_any_span_is_one_record_by_protobuf_json_and_the_store(attributes, operation):
    span = s.span(1, attributes | {"gen_ai.operation.name": operation}, kind=3, status={"code": 1}, flags=0)
    request = s.message(s.export(span))
    (record,) = ExportReader().records(protobuf.items_of(request.SerializeToString(), SPANS), "otlp", s.NOW)
    stock = [MessageToDict(request, preserving_proto_field_name=snake) for snake in (False, True)]
    for document in (*stock, json.loads(record.original)):
        assert [each.original for each in s.read(document)] == [record.original]
    filing = {name: getattr(record, name) for name in ("form", "conversation", "id", "time", "source")}
    assert revive(record.original, **filing) == record
    assert not s.reasons(s.audit([record]), "intake")


def test_tempos_spelling_is_the_same_span():
    span = s.chat(1, [s.ASK], kind=3)
    (plain,) = s.read(s.export(span))
    spelled = span | {
        "traceId": s.TRACE[1:].upper(),
        "kind": "SPAN_KIND_CLIENT",
        "traceState": "",
        "status": {"code": 0},
    }
    spelled["startTimeUnixNano"] = int(span["startTimeUnixNano"])
    scope = {"instrumentationLibrary": {"name": "test"}, "spans": [spelled]}
    batch = {"resource": s.export(span)["resourceSpans"][0]["resource"], "instrumentationLibrarySpans": [scope]}
    for document in ({"batches": [batch]}, {"trace": {"batches": [batch]}}, [{"batches": [batch]}]):
        assert [record.original for record in s.read(document)] == [plain.original]


def test_reordered_attributes_are_no_conflict_but_other_content_is():
    span = s.chat(1, [s.ASK])
    assert not s.reasons(s.judge(span, span | {"attributes": span["attributes"][::-1]}), "intake")
    assert s.reasons(s.judge(span, s.chat(1, [s.ASK, s.ASK])), "intake") == ["id_conflict"]


def test_unknown_fields_stay_in_the_original():
    (record,) = s.read(s.export(s.chat(1, [s.ASK], novelty={"a": 1})))
    assert b'"novelty":{"a":1}' in record.original


def test_a_file_of_other_spans_says_so():
    refused = []
    assert s.read(s.export(s.span(1, {"http.method": "GET"})), refused=refused) == []
    assert "none of its 1 spans" in str(refused[0])


def test_a_malformed_export_and_a_span_without_ids_are_kept_as_unreadable():
    records = s.read({"resourceSpans": 5}, s.export(s.chat(1, [s.ASK], spanId="")))
    assert [record.error.reason for record in records] == ["unreadable_event"] * 2


def test_protobuf_traces_are_told_from_logs():
    for item, signal in ((s.chat(1), SPANS), (s.log(1, "gen_ai.user.message", {"content": "When?"}), LOGS)):
        assert protobuf.signal_of(s.message(s.export(item)).SerializeToString()) is signal
