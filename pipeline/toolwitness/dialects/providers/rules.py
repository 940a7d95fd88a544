"""Each provider's rules. A rule is listed only if its refusal is documented or recorded; nothing else is blocked."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from toolwitness.events.models import DialectName


class IdForm(NamedTuple):
    pattern: str
    wanted: str  # the same in words


class ToolRules(NamedTuple):
    """What a provider refuses in the definitions of tools. docs/reference/providers.md has the sources."""

    name: IdForm | None = None
    unique: bool = False
    most: int | None = None
    not_at_root: tuple[str, ...] = ()  # keywords of a schema
    needs_items: bool = False  # in the schema of an array
    has_strict_mode: bool = False  # in which each object is closed, and requires all its properties
    keywords: frozenset[str] | None = None  # the only ones that `parameters` takes, in lower case without _
    forced_call_stops_thinking: bool = False


class Rules(NamedTuple):
    """What one provider refuses in one dialect, beyond what is a fault everywhere."""

    adjacent: bool = False  # another turn between a call and its result
    one_message: bool = False  # a round's results spread over several messages
    results_first: bool = False  # other content before a result in its turn
    call_id: IdForm | None = None
    own_blocks: bool = False  # a block type of another dialect
    also_takes: tuple[str, ...] = ()  # foreign block types that it accepts despite `own_blocks`
    turn_order: bool = False  # a call turn that follows neither a user turn nor a result
    signing_models: str | None = None  # a pattern for the models that want their calls signed
    refuses: frozenset[str] = frozenset()  # kinds of flaw, as history/rules/flaws.py lists them
    no_prefill: str | None = None  # a pattern for the models that refuse a history which ends with their own message
    # Patterns for the models that want their reasoning back: those that think by default, and those that do on request.
    thinking_models: tuple[str, str] | None = None
    tools: ToolRules | None = None


class Profile(NamedTuple):
    hosts: str = ""  # a pattern for the whole host name
    models: str = ""  # a pattern for the start of a model's name
    aliases: tuple[str, ...] = ()
    rules: Mapping[DialectName, Rules] = {}
    guests: str = ""  # a pattern for the models that it hosts under their makers' own, unknown, rules


def at_most(length: int) -> IdForm:
    return IdForm(rf"(?s).{{0,{length}}}", f"at most {length} characters")


PLAIN_ID = IdForm(r"[a-zA-Z0-9_-]+", "only letters, digits, _ and -")
NO_RULES = Rules()

_COMBINATORS = ("anyOf", "oneOf", "allOf")
_OPENAI_TOOLS = ToolRules(PLAIN_ID, not_at_root=(*_COMBINATORS, "enum", "not"), needs_items=True, has_strict_mode=True)
_SCHEMA_SUBSET = """type format title description nullable enum default example items minitems maxitems properties
    required minproperties maxproperties propertyordering minlength maxlength pattern minimum maximum anyof"""
_GEMINI_TOOLS = ToolRules(
    IdForm(r"[a-zA-Z0-9_.:-]{1,128}", "1 to 128 letters, digits, _, ., : or -"),
    unique=True,
    keywords=frozenset(_SCHEMA_SUBSET.split()),
)

# Beside a rule stands its source or the provider's error. For pairing rules, see docs/reference/providers.md.
_CLAUDE_WITHOUT_PREFILL = r"claude-[a-z]+-(?:4[-.](?:[6-9]|[1-9]\d)|[5-9]|[1-9]\d)(?!\d)"  # Anthropic's migration guide
_CLAUDE = Rules(
    adjacent=True,
    results_first=True,
    call_id=PLAIN_ID,
    own_blocks=True,
    no_prefill=_CLAUDE_WITHOUT_PREFILL,
    tools=ToolRules(
        IdForm(r"[a-zA-Z0-9_-]{1,128}", "1 to 128 letters, digits, _ or -"),
        unique=True,
        not_at_root=_COMBINATORS,
        forced_call_stops_thinking=True,
    ),
    refuses=frozenset(
        {
            # "text content blocks must be non-empty", said of `system` too; pydantic/pydantic-ai issues 11120 to 11124
            "empty_text",
            "empty_message",  # "all messages must have non-empty content except for the optional final assistant"
            "unsigned_thinking",  # Anthropic's reference for thinking blocks; NousResearch/hermes-agent issue 24107
            "image",  # Anthropic's guide to vision
            "media_type",  # "Image does not match the provided media type"
            "cache_mark",  # "A maximum of 4 blocks with cache_control may be provided"; the guide to prompt caching
            "ill_formed_text",  # "The request body is not valid JSON: no low surrogate in string"
            "wrong_type",  # the SDK's ToolResultBlockParam
        }
    ),
)
_SIGNING = r"gemini-(?:[3-9]|[1-9]\d)\b"  # Google's guide to thought signatures, which covers its OpenAI endpoint too
_GEMINI: Mapping[DialectName, Rules] = {
    # FunctionResponse.response is a Struct in the API's definition.
    "gemini": Rules(adjacent=True, turn_order=True, signing_models=_SIGNING, refuses=frozenset({"wrong_type"})),
    "openai-chat": Rules(signing_models=_SIGNING),
}
_CONVERSE = Rules(
    adjacent=True,
    one_message=True,
    call_id=IdForm(r"[a-zA-Z0-9_.:-]{1,64}", "1 to 64 letters, digits, _, ., : or -"),
    no_prefill=_CLAUDE_WITHOUT_PREFILL,
    refuses=frozenset(
        {
            "empty_text",  # "The text field in the ContentBlock object at … is blank"
            "empty_message",  # "The content field in the Message object at … is empty"
            "tool_block",  # "The toolConfig field must be defined when using toolUse and toolResult content blocks"
            "tool_name",  # the API reference of ToolUseBlock
            "wrong_type",  # the API reference of ToolResultBlock; "Provide a json object for the field"
        }
    ),
)
_OPENAI: Mapping[DialectName, Rules] = {
    "openai-chat": Rules(
        adjacent=True,
        call_id=at_most(40),
        tools=_OPENAI_TOOLS._replace(most=128),
        own_blocks=True,
        refuses=frozenset(
            {
                "empty_calls",  # openai/openai-node pull request 1341
                "image_in_result",  # openai/openai-openapi issue 523
                "tool_name",  # "empty string. Expected a string with minimum length 1"
                "wrong_type",  # the SDK's types for a call's arguments and a tool message's content
            }
        ),
    ),
    # "Item 'rs_…' of type 'reasoning' was provided without its required following item", in a recorded 400.
    "openai-responses": Rules(
        call_id=at_most(64),
        tools=_OPENAI_TOOLS,
        refuses=frozenset({"reasoning", "foreign_id", "tool_name", "wrong_type"}),
    ),
}
_WELL_FORMED = frozenset({"ill_formed_text"})  # their JSON parsers refuse half a surrogate pair
# DeepSeek's guide to its thinking mode, and Moonshot's "thinking is enabled but reasoning_content is missing".
_DEEPSEEK_THINKS = (r"deepseek-(?:reasoner|v(?:[4-9]|[1-9]\d))", "deepseek")
_KIMI_THINKS = (r"kimi.*thinking|kimi-k(?:2\.(?:[5-9]|[1-9]\d)|[3-9])", "kimi")
# LangChain's adapters rewrite ids and blocks and join messages, but never reorder them, so only adjacency applies.
_ADAPTED = Rules(adjacent=True)
_VLLM_PARTS = ("thinking", "input_text", "output_text", "input_image", "image")
_AWS = r"(amazonaws\.(com|com\.cn|eu)|api\.aws)"

# The hosts are those of each provider's own SDK.
PROFILES: dict[str, Profile] = {
    "anthropic": Profile(
        r"api\.anthropic\.com|aws-external-anthropic\.[\w-]+\.api\.aws",
        r"claude",
        (),
        {"anthropic": _CLAUDE, "langchain": _ADAPTED},
    ),
    "openai": Profile(r"(.+\.)?api\.openai\.com", r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d\b|codex-)", (), _OPENAI),
    "azure": Profile(
        r".+\.(openai|services\.ai|cognitiveservices)\.azure\.(com|us|cn)|.+\.api\.cognitive\.microsoft\.(com|us)",
        "",
        ("azure_openai", "azure-openai", "azure.ai.openai"),
        {**_OPENAI, "anthropic": _CLAUDE},
        guests=r"deepseek|llama|\bphi\b|stral|grok|kimi|cohere|qwen|\bmai-|gpt-oss",
    ),
    "gemini": Profile(
        r"generativelanguage\.googleapis\.com",
        r"(models/)?gemini",
        ("google", "google_genai", "gcp.gemini", "gcp.gen_ai"),
        # Vertex takes more keywords.
        {**_GEMINI, "gemini": _GEMINI["gemini"]._replace(tools=_GEMINI_TOOLS), "langchain": _ADAPTED},
    ),
    "vertex": Profile(
        r"(.+-)?aiplatform\.([\w-]+\.rep\.|mtls\.)?googleapis\.com",
        "",
        ("vertex_ai", "vertexai", "google_vertexai", "gcp.vertex_ai"),
        {**_GEMINI, "anthropic": _CLAUDE},
    ),
    "bedrock": Profile(
        rf"([\w-]+\.)?bedrock(-runtime|-mantle)?(-fips)?\.[\w-]+\.(vpce\.)?{_AWS}",
        r"arn:aws[\w-]*:bedrock:|((us|eu|apac|jp|au|ca|us-gov|global)\.)?(amazon|anthropic|meta|mistral|cohere)\.",
        ("aws", "aws.bedrock", "amazon_bedrock", "bedrock_converse"),
        {"bedrock": _CONVERSE, "anthropic": _CLAUDE, "langchain": _ADAPTED},
    ),
    "deepseek": Profile(
        r"api\.deepseek\.com",
        r"deepseek-(chat|reasoner|v\d+-(pro|flash))$",
        (),
        {
            "openai-responses": Rules(adjacent=True, refuses=_WELL_FORMED),
            "openai-chat": Rules(
                own_blocks=True, refuses=_WELL_FORMED | {"no_reasoning"}, thinking_models=_DEEPSEEK_THINKS
            ),
            "anthropic": Rules(refuses=_WELL_FORMED),
        },
    ),
    "moonshot": Profile(
        r"api\.moonshot\.(ai|cn)|api\.kimi\.(com|ai)",
        r"kimi-k\d[\w.-]*$",
        ("kimi", "moonshotai", "moonshot_ai"),
        {"openai-chat": Rules(refuses=frozenset({"no_reasoning"}), thinking_models=_KIMI_THINKS)},
    ),
    "vllm": Profile("", "", ("hosted_vllm",), {"openai-chat": Rules(own_blocks=True, also_takes=_VLLM_PARTS)}),
    "mistral": Profile(
        r"(api|codestral)\.mistral\.ai",
        r"(mistral|ministral|magistral|codestral|devstral)-",
        ("mistral_ai",),
        {"openai-chat": Rules(no_prefill="")},  # "Expected last role User or Tool", in mistral-common's validator
    ),
    "fireworks": Profile(r"api\.fireworks\.ai", r"accounts/fireworks/", ("fireworks_ai",)),
    "xai": Profile(r"(.+\.)?api\.x\.ai", r"grok-", ("x_ai",)),
    "groq": Profile(r"api\.groq\.com"),
    "cerebras": Profile(r"api\.cerebras\.ai", "", (), {"openai-chat": Rules(refuses=_WELL_FORMED)}),
    "together": Profile(r"api\.together\.(ai|xyz)"),
    "openrouter": Profile(r"openrouter\.ai"),
}
_ALIASES = {alias: name for name, profile in PROFILES.items() for alias in profile.aliases}
# Dialects that only one provider uses. They identify the provider when nothing else does.
_SOLE_PROVIDERS = {"gemini": "gemini", "gemini-interactions": "gemini", "bedrock": "bedrock"}
_LONGEST_NAME = 256


def rules_of(provider: str | None, dialect: DialectName, model: str | None = None) -> Rules:
    profile = PROFILES.get(provider or "")
    if profile is None or (profile.guests and re.search(profile.guests, (model or "")[:_LONGEST_NAME].lower())):
        return NO_RULES
    return profile.rules.get(dialect, NO_RULES)


def infer_provider(
    stated: str | None, host: str, gateway: str | None, model: str | None, dialect: DialectName | None
) -> str | None:
    if name := (stated or "").strip().lower():
        return _ALIASES.get(name, name)
    if host:
        return _at_host(host[-_LONGEST_NAME:])
    if gateway:
        return None  # a gateway may rewrite the request, or send it to any provider
    return _SOLE_PROVIDERS.get(dialect or "") or maker_of(model)


def maker_of(model: str | None) -> str | None:
    return _named_like(model[:_LONGEST_NAME].lower()) if model else None


@lru_cache(maxsize=256)
def _at_host(host: str) -> str | None:
    return next((name for name, each in PROFILES.items() if each.hosts and re.fullmatch(each.hosts, host)), None)


@lru_cache(maxsize=256)
def _named_like(model: str) -> str | None:
    return next((name for name, each in PROFILES.items() if each.models and re.match(each.models, model)), None)
