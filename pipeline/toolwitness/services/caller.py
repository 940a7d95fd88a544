"""Who asks, of which store, and when."""

import getpass
from typing import NamedTuple

from toolwitness.events.times import Micros
from toolwitness.store.engine.database import Database


class Caller(NamedTuple):
    name: str  # which reviews, statuses and erasures carry
    database: Database
    now: Micros


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number alone
        return "local"
