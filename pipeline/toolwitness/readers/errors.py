"""Input that is refused, as opposed to input that is kept as unreadable."""

from toolwitness.events.record import MAX_EVENT_BYTES

EXPECTED = (
    "an event (id, type, time, conversation), a provider's request body, "
    "an exchange (request, with status or response) or a list of messages"
)


class InputError(Exception):
    """Input that yields no record. Its text is a complete message for the user."""


class OversizeError(InputError):
    def __init__(self, name: str, line: int) -> None:
        super().__init__(
            f"{name}:{line}: skipped, because it is larger than the limit of {MAX_EVENT_BYTES // 2**20} MiB "
            "for one event. Split it into several events, or leave out its largest content."
        )
        self.line = line


class NothingRecognisedError(InputError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name}: nothing recognised ({cause}). Expected JSON or JSON Lines that holds {EXPECTED}.")
