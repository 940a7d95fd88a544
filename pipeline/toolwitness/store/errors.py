"""What can go wrong with a store. Kept apart so that catching these does not load the ClickHouse client."""

from toolwitness.errors import UserError


class StoreError(UserError):
    """Its message is complete, names the store and never holds a password."""


class StoreUnavailable(StoreError):
    """The connection, a timeout, the disk, memory or too many parts: worth retrying."""


class StatementInterrupted(StoreUnavailable):
    """ClickHouse broke it off, as it does with a deletion when another client alters the table."""


class StoreAbsent(StoreError):
    """There is none yet."""


class OutOfMemory(StoreUnavailable):
    """The statement took more than the embedded engine's share of the memory budget."""
