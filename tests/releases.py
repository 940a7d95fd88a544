"""Conversations of a release, for the tests of filters and comparisons."""

from tests import builders as b


def release(name, total, faulty, fault="{", **labels):
    """The first `faulty` have broken arguments. The users are u0 and u1, in turn."""
    events = []
    for n in range(total):
        given = {"labels": {"release": name, "user": f"u{n % 2}", **labels}}
        steps = [b.call(**given) | ({"arguments": fault} if n < faulty else {}), b.result(**given)]
        events += b.events_of(steps, f"{name}-{n}")
    return events
