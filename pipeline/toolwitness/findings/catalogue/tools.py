"""The reasons of the checks on tools' definitions, and on what the model gets from them."""

from toolwitness.findings.catalogue.entries import SAME_REQUEST, blocked

TOOLS = {
    "invalid_tool_schema": blocked(
        "A tool's schema has a keyword or a shape that the provider does not take.",
        "Convert the schema for this provider. Gemini takes more keywords in `parametersJsonSchema`.",
        SAME_REQUEST,
        provider_rule=True,
    ),
    "duplicate_tool": blocked(
        "Two tools have the same name.",
        "Offer each tool once, and give those of different servers a prefix.",
        SAME_REQUEST,
        provider_rule=True,
    ),
    "too_many_tools": blocked(
        "The request offers more tools than the provider takes.",
        "Offer only the tools that this step needs.",
        SAME_REQUEST,
        provider_rule=True,
    ),
    "invalid_tool_name": blocked(
        "A tool is offered under a name that the provider does not take.",
        "Map the name to one that it takes, and map its calls back.",
        SAME_REQUEST,
        provider_rule=True,
    ),
    "invalid_tool_choice": blocked(
        "A call is forced while thinking is `enabled`.",
        "Set `tool_choice` to `auto`, or switch thinking off for this request.",
        SAME_REQUEST,
        provider_rule=True,
    ),
}

DELIVERY = {
    "result_mangled": blocked(
        "A result is only `[object Object]` or the like, a repr of content blocks, or an image as base64 text.",
        "Serialise the value as JSON, and pass content blocks and images on as blocks.",
    ),
    "result_altered": blocked(
        "The model got an empty result, a silently cut one, or another call's.",
        "Match results to calls by id, and pass each on whole. If you must cut one, tell the model so.",
    ),
    "call_dropped": blocked(
        "The next request keeps one call of a reply, and omits its sibling.",
        "Collect every call of a reply, by its index in a stream, and answer each. Or turn parallel calls off.",
    ),
    "call_altered": blocked(
        "The next request replays a call with other arguments than the model wrote.",
        "Store the reply as it came, and give the tool a copy of the arguments.",
    ),
}
