"""Each provider's rules. A rule is listed only if its refusal is documented or recorded; nothing else is blocked."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from toolwitness.events.models import DialectName


class IdForm(NamedTuple):
    pattern: str
    wanted: str  # the same in words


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


class Profile(NamedTuple):
    hosts: str = ""  # a pattern for the whole host name
    models: str = ""  # a pattern for the start of a model's name
    aliases: tuple[str, ...] = ()
    rules: Mapping[DialectName, Rules] = {}


def at_most(length: int) -> IdForm:
    return IdForm(rf"(?s).{{0,{length}}}", f"at most {length} characters")


PLAIN_ID = IdForm(r"[a-zA-Z0-9_-]+", "only letters, digits, _ and -")
NO_RULES = Rules()

_CLAUDE = Rules(adjacent=True, results_first=True, call_id=PLAIN_ID, own_blocks=True)
_GEMINI = Rules(adjacent=True, turn_order=True, signing_models=r"gemini-(?:[3-9]|[1-9]\d)\b")
_CONVERSE = Rules(
    adjacent=True, one_message=True, call_id=IdForm(r"[a-zA-Z0-9_.:-]{1,64}", "1 to 64 letters, digits, _, ., : or -")
)
_OPENAI: Mapping[DialectName, Rules] = {
    "openai-chat": Rules(adjacent=True, call_id=at_most(40), own_blocks=True),
    "openai-responses": Rules(call_id=at_most(64)),
}
# LangChain's adapters rewrite ids and blocks and join messages, but never reorder them, so only adjacency applies.
_ADAPTED = Rules(adjacent=True)
_VLLM_PARTS = ("thinking", "input_text", "output_text", "input_image", "image")

PROFILES: dict[str, Profile] = {
    "anthropic": Profile(r"api\.anthropic\.com", r"claude", (), {"anthropic": _CLAUDE, "langchain": _ADAPTED}),
    "openai": Profile(r"(.+\.)?api\.openai\.com", r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d\b|codex-)", (), _OPENAI),
    "azure": Profile(r".+\.openai\.azure\.com", "", ("azure_openai", "azure-openai", "azure.ai.openai"), _OPENAI),
    "gemini": Profile(
        r"generativelanguage\.googleapis\.com",
        r"(models/)?gemini",
        ("google", "google_genai", "gcp.gemini", "gcp.gen_ai"),
        {"gemini": _GEMINI, "langchain": _ADAPTED},
    ),
    "vertex": Profile(
        r"(.+-)?aiplatform\.googleapis\.com",
        "",
        ("vertex_ai", "vertexai", "google_vertexai", "gcp.vertex_ai"),
        {"gemini": _GEMINI, "anthropic": _CLAUDE},
    ),
    "bedrock": Profile(
        r"bedrock-(runtime|mantle)(-fips)?\.[\w-]+\.(amazonaws\.com|api\.aws)",
        r"arn:aws[\w-]*:bedrock:|((us|eu|apac|global)\.)?(amazon|anthropic|meta|mistral|cohere)\.",
        ("aws", "aws.bedrock", "amazon_bedrock", "bedrock_converse"),
        {"bedrock": _CONVERSE, "anthropic": _CLAUDE, "langchain": _ADAPTED},
    ),
    "deepseek": Profile(
        r"api\.deepseek\.com",
        r"deepseek-(chat|reasoner|v\d+-(pro|flash))$",
        (),
        {"openai-responses": Rules(adjacent=True), "openai-chat": Rules(own_blocks=True)},
    ),
    "vllm": Profile("", "", ("hosted_vllm",), {"openai-chat": Rules(own_blocks=True, also_takes=_VLLM_PARTS)}),
    "mistral": Profile(r"api\.mistral\.ai", r"(mistral|ministral|magistral|codestral|devstral)-", ("mistral_ai",)),
    "fireworks": Profile(r"api\.fireworks\.ai", r"accounts/fireworks/", ("fireworks_ai",)),
    "xai": Profile(r"api\.x\.ai", r"grok-", ("x_ai",)),
    "groq": Profile(r"api\.groq\.com"),
    "cerebras": Profile(r"api\.cerebras\.ai"),
    "together": Profile(r"api\.together\.(ai|xyz)"),
    "openrouter": Profile(r"openrouter\.ai"),
}
_ALIASES = {alias: name for name, profile in PROFILES.items() for alias in profile.aliases}
# Dialects that only one provider uses. They identify the provider when nothing else does.
_SOLE_PROVIDERS = {"gemini": "gemini", "bedrock": "bedrock"}
_LONGEST_NAME = 256


def rules_of(provider: str | None, dialect: DialectName) -> Rules:
    profile = PROFILES.get(provider or "")
    return profile.rules.get(dialect, NO_RULES) if profile else NO_RULES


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
