"""The settings that findings depend on."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from toolwitness.events.times import SECOND, Micros
from toolwitness.events.values import canonical, digest_of, loads

_NEWER = ("polling_tools", "tool_caps")


@dataclass(frozen=True)
class Policy:
    cap: int = 50_000  # tokens, for one result and for a round's total alike
    agent_caps: dict[str, int] = field(default_factory=dict)
    call_timeout: float = 600.0  # seconds from receipt
    tokenizer: str | None = None  # a tokenizer.json file, or a name on the Hugging Face hub
    require_gateway: bool = False
    regenerate_on: tuple[str, ...] = ("duplicate",)  # the causes for which a draft may be regenerated
    polling_tools: tuple[str, ...] = ()  # those that may be called again and again for the same result
    tool_caps: dict[str, int] = field(default_factory=dict)  # a tool's cap comes before its agent's

    def cap_for(self, agent: str | None) -> int:
        return self.agent_caps.get(agent or "", self.cap)

    def allows_polling(self, tools: Iterable[str]) -> bool:
        return all(tool in self.polling_tools for tool in tools)

    @property
    def wait(self) -> Micros:
        return round(self.call_timeout * SECOND)

    @cached_property
    def id(self) -> str:
        return digest_of(self._settings())

    def to_json(self) -> str:
        return canonical(self._settings()).decode()

    def _settings(self) -> dict[str, Any]:
        """A newer setting is left out while it is empty, so that policies keep their ids."""
        return {name: value for name, value in asdict(self).items() if value or name not in _NEWER}

    @classmethod
    def from_json(cls, text: str) -> "Policy":
        return cls(**{name: tuple(each) if isinstance(each, list) else each for name, each in loads(text).items()})  # type: ignore[arg-type]
