"""A trajectory in the Agent Trajectory Interchange Format (ATIF), as one history in the `otel` dialect."""

from collections.abc import Iterator

from toolwitness.dialects.fields import Json, identifier, mapping, objects, without_nulls, word
from toolwitness.dialects.results import result_text

_ROLES = {"system": "system", "user": "user", "agent": "assistant"}


def is_trajectory(value: Json) -> bool:
    return word(value.get("schema_version")).upper().startswith("ATIF") and isinstance(value.get("steps"), list)


def trajectory_fields(trajectory: Json) -> Json:
    steps = [step for _, step in objects(trajectory["steps"])]
    return without_nulls(
        type="history.snapshot",
        dialect="otel",
        agent=identifier(mapping(trajectory.get("agent")).get("name")),
        messages=[message for step in steps for message in _messages(step)],
        partial=any(map(_shares_an_observation, steps)) or _omits_observations(steps) or None,
    )


def _messages(step: Json) -> Iterator[Json]:
    calls, results = _halves(step)
    texts = {"reasoning": word(step.get("reasoning_content")), "text": result_text(step.get("message"))}
    parts: list[Json] = [{"type": kind, "content": text} for kind, text in texts.items() if text]
    parts += [
        {
            "type": "tool_call",
            "id": each.get("tool_call_id"),
            "name": each.get("function_name"),
            "arguments": each.get("arguments"),
        }
        for each in calls
    ]
    yield {"role": _ROLES.get(word(step.get("source")), "user"), "parts": parts}
    for result in results:
        if calls or result.get("source_call_id"):
            answer = {
                "type": "tool_call_response",
                "id": result.get("source_call_id"),
                "response": result.get("content"),
            }
            yield {"role": "tool", "parts": [answer]}
        elif text := result_text(result.get("content")):  # what the environment said, outside any call
            yield {"role": "user", "parts": [{"type": "text", "content": text}]}


def _halves(step: Json) -> tuple[list[Json], list[Json]]:
    results = objects(mapping(step.get("observation")).get("results"))
    return [call for _, call in objects(step.get("tool_calls"))], [result for _, result in results]


def _omits_observations(steps: list[Json]) -> bool:
    """The field is optional, and a producer that never writes it says nothing about results."""
    return any(step.get("tool_calls") for step in steps) and all(step.get("observation") is None for step in steps)


def _shares_an_observation(step: Json) -> bool:
    """A result need not name its call, and then may stand for several calls, or for none."""
    calls, results = _halves(step)
    return bool(calls) and len(calls) != len(results) and not all(each.get("source_call_id") for each in results)
