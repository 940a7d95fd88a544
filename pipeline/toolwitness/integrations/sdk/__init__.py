"""Wire capture for the official `openai` and `anthropic` SDKs."""

from toolwitness.integrations.sdk.clients import capture

__all__ = ["capture"]
