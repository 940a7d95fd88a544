"""The recorder's settings, runs and tools. `BatchExporter` does the sending."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, Self, TypeVar, overload

from toolwitness.recorder.context import CALL_ID
from toolwitness.recorder.destinations import destination_for
from toolwitness.recorder.exporter import BatchExporter, Redact
from toolwitness.recorder.masking import masking_for
from toolwitness.recorder.reporter import Reporter, new_id
from toolwitness.recorder.runs import AgentRun
from toolwitness.recorder.spool import SPOOL_BYTES, Spool
from toolwitness.recorder.tools import ToolRun, recording

P = ParamSpec("P")
R = TypeVar("R")


class Recorder(Reporter):
    """Reports what an agent does, in the background. Only its constructor raises, and only on a wrong setting.

    `destination` is the URL of `toolwitness serve`, `kafka://HOST:PORT[/TOPIC]`, or a file to append to. `token`
    defaults to TOOLWITNESS_INGEST_TOKEN. `redact` gets a copy of each event before it leaves the process, and returns
    what to send, or None to leave the event out. During an outage, up to `spool_bytes` wait in the folder `spool`.
    `release`, `environment` and `user` become labels of every event, unless its conversation or its own labels differ.
    `mask` and `mask_patterns` replace values with tokens, keyed by `mask_key` or TOOLWITNESS_MASK_KEY.
    """

    def __init__(
        self,
        destination: str | os.PathLike[str] = "http://127.0.0.1:4318",
        *,
        agent: str | None = None,
        release: str | None = None,
        environment: str | None = None,
        user: str | int | None = None,
        token: str | None = None,
        redact: Redact | None = None,
        spool: str | os.PathLike[str] | None = None,
        spool_bytes: int = SPOOL_BYTES,
        kafka_options: Mapping[str, str] | None = None,
        mask: str | Iterable[str] | None = None,
        mask_patterns: Mapping[str, str] | None = None,
        mask_key: str | None = None,
    ) -> None:
        masking = masking_for(mask or (), mask_patterns or {}, mask_key)
        address, open_destination = destination_for(destination, token, kafka_options or {})
        self._exporter = BatchExporter(open_destination, Spool(spool, address, spool_bytes), redact, new_id, masking)
        super().__init__(agent, release=release, environment=environment, user=user)

    def run(self) -> AbstractContextManager[None]:
        """One run of the agent, inside its conversation. An error that leaves it is reported, and still raised."""
        return AgentRun(self, self.envelope())

    @overload
    def tool(self, function: Callable[P, R], /) -> Callable[P, R]: ...

    @overload
    def tool(self, /, *, name: str) -> Callable[[Callable[P, R]], Callable[P, R]]: ...

    def tool(self, function: Callable[..., Any] | None = None, /, *, name: str | None = None) -> Any:
        """Decorates a function or a generator, sync or async, to record each call and its result or exception."""
        if function is None:
            return lambda function: self._recording(function, name)
        return self._recording(function, name)

    def flush(self, timeout: float = 5.0) -> bool:
        """Wait until what was recorded has been delivered. False if it could not be, or not in that time."""
        return self._exporter.flush(timeout)

    async def aflush(self, timeout: float = 5.0) -> bool:
        import asyncio

        return await asyncio.to_thread(self.flush, timeout)

    def close(self, timeout: float = 5.0) -> None:
        """Deliver what can be in that time, and spool the rest. It happens at exit anyway."""
        self._exporter.close(timeout)

    async def aclose(self, timeout: float = 5.0) -> None:
        import asyncio

        await asyncio.to_thread(self.close, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _put(self, line: bytes, event: Mapping[str, Any]) -> None:
        self._exporter.put(line, event)

    def _lose(self, event: Mapping[str, Any], why: str) -> None:
        self._exporter.lose(event, why)

    def _recording(self, function: Callable[..., Any], name: str | None) -> Callable[..., Any]:
        tool = name or str(getattr(function, "__name__", type(function).__name__))
        return recording(function, lambda named: ToolRun(self, self.envelope(), CALL_ID.get() or new_id(), tool, named))
