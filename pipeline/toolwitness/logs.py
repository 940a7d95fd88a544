"""The project that the running code works for, so that the log can name it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Thread

PROJECT = ContextVar[str | None]("project", default=None)


@contextmanager
def working_for(project: str) -> Iterator[None]:
    """Also holds for the tasks that are made meanwhile, and for the threads that this module makes."""
    token = PROJECT.set(project)
    try:
        yield
    finally:
        PROJECT.reset(token)


def started(name: str, work: Callable[[], None]) -> Thread:
    thread = Thread(target=copy_context().run, args=[work], name=name, daemon=True)
    thread.start()
    return thread


def pool_of_one(name: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, name, initializer=PROJECT.set, initargs=(PROJECT.get(),))
