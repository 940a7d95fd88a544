"""Recording from LangChain and LangGraph. Needs the extra `toolwitness[langchain]`."""

from toolwitness.integrations.langchain.handler import RecordingHandler

__all__ = ["RecordingHandler"]
