"""Each provider's history and answer, read into one shape."""

from toolwitness.dialects.exchange import read_exchange, read_snapshot
from toolwitness.dialects.inference import looks_like_messages
from toolwitness.dialects.results import ADDED_PREFIX, result_text

__all__ = ["ADDED_PREFIX", "looks_like_messages", "read_exchange", "read_snapshot", "result_text"]
