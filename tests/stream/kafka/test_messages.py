import logging

import orjson
import pytest

from tests import builders as b
from tests.audit.stores import MemoryStore
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.kafka.settings import BrokerError, KafkaSettings
from toolwitness.readers.filed import read_filed
from toolwitness.readers.records import read_record
from toolwitness.stream.kafka.messages import FILING, finding_messages, record_message


@pytest.mark.parametrize("original", [orjson.dumps(b.request(b.QUESTION)["request"]), b"\xff junk"])
def test_input_with_no_time_of_its_own_keeps_that_of_its_first_reading(original):
    record = read_record(original, "dump.json:3", 5)
    message = record_message("events", record)
    assert message.value == original
    assert read_filed(message.value, dict(message.headers)[FILING], "events/0:0", 99) == record


def test_a_header_that_is_not_ours_to_read_is_passed_over():
    [record] = b.records_of(b.events_of([b.call()]))
    assert read_filed(record.original, b'{"time": -1}', record.source, 0) == record


def test_a_finding_that_becomes_a_pass_is_retracted_and_other_passes_are_not_published():
    auditor = Auditor(MemoryStore(), Policy())
    call, result = b.records_of(b.events_of([b.call(), b.result()]))
    [flagged] = finding_messages("findings", auditor.audit([call], imported=True).revisions)
    [retracted] = finding_messages("findings", auditor.audit([result], imported=True).revisions)
    assert orjson.loads(flagged.value)["reason"] == "result_not_seen"
    assert (retracted.key, retracted.value) == (flagged.key, None)


def test_options_pass_through_but_secrets_reach_no_log(caplog):
    settings = KafkaSettings("broker:9092", options={"sasl.username": "audit", "sasl.password": "hunter2"})
    for config in (settings.producer(), settings.consumer(), settings.admin()):
        assert config["sasl.password"] == "hunter2"
        config["logger"].log(logging.ERROR, "%s [%s] %s", "FAIL", "client", "audit with hunter2 was refused")
    assert "audit with *** was refused" in caplog.text
    assert "hunter2" not in caplog.text + repr(settings)


def test_an_option_that_would_lose_events_is_refused():
    with pytest.raises(BrokerError, match="acks"):
        KafkaSettings("broker:9092", options={"acks": "1"})
