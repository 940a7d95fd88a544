import asyncio
import logging
from contextlib import closing

import pytest

from tests.cli.invoke import run
from toolwitness.server.process import OneLine
from toolwitness.settings.model import Settings
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.app import Site
from toolwitness.web.server import run_behind


def test_a_log_entry_is_one_safe_line_without_secrets():
    settings = Settings(kafka="b:1", kafka_options={"sasl.password": "s3cret"}, ingest_token="t0ken")
    error = ValueError("t0ken\ns3cret")
    record = logging.LogRecord("any", logging.ERROR, "", 0, "%s", ("a\r\n\x1b[2J",), (ValueError, error, None))
    assert OneLine(settings).format(record).endswith(r" ERROR any: a\u000d\n\u001b[2J\nValueError: ***\n***")


def test_a_service_that_crashes_ends_the_run_with_its_error():
    class Crashing:
        async def run(self, stop):
            raise KeyError("a bug")

    with closing(Telemetry("test")) as telemetry, pytest.raises(KeyError, match="a bug"):
        asyncio.run(run_behind(Crashing(), Site([], telemetry), None, asyncio.Event()))


def test_init_makes_an_empty_store_and_can_be_repeated():
    assert run("init").stdout == run("init").stdout == "The store ./.toolwitness is ready.\n"
    assert run("sql", "SELECT count() FROM findings", "--format", "CSV").stdout == "0\n"
