"""What the pytest fixture `toolwitness` gives a test."""

from toolwitness.testing.witness import Witness

__all__ = ["Witness"]
