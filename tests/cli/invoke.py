"""Running the command in this process, and the events that its tests share."""

import json
from contextlib import nullcontext

from click.testing import CliRunner

from tests.store.template import from_template
from toolwitness.cli.app import toolwitness

UNANSWERED = {
    "model": "claude-sonnet-4-5",
    "messages": [
        {"role": "user", "content": "Weather in Oslo?"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}]},
        {"role": "user", "content": "Well?"},
    ],
}


def run(*arguments, exits=0, input=None):
    with from_template() if arguments[:1] == ("import",) else nullcontext():
        result = CliRunner().invoke(toolwitness, [str(each) for each in arguments], input, catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result


def run_json(*arguments, exits=0):
    return [json.loads(line) for line in run(*arguments, "--json", exits=exits).stdout_bytes.splitlines()]


def call(call_id="c1", **fields):
    return _event(f"call-{call_id}", "tool.call", 0, call_id=call_id, tool="search", arguments={}) | fields


def result(call_id="c1", **fields):
    return _event(f"result-{call_id}", "tool.result", 1, call_id=call_id, content="ok") | fields


def write(path, *lines):
    """JSON Lines; text is written as it is."""
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))
    return path


def _event(id, type, second, **fields):
    return {"id": id, "type": type, "time": f"2026-03-01T12:00:0{second}Z", "conversation": "chat", **fields}
