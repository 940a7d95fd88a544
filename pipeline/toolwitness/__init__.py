"""The audit trail of an LLM agent."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolwitness.recorder import Recorder

__all__ = ["Recorder"]
__version__ = "0.1.0"  # of both distributions


def __getattr__(name: str) -> Any:
    # Late, so that the commands do not pay for it.
    if name == "Recorder":
        from toolwitness.recorder import Recorder

        return Recorder
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
