"""From a LiteLLM proxy config to the fields of a `routing.config` event. Only names are taken, never a secret."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from yaml import MappingNode, Node

from toolwitness.readers.errors import InputError
from toolwitness.readers.yaml_nodes import Walk, as_name, compose, is_absent, place_of, refusal

MAX_CONFIG_BYTES = 4 * 2**20
MAX_INCLUDED = 100

_SECTIONS = ("model_list", "router_settings", "litellm_settings", "general_settings")
_KINDS = ("fallbacks", "context_window_fallbacks", "content_policy_fallbacks")


def routing_fields(stream: BinaryIO, name: str, folder: Path, note: Callable[[str], None]) -> dict[str, Any]:
    """`folder` is where its `include` files are. `note` hears of what is written but has no effect."""
    config = _Config(stream, name, folder, note)
    fields = {"fallbacks": config.fallbacks(), "aliases": config.aliases(), **config.deployments()}
    if not fields["fallbacks"]:
        note(f"{name}: this LiteLLM config has no fallbacks in effect, so there is nothing to check.")
    return {key: value for key, value in fields.items() if value or key == "fallbacks"}


class _Config:
    def __init__(self, stream: BinaryIO, name: str, folder: Path, note: Callable[[str], None]) -> None:
        self._walk, self._note = Walk(), note
        self._unread = MAX_CONFIG_BYTES
        files = [self._read(stream, name)]
        files += self._included(files[0].get("include"), folder)
        if not any(section in file for file in files for section in _SECTIONS):
            raise InputError(
                f"{name}: not a LiteLLM proxy config, since it has none of {', '.join(_SECTIONS)} at its top. "
                "Events and histories must be JSON."
            )
        # An included file adds to a list, and replaces any other section whole.
        self._models = [model for file in files for model in self._walk.items(file.get("model_list"), "`model_list`")]
        sections = {key: node for file in files for key, node in file.items()}
        self._router = self._walk.mapping(sections.get("router_settings"), "`router_settings`")
        self._library = self._walk.mapping(sections.get("litellm_settings"), "`litellm_settings`")

    def fallbacks(self) -> dict[str, list[str]]:
        """The targets of every kind together. `max_fallbacks` bounds a chain's depth, so only 0 rules any out."""
        limits = [self._router.get("max_fallbacks"), self._library.get("max_fallbacks")]
        limit = next((node for node in limits if node and not is_absent(node)), None)
        if limit and limit.value == "0":
            self._note(f"{place_of(limit)}: `max_fallbacks` is 0, so LiteLLM tries no fallback.")
            return {}
        together: dict[str, dict[str, None]] = {}
        for kind in _KINDS:
            for source, targets in self._chains(kind).items():
                for target in self._walk.items(targets, "a model's fallbacks"):
                    together.setdefault(source, {})[self._model_named(target)] = None
        return {source: list(targets) for source, targets in together.items()}

    def aliases(self) -> dict[str, str]:
        aliases = self._walk.mapping(self._router.get("model_group_alias"), "`model_group_alias`")
        aliases |= self._walk.mapping(self._library.get("model_alias_map"), "`model_alias_map`")
        return {alias: self._model_named(model) for alias, model in aliases.items()}

    def deployments(self) -> dict[str, dict[str, list[str]]]:
        groups: dict[str, set[str]] = {}
        served: dict[str, set[str]] = {}
        for node in self._models:
            entry = self._walk.mapping(node, "an entry of `model_list`")
            name = as_name(entry.get("model_name", node), "`model_name`")
            if model := self._walk.mapping(entry.get("litellm_params"), "`litellm_params`").get("model"):
                served.setdefault(name, set()).add(as_name(model, "`model`"))
            details = self._walk.mapping(entry.get("model_info"), "`model_info`")
            for group in self._walk.items(details.get("access_groups"), "`access_groups`"):
                groups.setdefault(as_name(group, "an access group"), set()).add(name)
        fields = {"access_groups": groups, "provider_models": served}
        return {field: {key: sorted(names) for key, names in sets.items()} for field, sets in fields.items()}

    def _chains(self, kind: str) -> dict[str, Node]:
        """Of two entries for one source, LiteLLM takes the first; but for `*`, the last."""
        chains: dict[str, Node] = {}
        for source, targets in self._entries(kind):
            if source in chains:
                unused = chains[source] if source == "*" else targets
                self._note(f"{place_of(unused)}: not checked, since LiteLLM takes another entry for this source.")
            if source == "*" or source not in chains:
                chains[source] = targets
        return chains

    def _entries(self, kind: str) -> Iterator[tuple[str, Node]]:
        for node in self._walk.items(self._setting(kind), f"`{kind}`"):
            entry = list(self._walk.mapping(node, f"an entry of `{kind}`, such as {{source: [target]}},").items())
            if len(entry) > 1:
                self._note(
                    f"{place_of(entry[1][1])}: not checked, since LiteLLM reads only the first key of an entry. "
                    "Give each source an entry of its own."
                )
            yield from entry[:1]
        if kind == "fallbacks" and (defaults := self._setting("default_fallbacks")):
            yield "*", defaults

    def _setting(self, key: str) -> Node | None:
        """The router's value, unless it is empty."""
        given = [node for node in (self._router.get(key), self._library.get(key)) if node]
        given = [node for node in given if node.value and not is_absent(node)]
        for unused in given[1:]:
            self._note(f"{place_of(unused)}: not checked, since `{key}` under `router_settings` wins.")
        return given[0] if given else None

    def _model_named(self, node: Node) -> str:
        if isinstance(node, MappingNode):
            node = self._walk.mapping(node, "a model").get("model", node)
        return as_name(node, "a model")

    def _included(self, include: Node | None, folder: Path) -> Iterator[dict[str, Node]]:
        for number, node in enumerate(self._walk.items(include, "`include`")):
            if number == MAX_INCLUDED:
                raise refusal(node, f"over the limit of {MAX_INCLUDED} included files")
            path = folder / as_name(node, "an included file")
            try:
                if not path.is_file():
                    raise refusal(node, "the included file was not found; its path starts at the config's folder")
                with path.open("rb") as stream:
                    yield self._read(stream, str(path))
            except OSError as error:
                raise refusal(node, f"the included file cannot be read ({error.strerror})") from None

    def _read(self, stream: BinaryIO, name: str) -> dict[str, Node]:
        text = stream.read(self._unread + 1)
        self._unread -= len(text)
        if self._unread < 0:
            raise InputError(f"{name}: over the limit of {MAX_CONFIG_BYTES // 2**20} MiB for a LiteLLM config.")
        return self._walk.mapping(compose(text, name), "a LiteLLM proxy config")
