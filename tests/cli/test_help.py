import re
from pathlib import Path

import click
import pytest

from tests.cli.invoke import run
from toolwitness.cli.app import COMMANDS, toolwitness
from toolwitness.kafka.topics import PARTITIONS
from toolwitness.settings.model import Settings

REFERENCE = Path(__file__).parents[2] / "docs/reference"
PAGE = "".join((REFERENCE / name).read_text(encoding="utf-8") for name in ("commands.md", "settings.md"))


def command(name):
    return toolwitness.get_command(click.Context(toolwitness), name)


@pytest.mark.parametrize("width", [50, 78])
def test_no_summary_is_cut_on_any_terminal(width):
    listed = " ".join(toolwitness.get_help(click.Context(toolwitness, terminal_width=width)).split())
    for name in COMMANDS:
        assert f"{name} {command(name).help.splitlines()[0]}" in listed


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_explained_within_the_terminals_width(name):
    assert all(each.help[0] != "[" for each in command(name).params if isinstance(each, click.Option))
    text = run(name, "--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert "<=x" not in text


def test_the_manual_lists_every_command_and_setting():
    assert re.findall(r"^\| \[`(\w+)", PAGE, re.M) == COMMANDS
    assert set(re.findall(r"^\| `(\w+)` \|.*`TOOLWITNESS_", PAGE, re.M)) == set(Settings.model_fields)


def test_the_defaults_in_the_help_are_the_real_ones():
    assert f"[default: {PARTITIONS}]" in " ".join(run("init", "--help").stdout.split())
    assert "50000" not in run("replay", "--help").stdout


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean findings?" in run("finding", exits=2).stderr
    assert "No such command" in run("xyzzy", exits=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check - --cap 50k", "'50k' is not a whole number"),
        ("check - --cap 0", "greater than 0."),
        ("serve --port 70000", "at most 65,535."),
    ],
)
def test_a_bad_number_is_told_the_bound_that_it_passed(arguments, message):
    assert message in run(*arguments.split(), exits=2).stderr
