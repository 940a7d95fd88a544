r"""Matches the patterns of a JSON Schema in counted steps.

No engine at hand can do that. Python's takes exponential time. Rust's has no look-around, which zod and pydantic
write, and compiles `\w{1,150}` into 8 MB. So Rust's only says whether one character is of a class. The rest works on
sets of positions in the text, each held in an integer whose bit n is the position before character n.
"""

import re
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from pydantic_core import SchemaError, SchemaValidator, core_schema

from toolwitness.events.values import excerpt
from toolwitness.history.schemas.steps import Steps, UndecidedError

_DEEPEST_GROUP = 20
_LONGEST_CLASS = 2000  # characters
_TOKEN = re.compile(
    r"""(?xs)
      \(\? (?P<flags>[imsu]+) (?P<scope>[:)])
    | (?P<group> \( (?: \? (?: [:=!] | <[=!] | P?<\w+> ) )? )
    | (?P<repeat> [*+?] | \{ \d{1,9} (?:,\d{0,9})? \} ) \??
    | (?P<anchor> [$^] | \\[AzZbB] )
    | (?P<character> \[ \^?+ \]?+ (?:\\.|[^\]\\])*+ \] | \\[pPxu]\{[^}]*\} | \\[pP]\w | \\x\w\w | \\u\w{4} | \\.
        | [^|)\[{\\] | \{(?![\d,]) )
    | [|)]"""
)
# In a class, dialects disagree on `[:alpha:]` and on `--`.
_AMBIGUOUS = re.compile(r"\[:\^?\w+:\]|(?<!\\)--")
_SIGN = re.compile(r"(?s)\\([<>])|(\\.)|([\[&~])")
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class _Character(NamedTuple):
    source: str  # as Rust reads it; or the character itself, if it is one long
    width: int = 1


class _Anchor(NamedTuple):
    sign: str
    in_lines: bool
    width: int = 0


class _Choice(NamedTuple):
    branches: list[list["_Node"]]
    width: int | None  # in characters; None if it varies


class _Repeat(NamedTuple):
    body: "_Node"
    least: int
    most: int | None
    width: int | None


class _Look(NamedTuple):
    body: "_Node"
    ahead: bool
    negated: bool
    width: int = 0


_Node: TypeAlias = _Character | _Anchor | _Choice | _Repeat | _Look


