"""Errors whose message is complete, and is meant for the person who asked.

A command prints it and exits 2. A page or the API answers with it, under the status that its kind calls for.
"""


class UserError(Exception):
    """What was asked for cannot be done."""


class NotFound(UserError):
    """What was named does not exist."""


class Withdrawn(NotFound):
    """It did once."""


class Conflict(UserError):
    """What was named has changed since the person saw it."""


FAILED = 2  # the exit status; 1 and 3 are verdicts
