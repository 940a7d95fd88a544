"""Bounds work by counting it. A clock would make findings differ between machines."""


class UndecidedError(Exception):
    """Its text says why, as a phrase that follows "because"."""


class Steps:
    """An allowance of work. A step is about a microsecond of it."""

    def __init__(self, allowed: int) -> None:
        self.left = allowed

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise UndecidedError("that takes more work than one reply is allowed")
