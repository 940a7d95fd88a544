"""`credentials`: no credential reaches a model."""

from toolwitness.findings.policy import Policy
from toolwitness.subjects.claims import ExposedCredential
from toolwitness.subjects.outcome import Outcome

_PLACES = {
    "result": "a tool's result",
    "tool": "a tool's result",
    "call": "a call's arguments",
    "user": "a user's message",
    "assistant": "an assistant's message",
    "system": "the prompt",
    "prompt": "the prompt",
    "tools": "a tool's definition",
    "input": "the input",
}


def judge(exposed: ExposedCredential, policy: Policy) -> Outcome:
    place = f"the result of {exposed.tool}" if exposed.tool else _PLACES[exposed.place]
    evidence = {"found_in": _PLACES[exposed.place], "path": exposed.path, "call_id": exposed.call_id}
    return Outcome(
        "credential_exposed",
        exposed.first,
        (),
        {name: value for name, value in evidence.items() if value},
        f"{exposed.what} was sent to the model, in {place}.",
        enforced=False if exposed.accepted else None,
    )
