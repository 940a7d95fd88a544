"""A history as an agent holds it: a request or a list, of JSON or of an SDK's objects."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, get_args

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.events.models import DialectName, ModelCall
from toolwitness.history.reading.exchange import Exchange, read_exchange
from toolwitness.recorder import Recorder


class GivenHistory:
    def __init__(self, original: Any, dialect: str | None, provider: str | None = None, url: str | None = None) -> None:
        if not isinstance(original, Mapping | list | tuple):
            raise TypeError(f"Give a request as a dict or its messages as a list, not a {type(original).__name__}.")
        if dialect is not None and dialect not in get_args(DialectName):
            raise ValueError(f"There is no dialect {dialect!r}; give one of {', '.join(get_args(DialectName))}.")
        self.original = original
        try:
            self.body = _as_json(original)
        except RecursionError:
            raise ValueError("The history is nested too deeply to be read, or contains itself.") from None
        self.call = ModelCall.model_construct(request=self.body, dialect=dialect, provider=provider, url=url)

    @cached_property
    def exchange(self) -> Exchange:
        return read_exchange(self.call)

    @property
    def _key(self) -> str:
        history = self.exchange.history
        return history.key if history and (history.messages or history.turns) else "messages"

    def messages_in(self, body: Any) -> list[Any]:
        """Return the messages of a request or a list. A request that holds only a bare prompt has none."""
        messages = decoded(body.get(self._key)) if isinstance(body, Mapping) else body
        return list(messages) if isinstance(messages, list | tuple) else []

    def with_messages(self, messages: list[Any]) -> Any:
        """Return these messages in the same form as the original: inside its request, or as a list."""
        return {**self.original, self._key: messages} if isinstance(self.original, Mapping) else messages

    def with_original_objects(self, body: Any) -> Any:
        """Return `body` with each unchanged message replaced by the agent's original object."""
        pairs = zip(self.messages_in(self.body), self.messages_in(self.original), strict=True)
        own = {id(read): message for read, message in pairs if not isinstance(message, dict)}
        if isinstance(body, dict) and not isinstance(mapping(body).get(self._key), list):
            return body
        restored = self.with_messages([own.get(id(message), message) for message in self.messages_in(body)])
        if isinstance(body, dict):  # a repair can also change the prompt or the tools
            restored |= {key: value for key, value in body.items() if key != self._key and value != self.body.get(key)}
        return restored

    def record(self, body: Any, recorder: Recorder) -> None:
        if (history := self.exchange.history) and (messages := self.messages_in(body)):
            recorder.history_snapshot(messages, dialect=history.dialect.name, partial=history.partial or None)


def _as_json(value: Any) -> Any:
    """Copy the value as plain dicts and lists. Bytes stay bytes, since Bedrock's client takes images that way."""
    if type(value) is str:
        return value
    if isinstance(value, dict | Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return _as_json(value.model_dump(exclude_none=True))
    return value
