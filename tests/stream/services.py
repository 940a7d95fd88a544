"""Running a service for the length of a test."""

import asyncio
from contextlib import asynccontextmanager


@asynccontextmanager
async def running(service):
    stop = asyncio.Event()
    task = asyncio.create_task(service.run(stop))
    try:
        await until(lambda: service.trouble() is None or task.done())
        if task.done():
            task.result()
        yield service
    finally:
        stop.set()
        await task


async def until(condition, seconds=90):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