class Patterns:
    """Remembers what it has parsed and paid for, so it serves one event only."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._parsed: dict[str, _Node] = {}
        self._classes: dict[str, dict[int, str]] = {}  # "1" or "0" for each character that was tried

    def search(self, pattern: str, text: str) -> bool:
        """Whether the pattern matches anywhere in the text. Raises UndecidedError."""
        self._steps.spend(5 + len(text) // 30)
        try:
            if pattern not in self._parsed:
                self._steps.spend(2 * len(pattern))
                self._parsed[pattern] = _parse(pattern)
            scan = _Scan(text, self._steps, self._classes)
            return bool(scan.advance(self._parsed[pattern], scan.everywhere, forward=True))
        except (ValueError, SchemaError):
            raise UndecidedError(f"the pattern {excerpt(pattern, 100)!r} is faulty or not supported") from None


def _parse(pattern: str) -> _Node:
    enclosing: list[tuple[str, str, list[list[_Node]]]] = []
    branches: list[list[_Node]] = [[]]
    flags, at, can_repeat = "", 0, False
    while at < len(pattern):
        if not (token := _TOKEN.match(pattern, at)) or len(enclosing) > _DEEPEST_GROUP:
            raise ValueError(pattern)
        at, sequence = token.end(), branches[-1]
        if token["scope"] == ")":
            flags = "".join(sorted({*flags, *token["flags"]}))
        elif token["scope"] or token["group"]:
            enclosing.append((token[0], flags, branches))
            flags, branches = "".join(sorted({*flags, *(token["flags"] or "")})), [[]]
        elif token[0] == ")" and enclosing:
            group: _Node = _choice(branches)
            opening, flags, branches = enclosing.pop()
            branches[-1].append(_Look(group, "<" not in opening, "!" in opening) if opening[-1] in "=!" else group)
        elif token[0] == "|":
            branches.append([])
        elif token["repeat"] and can_repeat:
            sequence.append(_repeat(sequence.pop(), token["repeat"]))
        elif token["anchor"]:
            sequence.append(_Anchor(token[0][-1], "m" in flags))
        elif token["character"]:
            sequence.append(_character(token[0], flags))
        else:
            raise ValueError(pattern)
        can_repeat = bool(token["character"]) or token[0] == ")"
    if enclosing:
        raise ValueError(pattern)
    return _choice(branches)


def _choice(branches: list[list[_Node]]) -> _Choice:
    widths = {
        None if any(node.width is None for node in branch) else sum(node.width or 0 for node in branch)
        for branch in branches
    }
    return _Choice(branches, widths.pop() if len(widths) == 1 else None)


def _repeat(body: _Node, sign: str) -> _Repeat:
    counts = sign[1:-1].split(",")
    least, most = _REPEATS.get(sign) or (int(counts[0]), int(counts[-1]) if counts[-1] else None)
    if most is not None and most < least:
        raise ValueError(sign)
    return _Repeat(body, least, most, body.width * least if least == most and body.width is not None else None)


def _character(source: str, flags: str) -> _Character:
    if source[0] == "[":
        if len(source) > _LONGEST_CLASS or _AMBIGUOUS.search(source):
            raise ValueError(source)
        # These are plain characters in JSON Schema's classes, and operators in Rust's.
        source = "[" + _SIGN.sub(lambda sign: sign[1] or sign[2] or "\\" + sign[3], source[1:])
    elif source != "." and (len(source) == 1 or not source[1].isalnum()):
        if "i" not in flags:
            return _Character(source[-1])
        source = rf"\x{{{ord(source[-1]):x}}}"
    return _Character(f"(?{flags}:{source})")


class _Scan:
    """One text, and where in it each part of a pattern leads."""

    def __init__(self, text: str, steps: Steps, classes: dict[str, dict[int, str]]) -> None:
        self.everywhere = (2 << len(text)) - 1
        self._reversed, self._alphabet = text[::-1], set(map(ord, text))
        self._steps, self._classes = steps, classes
        self._cost = 1 + len(text) // 4000  # of an operation on a set of positions
        self._places: dict[str | int, int] = {}  # by a character's source, or by a node's id

    def advance(self, node: _Node, starts: int, *, forward: bool) -> int:
        """Where a match of the node ends that begins at any of the starts; or the reverse, if not `forward`."""
        self._steps.spend(self._cost)
        if not starts:
            return 0
        if isinstance(node, _Character):
            return _jump(starts, self._characters(node.source), 1, forward)
        if isinstance(node, _Anchor):
            return starts & self._anchors(node)
        if isinstance(node, _Look):
            matches = self._matches(node.body, forward=not node.ahead)
            return starts & (~matches if node.negated else matches)
        if isinstance(node, _Repeat):
            return self._leap(node, starts, forward) if node.body.width else self._walk(node, starts, forward)
        ends = 0
        for branch in node.branches:
            self._steps.spend(self._cost)
            reached = starts
            for each in branch if forward else reversed(branch):
                if not (reached := self.advance(each, reached, forward=forward)):
                    break
            ends |= reached
        return ends

    def _walk(self, node: _Repeat, reached: int, forward: bool) -> int:
        """Repeat a body one match at a time."""
        for _ in range(node.least):
            before, reached = reached, self.advance(node.body, reached, forward=forward)
            if reached == before:
                break
        new, count = reached, node.least
        while new and count != node.most:
            new, count = self.advance(node.body, new, forward=forward) & ~reached, count + 1
            reached |= new
        return reached

    def _leap(self, node: _Repeat, reached: int, forward: bool) -> int:
        """Repeat a body of one width by 1, 2, 4, ... matches at a time."""
        runs, width = self._matches(node.body, forward=False), node.body.width or 0
        due, optional = node.least, len(self._reversed) if node.most is None else node.most - node.least
        while runs and (due or optional):
            self._steps.spend(2 * self._cost)
            if due % 2:
                reached = _jump(reached, runs, width, forward)
            for _ in range(2 - optional % 2 if optional else 0):
                reached |= _jump(reached, runs, width, forward)
            due, optional = due // 2, max(0, optional - 1) // 2
            runs, width = runs & runs >> width, 2 * width
        return 0 if due else reached

    def _matches(self, node: _Node, *, forward: bool) -> int:
        """Where any match of the node ends; or begins, if not `forward`."""
        if id(node) not in self._places:
            self._steps.spend(len(self._reversed) // 200)  # for the memory
            self._places[id(node)] = self.advance(node, self.everywhere, forward=forward)
        return self._places[id(node)]

    def _anchors(self, node: _Anchor) -> int:
        if node.sign in "bB":
            words = self._characters(r"\w")
            return words ^ words << 1 if node.sign == "b" else ~(words ^ words << 1)
        breaks = self._characters("\n") if node.in_lines and node.sign in "^$" else 0
        return 1 | breaks << 1 if node.sign in "^A" else 1 << len(self._reversed) | breaks

    def _characters(self, source: str) -> int:
        """The positions before the characters that match."""
        if source not in self._places:
            self._steps.spend(
                2 + len(self._alphabet) // 5 + len(self._reversed) // (200 if self._reversed.isascii() else 20)
            )
            self._places[source] = int(self._reversed.translate(self._digits(source)) or "0", 2)
        return self._places[source]

    def _digits(self, source: str) -> dict[int, str]:
        if len(source) == 1:
            return dict.fromkeys(self._alphabet, "0") | {ord(source): "1"}
        if source not in self._classes:
            # Paid whether or not it is still compiled, so that a cold process decides the same.
            self._steps.spend(_compiling_steps(source))
            self._classes[source] = {}
        digits = self._classes[source]
        if untried := [code for code in self._alphabet if code not in digits]:
            self._steps.spend(len(untried))
            fits = _compiled(source).isinstance_python
            digits |= {code: "01"[fits(chr(code))] for code in untried}
        return digits


def _jump(starts: int, runs: int, width: int, forward: bool) -> int:
    """`runs` are the positions from which `width` characters match."""
    return (starts & runs) << width if forward else starts >> width & runs


def _compiling_steps(source: str) -> int:
    """A named class has hundreds of ranges, and to ignore case is to go through each of their characters."""
    named, ignores_case = len(re.findall(r"\\[wWpP]", source)), source.startswith("(?i")
    is_wide = not source.isascii() or re.search(r"\\[pPuxDSW].*\]|\\[pP]", source)
    return 50 + 2 * len(source) + 700 * named + (5000 * (1 + named) if ignores_case and is_wide else 0)


@lru_cache(maxsize=128)
def _compiled(source: str) -> SchemaValidator:
    """One character's class, which takes at most a few hundred KB."""
    return SchemaValidator(core_schema.str_schema(pattern=f"^{source}$", regex_engine="rust-regex"))
