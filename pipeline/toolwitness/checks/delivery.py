"""`delivery`: what one side wrote is what the other got."""

from collections.abc import Iterator

from toolwitness.dialects.shape import Path, format_path
from toolwitness.findings.policy import Policy
from toolwitness.history.rules.sketches import is_silent_cut, keeps_values, may_be_part_of
from toolwitness.history.rules.summaries import ResultSummary, TextSize
from toolwitness.subjects.facts import Origin, ResultFact
from toolwitness.subjects.outcome import Outcome, ranked
from toolwitness.subjects.threads import FirstRequest, ToolInvocation, WrittenCall

_SHORTEST_TELLING = 32  # letters; a shorter result may equal one of another round by chance


def judge(invocation: ToolInvocation, policy: Policy) -> Outcome | None:
    if invocation.shown is None and invocation.delivery is None:
        return None
    if not (found := list(_blocks(invocation))):
        return None
    found[0].evidence |= {"also": [each.reason for each in found[1:]]} if found[1:] else {}
    return found[0]


def _blocks(invocation: ToolInvocation) -> Iterator[Outcome]:
    label, delivery, written = invocation.label, invocation.delivery, invocation.written
    yield from _mangled(invocation)
    if delivery is None or invocation.is_rewritten or invocation.awaiting or invocation.denied:
        return
    request, pair = delivery.request, delivery.pair

    def block(reason: str, source: Origin, message: str, cause: str = "", **paths: Path | None) -> Outcome:
        evidence = {name: format_path(path) for name, path in paths.items() if path} | (
            {"cause": cause} if cause else {}
        )
        return Outcome(reason, request.origin, (source,), evidence, message, False if request.accepted else None)

    if pair and pair.result and (returned := _returned(invocation, delivery)):
        for cause, what in _alterations(invocation, delivery, returned, pair.result):
            yield block(
                "result_altered", returned.origin, f"For call {label}, {what}.", cause, result_path=pair.result.path
            )
            break
    if written is None or not delivery.is_latest or not _is_comparable(invocation, written):
        return
    if pair is None:
        message = f"A reply made {len(written.siblings):,} calls, and the next request has no trace of {label}."
        yield block("call_dropped", written.origin, message, reply_path=written.path)
    elif (
        pair.call
        and written.call.values
        and pair.call.values is not None
        and not keeps_values(written.call.values, pair.call.values)
    ):
        message = f"The next request replays call {label} with other arguments than the model wrote."
        yield block("call_altered", written.origin, message, call_path=pair.call_path, reply_path=written.path)


def _mangled(invocation: ToolInvocation) -> Iterator[Outcome]:
    """Code that the model ran may print anything."""
    if invocation.shown is None or (invocation.call and invocation.call.summary.runs_code):
        return
    origin, result = invocation.shown.largest
    if result.mangled:
        message, others = f"The result of {invocation.label} is only {result.mangled}.", invocation.results[:1]
        enforced = False if invocation.carried.accepted_chars >= result.chars else None
        evidence = {"result_path": format_path(result.path)}
        yield Outcome("result_mangled", origin, tuple(each.origin for each in others), evidence, message, enforced)


def _returned(invocation: ToolInvocation, delivery: FirstRequest) -> ResultFact | None:
    """What the tool had returned by then, if that is beyond doubt and no reduction of it was reported."""
    if len(invocation.results) != 1 or invocation.reductions or invocation.is_guessed:
        return None
    result = invocation.results[0]
    return result if result.origin.order < delivery.request.origin.order else None


def _alterations(
    invocation: ToolInvocation, delivery: FirstRequest, returned: ResultFact, got: ResultSummary
) -> Iterator[tuple[str, str]]:
    if returned.size is None or got.size is None or got.added or got.size.marker or got.has_media:
        return
    whole, part, other = returned.size.sketch, got.size.sketch, delivery.result_of
    if whole.signature == part.signature:
        return
    if other and part.letters and not may_be_part_of(whole, part) and _tells_apart(invocation, other, got.size):
        yield "swapped", f"the model got the result of call {other.label}"
    if not delivery.is_latest:
        return
    if whole.letters and not (part.letters or whole.has_empty_field):
        yield "emptied", f"the tool returned {returned.size.chars:,} characters, and the model got an empty result"
    # An error is often shortened to its last line. And only another span shows that no exporter's limit cut a span.
    is_telling = not returned.is_error and (returned.origin.node or not delivery.request.origin.node)
    if is_telling and is_silent_cut(whole, part):
        yield "cut", f"the model got {got.chars:,} of the result's {returned.size.chars:,} characters, and no notice"


def _tells_apart(invocation: ToolInvocation, other: ToolInvocation, got: TextSize) -> bool:
    if not (invocation.call and other.call) or other.is_guessed:
        return False
    is_telling = other.round is invocation.round or got.sketch.letters >= _SHORTEST_TELLING
    return is_telling and invocation.call.summary.signature != other.call.summary.signature


def _is_comparable(invocation: ToolInvocation, written: WrittenCall) -> bool:
    """A broken call has a block of its own, and some calls are not for replaying."""
    call = written.call
    is_plain = not (call.asynchronous or call.damaged or invocation.taken_by_framework)
    return is_plain and not ranked("arguments", invocation.faults)
