"""What the Python agents share: their tools, their exporter, and the loop that takes runs from the tests.

An agent is a class with one method for each step of `runs.py`. A run comes as a line of JSON on standard input, and is
answered, once its telemetry is sent, with a line that says how each step ended.
"""

import asyncio
import json
import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from opentelemetry import trace
from opentelemetry._logs import get_logger_provider
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic import BaseModel

QUESTION = "When can I sail?"
TITLE = "Give this chat a title."
radio_called = asyncio.Event()


class Trip(BaseModel):
    port: str


async def ferries(port: str) -> str:
    """Today's departures from a port."""
    return f"{port}: 09:00 and 14:30"


async def tides(port: str) -> str:
    """The tides at a port."""
    raise RuntimeError("The tide gauge is offline.")


async def archive(port: str) -> str:
    """Every past sailing from a port."""
    return "".join(f"Sailing {n:05} left the quay on time too.\n" for n in range(10_000))


async def radio(port: str) -> str:
    """Calls the harbour master, who does not answer."""
    radio_called.set()
    await asyncio.sleep(60)
    return "No answer."


async def book(port: str) -> str:
    """Buys a ticket."""
    return f"Booked from {port}."


def _blocking(tool):
    def call(port: str) -> str:
        with ThreadPoolExecutor(1) as pool:  # this thread may have a loop already
            return pool.submit(asyncio.run, tool(port)).result()

    call.__name__, call.__doc__ = tool.__name__, tool.__doc__
    return call


TOOLS = [ferries, tides, archive, radio]
BLOCKING_TOOLS = [_blocking(ferries), _blocking(archive)]  # for frameworks that do not await


def export_spans():
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


class Steps:
    def __init__(self, conversation, url):
        self.conversation, self.url = conversation, url
        self.history = []

    async def cancel(self):
        """Asks, and cancels the run while it is in a tool."""
        radio_called.clear()
        run = asyncio.create_task(self.ask())
        await asyncio.wait_for(radio_called.wait(), 30)
        run.cancel()
        with suppress(asyncio.CancelledError):
            await run

    async def approve(self):
        await self.decide(True)

    async def deny(self):
        await self.decide(False)

    def flush(self):
        trace.get_tracer_provider().force_flush()
        if hasattr(logs := get_logger_provider(), "force_flush"):
            logs.force_flush()


async def _take_runs(agent_class, answers):
    for line in sys.stdin:
        run, errors = json.loads(line), []
        agent = agent_class(run["conversation"], run["url"])
        for step in run["steps"]:
            try:
                await getattr(agent, step)()
                errors.append(None)
            except Exception as error:
                traceback.print_exc()
                errors.append(repr(error))
        agent.flush()
        print(json.dumps(errors), file=answers, flush=True)


def main(agent_class):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some frameworks print
    asyncio.run(_take_runs(agent_class, answers))
