"""What the reviews of size blocks say of a cap. It is only ever a suggestion."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from toolwitness.events.values import counted
from toolwitness.findings.finding import Finding

LEAST_REVIEWS = 10


class ReviewedBlock(NamedTuple):
    is_correct: bool
    cap: int
    needs: int  # the least cap under which it would have passed
    is_exact: bool  # otherwise it needs at least that


class CapSuggestion(NamedTuple):
    scope: str  # agent or tool
    name: str
    current: int  # the cap of its newest reviewed block
    incorrect: int
    correct: int
    cap: int | None = None
    avoided: int = 0
    let_through: int = 0
    unknown: int = 0  # blocks that may or may not have passed, for lack of a token count
    new_blocks: int = 0  # that it would add to the conversations that have its size blocks
    # If the agent reduces its results at a cap of its own: the two counts, had that been raised too.
    with_own_cap: tuple[int, int] | None = None

    @property
    def message(self) -> str:
        if (reviews := self.incorrect + self.correct) < LEAST_REVIEWS:
            return f"Too few reviews to suggest a cap: {reviews} of the {LEAST_REVIEWS} that are needed."
        if self.cap is None:
            return (
                f"Keep {self.current:,}: no higher cap is known to do better on the {self.incorrect:,} blocks judged "
                f"incorrect and the {self.correct:,} judged correct."
            )
        said = (
            f"{self.cap:,} would have avoided {self.avoided:,} of {self.incorrect:,} blocks judged incorrect, and let "
            f"through {self.let_through:,} of {self.correct:,} judged correct."
        )
        said += f" It would add {counted(self.new_blocks, 'other block')}." * bool(self.new_blocks)
        said += f" For {self.unknown:,} with no token count, that cannot be told." * bool(self.unknown)
        if not self.with_own_cap:
            return said
        return (
            f"The agent's own cap must change: it reduces these results itself, and the cap that it reports wins. "
            f"Raising both to {self.cap:,} would have avoided {self.with_own_cap[0]:,} of the incorrect blocks, and "
            f"let through {self.with_own_cap[1]:,} of the correct ones. As a setting alone, which is all that a "
            f"replay can change, {said}"
        )

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"message": self.message}


def suggest_caps(correct: Iterable[Finding], incorrect: Iterable[Finding]) -> list[CapSuggestion]:
    """A candidate for each agent and each tool that these size blocks name, by their evidence alone."""
    groups: defaultdict[tuple[str, str], list[ReviewedBlock]] = defaultdict(list)
    judged = [*((each, True) for each in correct), *((each, False) for each in incorrect)]
    for finding, is_correct in sorted(judged, key=lambda each: (each[0].time, each[0].id)):
        if is_avoidable(finding):
            block = ReviewedBlock(is_correct, finding.evidence["cap"], *_needs(finding))
            for scope, name in (("agent", finding.agent), ("tool", finding.tool)):
                if name:
                    groups[scope, name].append(block)
    return [_suggest(*key, blocks) for key, blocks in groups.items()]


def is_avoidable(block: Finding) -> bool:
    return "marker" not in block.evidence  # or a framework cut it, and would under any cap of ours


def _needs(finding: Finding) -> tuple[int, bool]:
    """The largest results of a round are blocked first, so a result passes once it fits with all the smaller ones."""
    evidence = finding.evidence
    own, listed = evidence.get("tokens", evidence.get("tokens_at_least", 0)), evidence.get("round", [])
    place = next((n for n, each in enumerate(listed) if each["subject"] == finding.subject), len(listed))
    smaller = [each["tokens"] for each in listed[place + 1 :]]
    is_exact = "tokens" in evidence and None not in smaller and evidence.get("round_results", 0) <= len(listed)
    return own + sum(filter(None, smaller)), is_exact


def _suggest(scope: str, name: str, blocks: Sequence[ReviewedBlock]) -> CapSuggestion:
    correct = sum(block.is_correct for block in blocks)
    best = CapSuggestion(scope, name, blocks[-1].cap, len(blocks) - correct, correct)
    if len(blocks) < LEAST_REVIEWS:
        return best
    best_gain = 0
    for cap in sorted({_rounded_up(block.needs) for block in blocks if not block.is_correct}):
        within = [block for block in blocks if block.needs <= cap and cap > best.current]
        passed = [block.is_correct for block in within if block.is_exact]
        # A correct block that may have passed counts against the cap, and an incorrect one does not count for it.
        if (gain := passed.count(False) - sum(block.is_correct for block in within)) > best_gain:
            best_gain, unknown = gain, len(within) - len(passed)
            best = best._replace(cap=cap, avoided=passed.count(False), let_through=sum(passed), unknown=unknown)
    return best


def _rounded_up(tokens: int) -> int:
    """To two significant digits."""
    step: int = 10 ** max(len(str(tokens)) - 2, 0)
    return -(-tokens // step) * step
