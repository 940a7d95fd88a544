"""YAML as nodes that know their lines. Nothing is constructed or expanded, so tags and alias bombs have no effect.

No message quotes the text, since a config holds secrets.
"""

import re
from io import BytesIO

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from toolwitness.events.models import MAX_NAME_CHARS
from toolwitness.events.record import MAX_DEPTH
from toolwitness.readers.errors import InputError

MAX_ENTRIES = 200_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MERGE, _NULL = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:null"
_QUOTED_WORD = re.compile(r""" ['"][^'"\s]{3,}['"]""")
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")  # JSON has them, and libyaml refuses them


class _NamedBytes(BytesIO):
    """PyYAML puts a stream's name in every mark."""

    def __init__(self, text: bytes, name: str) -> None:
        super().__init__(text)
        self.name = name


class Walk:
    """Reads the parts that are asked for, and counts them, since aliases let a small file hold very many."""

    def __init__(self) -> None:
        self._entries = 0

    def mapping(self, node: Node | None, what: str) -> dict[str, Node]:
        """In the order in which PyYAML would build it: merged keys first."""
        found: dict[str, Node] = {}
        waiting: list[tuple[Node, bool]] = [(node, False)] if node and not is_absent(node) else []
        while waiting:
            current, merged = waiting.pop()
            if not isinstance(current, MappingNode):
                raise refusal(current, f"{what} must be a map of keys to values")
            self._count(current, len(current.value) + 1)
            if merged:
                found |= {key.value: value for key, value in current.value if _is_plain_key(key)}
                continue
            waiting.append((current, True))
            for key, value in current.value:
                if key.tag == _MERGE:
                    bases = self.items(value, what) if isinstance(value, SequenceNode) else [value]
                    waiting += [(base, False) for base in bases]
        return found

    def items(self, node: Node | None, what: str) -> list[Node]:
        if node is None or is_absent(node):
            return []
        if not isinstance(node, SequenceNode):
            raise refusal(node, f"{what} must be a list; put it in square brackets")
        self._count(node, len(node.value))
        return list(node.value)

    def _count(self, node: Node, entries: int) -> None:
        self._entries += entries
        if self._entries > MAX_ENTRIES:
            raise refusal(
                node, f"with its aliases written out, the config is over the limit of {MAX_ENTRIES:,} entries"
            )


def compose(text: bytes, name: str) -> Node | None:
    text = _ESCAPED_SURROGATE.sub(rb"\\ufffd", text)
    try:
        _refuse_deep_nesting(_NamedBytes(text, name))
        root: Node | None = yaml.compose(_NamedBytes(text, name), _LOADER)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{name}:{mark.line + 1}" if mark else name
        begun = f" that begins on line {error.context_mark.line + 1}" if error.context_mark else ""
        cause = _QUOTED_WORD.sub("", ", ".join(filter(None, [error.problem, (error.context or "") + begun])))
        raise InputError(
            f"{place}: not valid YAML or JSON ({cause}). Check quotes, and use spaces, not tabs."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{name}: not UTF-8 text, or it holds control characters. Save it as UTF-8.") from None
    return root


def as_name(node: Node, what: str) -> str:
    if not isinstance(node, ScalarNode) or is_absent(node) or not 0 < len(node.value) <= MAX_NAME_CHARS:
        raise refusal(node, f"{what} must be a name of 1 to {MAX_NAME_CHARS:,} characters")
    return str(node.value)


def is_absent(node: Node) -> bool:
    return node.tag == _NULL


def place_of(node: Node) -> str:
    return f"{node.start_mark.name}:{node.start_mark.line + 1}"


def refusal(node: Node, cause: str) -> InputError:
    return InputError(f"{place_of(node)}: {cause}.")


def _is_plain_key(key: Node) -> bool:
    return isinstance(key, ScalarNode) and key.tag != _MERGE


def _refuse_deep_nesting(file: _NamedBytes) -> None:
    """Before composing, which recurses in C."""
    depth = 0
    for event in yaml.parse(file, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH and event.start_mark:
            line = event.start_mark.line + 1
            raise InputError(f"{file.name}:{line}: nested deeper than the limit of {MAX_DEPTH} levels.")
