"""Which checks judge which kind of subject."""

from collections.abc import Callable
from typing import Any, TypeAlias

from toolwitness.checks import arguments, history, intake, pairing, response, size
from toolwitness.checks.outcome import Outcome
from toolwitness.checks.policy import Policy
from toolwitness.checks.subjects import Attempt, Histories, Offender, Subject, Unjudged, Use

Judge: TypeAlias = Callable[[Any, Policy], Outcome | None]

JUDGES: dict[type[Subject], dict[str, Judge]] = {
    Use: {"pairing": pairing.judge, "arguments": arguments.judge, "size": size.judge},
    Offender: {"history": history.judge_offender},
    Histories: {"history": history.judge_conversation},
    Attempt: {"response": response.judge},
    Unjudged: {"intake": intake.judge},
}
