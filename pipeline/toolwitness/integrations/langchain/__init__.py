"""Recording and guarding LangChain and LangGraph. Needs the extra `toolwitness[langchain]`."""

from toolwitness.integrations.langchain.handler import RecordingHandler
from toolwitness.integrations.langchain.middleware import GuardMiddleware

__all__ = ["GuardMiddleware", "RecordingHandler"]
