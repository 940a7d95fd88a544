"""What a request gives its model before the history."""

from typing import NamedTuple

from toolwitness.dialects.fields import Json
from toolwitness.dialects.requests import system_prompt
from toolwitness.dialects.tools import forbids_calls, tool_texts
from toolwitness.events.values import canonical

_FORMATS = ("response_format", "text", "output_format", "output_config")  # may hold a schema for the reply


class Preamble(NamedTuple):
    """Each part as JSON, or empty."""

    tools: bytes
    prompt: bytes
    size: int  # of what the provider counts; some leave out the tools that may not be called

    @classmethod
    def of(cls, request: Json) -> "Preamble":
        tools, prompt = (canonical(each) if each else b"" for each in (tool_texts(request), system_prompt(request)))
        formats = sum(len(canonical(request[key])) for key in _FORMATS if key in request)
        return cls(tools, prompt, len(prompt) + formats + (0 if tools and forbids_calls(request) else len(tools)))
