"""What the user docs show, a line for each thing promised. `python -m tests.compatibility.surface` records changes."""

import dataclasses
import inspect
import pkgutil
import re
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock

import click

from tests.compatibility.views import columns_of
from toolwitness import integrations
from toolwitness.audit.receipt import Receipt
from toolwitness.cli.app import toolwitness
from toolwitness.findings.catalogue import REASONS
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.settings.model import Settings
from toolwitness.store import open_store
from toolwitness.stream.kafka import messages
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.app import probe_routes
from toolwitness.web.auth.visitors import Reviewers
from toolwitness.web.intake.routes import intake_routes
from toolwitness.web.reviewing import review_routes

SNAPSHOT = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]

_PROTOCOL_METHODS = ("__call__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__", "__bool__")


def surface(database):
    lines = [*_commands(), *_routes(), *_kafka(), *_metrics(), *_python()]
    lines += [f"setting {name}" for name in Settings.model_fields]
    lines += [f"reason {check} {reason}: {entry.verdict}" for (check, reason), entry in REASONS.items()]
    for view, columns in columns_of(database).items():
        lines += [f"view {view} column {n} {name}: {type}" for n, (name, type) in enumerate(columns.items(), 1)]
    return set(lines)


def promised(lines):
    """Those that a user's page shows. Every command and flag is shown by `--help`."""
    pages = [ROOT / "README.md", *(page for page in ROOT.glob("docs/**/*.md") if page.parent.name != "internals")]
    shown = named_in("\n".join(page.read_text("utf-8") for page in pages), lines)
    return shown | {line for line in lines if line.startswith("command ")}


def named_in(text, lines):
    """The lines whose thing is named in the text's code."""
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))
    paths = re.findall(r"(?:(?<=[` '])|(?<=:4318))/[\w/.-]*", code)
    names = {*re.findall(r"\w+", code), *re.findall(r"[\w.-]+", code), *paths}
    return {line for line in lines if names.issuperset(_names(line))}


def _names(line):
    """What a text must say to show this line's thing."""
    kind, *words = line.partition(":")[0].partition("(")[0].split()
    match kind, words:
        case "route", [_, path]:
            return [re.sub(r"{\w+}", "ID", path)]
        case "python", [name, *_]:
            return [each for each in name.split(".") if not each.startswith("__")][-1:]
        case "view", [view, *_, column]:
            return [view, column]
        case "kafka", [*_, name]:
            return [name]
        case "metric", [name, *_]:
            return [re.sub(r"_(bucket|count|sum)$", "", name)]
        case "command", [name, flag, *_]:
            return [name, flag] if flag.startswith("-") else [name]
    return words


def recorded():
    return set(SNAPSHOT.read_text("utf-8").splitlines()) if SNAPSHOT.exists() else set()


def _commands():
    context = click.Context(toolwitness)
    for name in toolwitness.list_commands(context):
        parameters = toolwitness.get_command(context, name).params
        # On the command's own line, so that a newly required one is a change and not an addition.
        yield f"command {name}: requires {sum(each.required for each in parameters)}"
        for n, argument in enumerate((each for each in parameters if isinstance(each, click.Argument)), 1):
            yield f"command {name} argument {n}: {'many' if argument.nargs == -1 else argument.nargs}"
        for option in (each for each in parameters if isinstance(each, click.Option)):
            for flag in (*option.opts, *option.secondary_opts):
                yield f"command {name} {flag}: {'switch' if option.is_flag else 'value'}"
                if option.multiple:
                    yield f"command {name} {flag} repeats"
                yield from (f"command {name} {flag} takes {choice}" for choice in getattr(option.type, "choices", ()))


def _routes():
    routes = [*intake_routes(Mock()), *probe_routes(Mock(), Mock())]
    for tokens in ({}, {"reviewer": "t" * 32}):
        routes += review_routes(
            [Mock()], Reviewers(Mock(), tokens, on_loopback=True, people=Mock() if tokens else None)
        )
    return (f"route {route.method} {route.path}" for route in routes)


def _kafka():
    yield from (f"kafka {name}: {getattr(KafkaSettings, name)}" for name in ("topic", "findings_topic", "group"))
    constants = (value for name, value in vars(messages).items() if name.isupper() and isinstance(value, str))
    yield from (f"kafka header {value}" for value in constants if value.startswith("toolwitness-"))


def _metrics():
    """As Prometheus sees them, which is only once each has a value."""
    with closing(Telemetry("surface")) as telemetry:
        with telemetry.batch(1):
            telemetry.audited(Receipt(1, 0, [Mock(withdrawn=False, finding=Mock(verdict="passed"))]))
        telemetry.skipped("spans", 1)
        telemetry.set_lag({0: 1})
        for name, labels in re.findall(r"^(toolwitness\w+)(\{.*\})? ", telemetry.prometheus().decode(), re.MULTILINE):
            yield f"metric {name}"
            yield from (f"metric {name} label {label}" for label in re.findall(r'(\w+)="', labels))


def _python():
    packages = [each.name for each in pkgutil.iter_modules(integrations.__path__, "toolwitness.integrations.")]
    for module in map(import_module, ["toolwitness", "toolwitness.guards", "toolwitness.testing", *packages]):
        for name in getattr(module, "__all__", ()):
            yield from _exported(f"python {module.__name__}.{name}", getattr(module, name))


def _exported(name, value):
    if not inspect.isclass(value):
        yield from signature_lines(name, value) if inspect.isfunction(value) else [name]
        return
    if inspect.isfunction(value.__init__) or hasattr(value, "_fields"):
        yield from signature_lines(name, value)
    yield f"{name} is a class"
    if hasattr(value, "_fields"):  # it can be unpacked, so one more field breaks programs
        yield f"{name} is a tuple of {len(value._fields)}"
    if dataclasses.is_dataclass(value):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(value) if not field.name.startswith("_"))
    ours = (base for base in value.__mro__ if base.__module__.startswith("toolwitness"))
    for member in {member for base in ours for member in vars(base)}:
        if not member.startswith("_") or member in _PROTOCOL_METHODS:
            attribute = getattr(value, member)
            is_method = inspect.isfunction(attribute) or inspect.ismethod(attribute)
            yield from signature_lines(f"{name}.{member}", attribute) if is_method else [f"{name}.{member}"]


def signature_lines(name, function):
    """A new optional parameter at the end only adds a line. Any other difference changes one."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = [each.name for each in parameters if each.default is each.empty and each.kind not in variadic]
    yield f"{name}({', '.join(required)}){' async' if inspect.iscoroutinefunction(function) else ''}"
    for n, each in enumerate(parameters, 1):
        place = f" {n}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        plain = isinstance(each.default, str | int | float | tuple | None)
        default = "" if each.default is each.empty else f" = {each.default!r}" if plain else " = ..."
        yield f"{name} {each.name}: {each.kind.description}{place}{default}"


if __name__ == "__main__":
    with TemporaryDirectory() as folder, open_store(f"{folder}/store", create=True) as store:
        current = surface(store.database)
    broken = recorded() - current
    broken -= named_in((ROOT / "CHANGELOG.md").read_text("utf-8"), broken)
    lines = promised(current) | (recorded() & current) | broken
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
    if broken:
        sys.exit("\n".join(["Breaking, and with no upgrade step in CHANGELOG.md:", *sorted(broken)]))
