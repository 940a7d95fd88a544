"""What an agent calls to report."""

from toolwitness.recorder.recorder import Recorder

__all__ = ["Recorder"]
