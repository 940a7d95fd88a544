"""The commands' way to a store."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolwitness.cli.terminal import Failure
from toolwitness.store import Store, open_store
from toolwitness.store.database import StoreError


@contextmanager
def opened_store(location: str, *, create: bool = False) -> Iterator[Store]:
    try:
        with open_store(location, create=create) as store:
            yield store
    except StoreError as error:
        raise Failure(str(error)) from error
