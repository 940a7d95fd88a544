"""Rules of the design that import-linter cannot hold."""

import ast
from collections import defaultdict
from pathlib import Path
from typing import get_args

import pytest

from toolwitness.events.models import DialectName

PACKAGE = Path(__file__).parents[1] / "pipeline" / "toolwitness"
DIALECT_NAMES = get_args(DialectName)


@pytest.fixture(scope="module")
def modules():
    return {file.relative_to(PACKAGE): ast.parse(file.read_bytes()) for file in sorted(PACKAGE.rglob("*.py"))}


def repeated_classes(modules):
    """A leading underscore does not make a name another one."""
    places = defaultdict(list)
    for path, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(f"{path}:{node.lineno}")
    return {name: found for name, found in places.items() if len(found) > 1}


def dialect_branches(tree):
    """The lines that test for a dialect's name, whether it is written out or held in a constant of the module.

    Stating a dialect, as an event's field or a table's key, is no branch. Neither is a test of a `provider`, though
    some providers are named like their dialect.
    """
    constants = {}
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            constants |= {ast.unparse(target): node.value for target in targets}

    def names_a_dialect(node):
        match constants.get(node.id) if isinstance(node, ast.Name) else node:
            case ast.Constant(value):
                return value in DIALECT_NAMES
            case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.Dict(items):
                return any(map(names_a_dialect, items))
            case ast.Call(ast.Name("frozenset" | "set"), [item]) | ast.Subscript(ast.Name("DIALECTS"), item):
                return names_a_dialect(item)
        return False

    def operands(node):
        match node:
            case ast.Compare(left, _, others):
                return [left, *others]
            case ast.Call(ast.Attribute(text, "startswith" | "endswith"), arguments):
                return [text, *arguments]
            case ast.Match(subject, cases):
                patterns = (each for case in cases for each in ast.walk(case.pattern))
                return [subject, *(each.value for each in patterns if isinstance(each, ast.MatchValue))]
        return []

    return [
        node.lineno
        for node in ast.walk(tree)
        if any(map(names_a_dialect, sides := operands(node)))
        and not any("provider" in ast.unparse(side) for side in sides)
    ]


def test_no_class_name_is_defined_twice(modules):
    assert repeated_classes(modules) == {}


def test_a_private_class_counts_as_a_repeat():
    modules = {"a.py": ast.parse("class Use: ..."), "b.py": ast.parse("def f():\n    class _Use: ...")}
    assert repeated_classes(modules) == {"Use": ["a.py:1", "b.py:2"]}


def test_only_dialects_branch_on_a_dialects_name(modules):
    outside = {path: tree for path, tree in modules.items() if path.parts[0] != "dialects"}
    assert outside
    assert [f"{path}:{line}" for path, tree in outside.items() for line in dialect_branches(tree)] == []


@pytest.mark.parametrize(
    ("code", "branches"),
    [
        ("dialect.name == 'gemini'", True),
        ("name not in ('otel', 'langchain')", True),
        ("FLAT = frozenset({'openai-responses'})\nname in FLAT", True),
        ("dialect is DIALECTS['bedrock']", True),
        ("name.startswith('openai-chat')", True),
        ("match name:\n    case 'otel' | 'other': ...", True),
        ("event = {'dialect': 'otel'}", False),
        ("event.provider == 'anthropic'", False),
    ],
)
def test_a_branch_is_told_from_a_mention(code, branches):
    assert bool(dialect_branches(ast.parse(code))) == branches
