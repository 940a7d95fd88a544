"""The settings that findings depend on."""

from dataclasses import asdict, dataclass, field
from functools import cached_property

from toolwitness.events.times import SECOND, Micros
from toolwitness.events.values import canonical, digest_of, loads


@dataclass(frozen=True)
class Policy:
    cap: int = 50_000  # tokens, for one result and for a round's total alike
    agent_caps: dict[str, int] = field(default_factory=dict)
    call_timeout: float = 600.0  # seconds from receipt
    tokenizer: str | None = None  # a tokenizer.json file, or a name on the Hugging Face hub
    require_gateway: bool = False
    regenerate_on: tuple[str, ...] = ("duplicate",)  # the causes for which a draft may be regenerated

    def cap_for(self, agent: str | None) -> int:
        return self.agent_caps.get(agent or "", self.cap)

    @property
    def wait(self) -> Micros:
        return round(self.call_timeout * SECOND)

    @cached_property
    def id(self) -> str:
        return digest_of(asdict(self))

    def to_json(self) -> str:
        return canonical(asdict(self)).decode()

    @classmethod
    def from_json(cls, text: str) -> "Policy":
        values = loads(text)
        return cls(**values | {"regenerate_on": tuple(values["regenerate_on"])})
