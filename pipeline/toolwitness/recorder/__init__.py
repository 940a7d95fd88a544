"""The recorder, with which an agent reports its events."""

from toolwitness.recorder.recorder import Recorder

__all__ = ["Recorder"]
