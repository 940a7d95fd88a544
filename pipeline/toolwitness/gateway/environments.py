"""How a command is pointed at the gateway for one run, and where it would have sent its requests otherwise."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from toolwitness.dialects.fields import Json, mapping, word
from toolwitness.gateway.upstreams import BUILT_IN, Upstream, base_url

# For each provider: the variables that its clients read, and how the base URL in each ends.
_VARIABLES = {
    "anthropic": {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_BASE": "", "ANTHROPIC_API_URL": ""},
    "openai": {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"},
    "gemini": {"GOOGLE_GEMINI_BASE_URL": "", "GEMINI_API_BASE": "/v1beta"},
}
_CHATGPT = "https://chatgpt.com/backend-api/codex"  # where Codex goes when it is signed in without a key


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    upstreams: dict[str, Upstream]


def launch_for(command: Sequence[str], environment: Mapping[str, str], gateway: str) -> Launch:
    """`gateway` is its URL. Raises UserError for a base URL that cannot be an upstream."""
    launch = Launch(list(command), dict(environment), {})
    for provider, endings in _VARIABLES.items():
        # A client that reads several falls back from one to the next, so an unset one must not hide a set one.
        if given := [name for name in endings if environment.get(name, "").strip()]:
            for name in given:
                launch.environment[name] = f"{gateway}/{_add(launch, name.lower(), environment[name], provider, name)}"
        else:
            launch.upstreams[provider] = Upstream(BUILT_IN[provider], provider, adds_version=provider == "anthropic")
            launch.environment.update({name: f"{gateway}/{provider}{ending}" for name, ending in endings.items()})
    if any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
        exempt = ",".join(filter(None, (environment.get("no_proxy") or environment.get("NO_PROXY"), "127.0.0.1")))
        launch.environment.update(no_proxy=exempt, NO_PROXY=exempt)
    if point := {"claude": _point_claude_code, "codex": _point_codex}.get(Path(command[0]).stem):
        launch.command[1:1] = point(launch, environment, gateway)
    return launch


def _add(launch: Launch, name: str, url: str, provider: str, whose: str) -> str:
    launch.upstreams[name] = Upstream(base_url(url, whose), provider, is_shared=True)
    return name


def _point_claude_code(launch: Launch, environment: Mapping[str, str], gateway: str) -> list[str]:
    """An address in its settings outranks the environment's."""
    home = Path(environment.get("CLAUDE_CONFIG_DIR") or Path(environment.get("HOME", "~"), ".claude"))
    for file in (Path(".claude/settings.local.json"), Path(".claude/settings.json"), home / "settings.json"):
        if (
            url := word(mapping(_read(file).get("env")).get("ANTHROPIC_BASE_URL"))
        ) and "--settings" not in launch.command:
            name = _add(launch, "claude", url, "anthropic", f"ANTHROPIC_BASE_URL in {file}")
            return ["--settings", json.dumps({"env": {"ANTHROPIC_BASE_URL": f"{gateway}/{name}"}})]
    return []


def _point_codex(launch: Launch, environment: Mapping[str, str], gateway: str) -> list[str]:
    """It takes its address only from its configuration, which a flag can override."""
    home = Path(environment.get("CODEX_HOME") or Path(environment.get("HOME", "~"), ".codex"))
    config = _read(home / "config.toml")
    provider, key = word(config.get("model_provider")) or "openai", "openai_base_url"
    if provider == "openai":
        is_signed_in = _read(home / "auth.json").get("tokens") and not environment.get("CODEX_API_KEY")
        usual = _CHATGPT if is_signed_in else f"{BUILT_IN['openai']}/v1"
        url = word(config.get(key)) or environment.get("OPENAI_BASE_URL") or usual
    else:
        key = f"model_providers.{provider}.base_url"
        url = word(mapping(mapping(config.get("model_providers")).get(provider)).get("base_url"))
    name = _add(launch, "codex", url, "openai", f"{key} in {home}") if url else None
    return ["-c", f'{key}="{gateway}/{name}"'] if name else []


def _read(file: Path) -> Json:
    """Nothing if it cannot be read: the agent will say so itself."""
    with suppress(OSError, ValueError):
        text = file.expanduser().read_text(encoding="utf-8-sig")
        return mapping(tomllib.loads(text) if file.suffix == ".toml" else json.loads(text))
    return {}
