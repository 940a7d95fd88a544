"""The services of several projects in one process."""

import asyncio
import logging
from collections.abc import Callable, Mapping

from toolwitness.errors import UserError
from toolwitness.logs import PROJECT, working_for
from toolwitness.stream.intake import Service, is_set_within

logger = logging.getLogger(__name__)

RESTART_SECONDS = 10.0


class Together:
    """One that fails for a cause outside it, such as a missing topic, is made anew, and the others go on meanwhile."""

    def __init__(self, makers: Mapping[str, Callable[[], Service]]) -> None:
        """`makers` are by project."""
        self._makers = makers
        self._services = {name: self._make(name) for name in makers}
        self._failures: dict[str, str] = {}

    def trouble(self) -> str | None:
        """A balancer must not take the process away from every project for the trouble of one."""
        troubles = [self._failures.get(name) or service.trouble() for name, service in self._services.items()]
        return "starting" if "starting" in troubles else troubles[0] if all(troubles) else None

    async def run(self, stop: asyncio.Event) -> None:
        tasks = [asyncio.create_task(self._keep_running(name, stop)) for name in self._services]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        stop.set()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if outcome:
                raise outcome

    def _make(self, name: str) -> Service:
        with working_for(name):
            return self._makers[name]()

    async def _keep_running(self, name: str, stop: asyncio.Event) -> None:
        PROJECT.set(name)
        while True:
            try:
                return await self._run(name, stop)
            except UserError as error:
                self._failures[name] = str(error)
                if len(self._failures) == len(self._services):
                    raise
                logger.error("The project %s has stopped, and is tried again in %g s. %s", name, RESTART_SECONDS, error)
            if await is_set_within(stop, RESTART_SECONDS):
                return None
            self._services[name] = self._make(name)
            del self._failures[name]

    async def _run(self, name: str, stop: asyncio.Event) -> None:
        """A service may set its `stop` as it fails, so it gets one of its own."""
        own, waiting = asyncio.Event(), asyncio.create_task(stop.wait())
        waiting.add_done_callback(lambda _: own.set())
        try:
            await self._services[name].run(own)
        finally:
            waiting.cancel()
