"""Each provider's and framework's format, behind the one `Dialect` interface."""

from toolwitness.dialects.base import Dialect
from toolwitness.dialects.detection import looks_like_messages
from toolwitness.dialects.registry import DIALECTS
from toolwitness.dialects.results import ADDED_PREFIX, result_text

__all__ = ["ADDED_PREFIX", "DIALECTS", "Dialect", "looks_like_messages", "result_text"]
