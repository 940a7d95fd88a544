"""A finding's evidence, in the form that suits its check."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from toolwitness.audit.store import StoredRepair
from toolwitness.dialects.fields import mapping
from toolwitness.dialects.shape import Call, Result, format_path
from toolwitness.dialects.tools import tool_definitions
from toolwitness.events.models import (
    CheckResult,
    CitationCheck,
    DraftDecision,
    HistoryRepair,
    ModelCall,
    RoutingConfig,
    RunFailure,
    ToolCall,
    ToolReduction,
    ToolResult,
)
from toolwitness.events.values import as_text, canonical, excerpt
from toolwitness.findings.finding import Finding
from toolwitness.history.reading.arguments import arguments_value
from toolwitness.history.transcript.lines import parts_of
from toolwitness.masking.escapes import Unescaped
from toolwitness.store.reads.repairs import repair_of
from toolwitness.web.pages import passages
from toolwitness.web.pages.finding_events import FindingEvents
from toolwitness.web.pages.history_panels import changes_panel, history_panels, steps_panels
from toolwitness.web.pages.panels import Panel, TokenBar
from toolwitness.web.pages.passages import Passage, passage
from toolwitness.web.pages.transcript import APPROVAL_TITLES

_EDITS_SHOWN = 8
_NEAR_CHARS = 200
_CHECKS_OF_HISTORIES = ("pairing", "arguments", "history", "response")
_OUTCOMES = {
    "verified": "reported as verified",
    "not_found": "not found",
    "mismatch": "misquoted",
    "unreachable": "could not be looked up",
}
# These have a panel of their own, or a line in the summary.
_SHOWN_ELSEWHERE = {
    "round",
    "round_results",
    "digests",
    "cause",
    "arguments",
    "before",
    "after",
    "quote",
    "error",
    "detail",
    "changes",
    "markup",
    "named_by_error",
    "more_faulty",
}


def panels_of(case: FindingEvents) -> tuple[list[Panel], list[Panel]]:
    """Those of its check, and those of the repair that would mend its history."""
    finding = case.finding
    own = list(_PANELS[finding.check](case)) if finding.check in _PANELS else []
    mendable = finding.verdict == "blocked" and finding.check in _CHECKS_OF_HISTORIES and finding.events
    repair = repair_of(case.database, finding.conversation, finding.events[0]) if mendable else None
    mending, first = list(_repair_panels(repair)) if repair else [], 0
    for panel in own + mending:
        panel.first, first = first, first + len(panel.passages)
    return own, mending


def facts_of(finding: Finding) -> dict[str, str]:
    return {name: _fact(value) for name, value in finding.evidence.items() if name not in _SHOWN_ELSEWHERE}


def _repair_panels(repair: StoredRepair) -> Iterator[Panel]:
    """What `toolwitness repair` would change in this history."""
    for edit in repair.edits[:_EDITS_SHOWN]:
        title = f"{edit['action'].replace('_', ' ').capitalize()} at {edit['path']}"
        yield Panel(title, excerpt(edit["detail"], 500))
    if (more := len(repair.edits) - _EDITS_SHOWN) > 0:
        yield Panel(f"And {more:,} more", "The command toolwitness repair lists them all.")
    if repair.patch:
        yield Panel("The exact change", passages=[passage("JSON Patch", repair.patch)])
    for left in repair.unmended[:_EDITS_SHOWN]:
        yield Panel(f"Not mended: {left['reason']} at {left['path']}", excerpt(left["why"], 500))
    for warning in repair.warnings[:_EDITS_SHOWN]:
        yield Panel("Warning", excerpt(warning, 500))


def _fact(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return excerpt(", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value), 500)


def _tools(case: FindingEvents) -> Iterator[Panel]:
    for reading in case.readings[:1]:
        request = mapping(reading.exchange.body) if reading.exchange else {}
        for tool in tool_definitions(request):
            if format_path(tool.path) == case.evidence.get("path"):
                yield Panel("The tool, as it was offered", passages=[passage(format_path(tool.path), tool.fields)])
        if case.evidence.get("path") == "tool_choice":
            sides = [passage(key, request.get(key)) for key in ("tool_choice", "thinking")]
            yield Panel("The two settings", passages=sides)


def _pairing(case: FindingEvents) -> Iterator[Panel]:
    yield from list(history_panels(case)) or (steps_panels(case) if case.finding.reason == "missing_result" else ())
    if (result := case.event(ToolResult)) and not result.approval:
        label = "Error result" if result.is_error else "Result"
        yield Panel("What the tool answered", passages=[passage(label, result.content)])
    elif result and result.approval:
        sides = [passages.arguments(call.arguments)] if (call := case.event(ToolCall)) else []
        sides += [] if result.content is None else [passage("What the model was told", result.content)]
        yield Panel(APPROVAL_TITLES[result.approval], "the tool was not run", sides)


def _delivery(case: FindingEvents) -> Iterator[Panel]:
    """The request is the first of its events, and the other side the second."""
    reason, evidence = case.finding.reason, case.evidence
    request = case.readings[0].exchange if case.readings else None
    replies = (each.exchange.answer for each in case.readings[1:] if each.exchange)
    sent = {format_path(part.path): part for _, part in parts_of(request.history if request else None)}
    written = {format_path(part.path): part for _, part in parts_of(next(replies, None)) if isinstance(part, Call)}
    got, call = sent.get(evidence.get("result_path", "")), written.get(evidence.get("reply_path", ""))
    replayed, returned = sent.get(evidence.get("call_path", "")), case.event(ToolResult)
    if isinstance(got, Result) and returned:
        yield Panel(
            "What the tool returned, and what the model got",
            passages=passages.reduced(returned.content, got.text),
        )
    elif isinstance(got, Result):
        yield Panel("What the model got", passages=[passage("Result", got.text)])
    if call and reason != "result_altered":
        sides = [
            _calls_as_text(written.values()),
            _calls_as_text(each for each in written.values() if each is not call),
        ]
        if isinstance(replayed, Call):
            sides = [_calls_as_text([call]), _calls_as_text([replayed])]
        both = zip(passages.changed(*sides), ("The model wrote", "The next request holds"), strict=True)
        yield Panel("The reply, and its replay", passages=[side._replace(label=label) for side, label in both])
    yield from history_panels(case)


def _calls_as_text(calls: Iterable[Call]) -> str:
    return "".join(f"{call.tool} {canonical(arguments_value(call.arguments)).decode()}\n" for call in calls)


def _execution(case: FindingEvents) -> Iterator[Panel]:
    error = failure.error if (failure := case.event(RunFailure)) else case.evidence.get("error")
    if case.finding.reason == "cache_broken" and "before" in case.evidence:
        sides = passages.changed(case.evidence["before"], case.evidence["after"])
        yield Panel("Where two requests first differ", f"in {case.evidence['found_in']}", sides)
    if case.finding.reason == "run_failed":
        yield Panel("What ended the run", passages=[passage("Error", error)])
    yield from _pairing(case)


def _arguments(case: FindingEvents) -> Iterator[Panel]:
    call = case.part(Call) or case.event(ToolCall)
    sides = [passages.arguments(call.arguments) if call else passage("Arguments", case.evidence.get("arguments"))]
    if result := case.event(ToolResult):
        sides.append(passage("What the tool answered", result.content))
    yield Panel("The call", passages=sides)


def _size(case: FindingEvents) -> Iterator[Panel]:
    evidence, subject = case.evidence, case.finding.subject
    alone = {"subject": subject, "tool": case.finding.tool, "tokens": evidence.get("tokens"), "reduced": False}
    bars = [
        TokenBar(
            each["tool"] or each["subject"], each["tokens"], "reduced" * each["reduced"], each["subject"] == subject
        )
        for each in evidence.get("round") or [alone]
        if each["tokens"] is not None
    ]
    if (least := evidence.get("tokens_at_least")) and not any(bar.marked for bar in bars):
        bars.insert(0, TokenBar(case.finding.tool or subject, least, "at least", marked=True))
    if (results := evidence.get("round_results", 1)) > 1:
        oversize = any(bar.tokens > evidence["cap"] for bar in bars)
        bars.append(
            TokenBar(f"All {results:,} results", evidence["round_tokens"], "oversize ones as reduced" * oversize)
        )
    if bars:
        yield Panel("The round against the cap", "tokens", bars=bars, cap=evidence["cap"])
    yield from _contents(case)


def _reduction(case: FindingEvents) -> Iterator[Panel]:
    counts = {"Original": case.evidence.get("tokens_before"), "Reduced": case.evidence.get("tokens_after")}
    if bars := [
        TokenBar(label, tokens, marked=label == "Reduced") for label, tokens in counts.items() if tokens is not None
    ]:
        yield Panel("Before and after, against the cap", "tokens", bars=bars, cap=case.evidence["cap"])
    yield from _contents(case)


def _contents(case: FindingEvents) -> Iterator[Panel]:
    content = result.content if (result := case.event(ToolResult)) else (shown := case.part(Result)) and shown.text
    if (reduction := case.event(ToolReduction)) is None:
        yield Panel("The result", passages=[passage("Original" if result else "As the history has it", content)])
        return
    sides = passages.reduced(content, reduction.content)
    yield Panel("Original beside reduced", excerpt(f"{reduction.level} by {reduction.reducer}"), sides)
    if sides[1].whole:
        yield Panel("The end of what the model got", passages=[passages.ending("Its last words", reduction.content)])
    circumstances = {"spill", "can_read_files", "source_truncated", "stage"}
    stated = reduction.model_dump(include={"notice", *circumstances}, exclude_none=True)
    notice = stated.pop("notice", None)
    if result and result.source_truncated is not None:
        stated["source_truncated in the result"] = result.source_truncated
    told = Passage("Notice", [], "there was none") if notice is None else passage("Notice", notice)
    yield Panel("What the model was told", passages=[told, *[passage("Circumstances", stated)] * bool(stated)])


def _repair(case: FindingEvents) -> Iterator[Panel]:
    event = case.event(HistoryRepair)
    before, after = (event.before, event.after) if event else map(case.evidence.get, ("before", "after"))
    added = case.evidence.get("action") == "add_result"
    sides = [passage("The result that was added", after)] if added else passages.changed(before, after)
    if result := case.event(ToolResult):
        sides.insert(0, passage("The result that the call had", result.content))
    yield Panel("What the repair changed", passages=sides)


def _response(case: FindingEvents) -> Iterator[Panel]:
    evidence = case.evidence
    if error := evidence.get("error"):
        label = f"Status {evidence['status']}" if evidence.get("status") else "Error"
        yield Panel("The provider's own words", passages=[passage(label, error)])
    if "tokens" in evidence and "input_tokens" in evidence:
        bars = [
            TokenBar("One result", evidence["tokens"], marked=True),
            TokenBar("Input counted", evidence["input_tokens"]),
        ]
        yield Panel("Sent against counted", "tokens", bars=bars)
    if before := evidence.get("tokens_before"):
        bars = [TokenBar("The shorter request", before), TokenBar("This one", evidence["input_tokens"], marked=True)]
        yield Panel("What the provider counted", "tokens", bars=bars)
    yield from _tools(case)
    if markup := evidence.get("markup"):
        yield Panel("The call, as the reply wrote it", passages=[passage("Text", markup)])
    if changes := evidence.get("changes"):
        yield changes_panel(case, changes)
    yield from history_panels(case)


def _credentials(case: FindingEvents) -> Iterator[Panel]:
    """The lines that hold its token, since the message may be long; and then that message in its history."""
    name = case.finding.subject
    for reading in case.readings[:1]:
        text = Unescaped(reading.record.original).text.decode(errors="replace")
        if (at := text.find(name)) >= 0:
            before, after = text[max(at - _NEAR_CHARS, 0) : at], text[at : at + 2 * _NEAR_CHARS]
            near = before.rpartition('"')[2] + after.partition('"')[0]
            yield Panel("What the model was sent", "a token stands for the value", [passage("Near it", near)])
    if "path" in case.evidence:
        yield from history_panels(case)


def _recovery(case: FindingEvents) -> Iterator[Panel]:
    sides: list[Passage] = []
    for label, reading in zip(("The retry", "The call that failed"), case.readings, strict=False):
        if reading.event and (exchange := reading.exchange):
            route = reading.event.model_dump(include={"url", "gateway", "status", "partial_output"}, exclude_none=True)
            facts = {"model": exchange.model, **route, "error": exchange.answer and exchange.answer.error}
            lines = "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
            sides.insert(0, passage(label, lines, f"event {reading.row.id}"))
    if sides:
        yield Panel("The two attempts", passages=sides)


def _routing(case: FindingEvents) -> Iterator[Panel]:
    if config := case.event(RoutingConfig):
        allowed = config.allowed_models
        models = None if allowed is None else "\n".join(allowed) or "every model"
        chains = "\n".join(f"{source} → {', '.join(targets)}" for source, targets in config.fallbacks.items())
        yield Panel("The config", passages=[passage("Fallbacks", chains), passage("The key may use", models)])
    for reading in case.readings[:1]:
        if isinstance(call := reading.event, ModelCall):
            yield Panel("Where it went", passages=[passage("Address", call.url), passage("Gateway", call.gateway)])


def _citation(case: FindingEvents) -> Iterator[Panel]:
    checks = [event for event in case.events if isinstance(event, CitationCheck)]
    for check in checks + case.sound_citations(checks) if case.finding.check == "publication" else checks[:1]:
        if check.quote and check.source_text:
            sides = passages.quote_in(check.source_text, check.quote)
        else:
            sides = [passage("The draft quotes", check.quote), passage("The source says", check.source_text)]
        yield Panel("The quote and its source", f"{excerpt(check.citation)}: {_OUTCOMES[check.outcome]}", sides)
        if check.error:
            yield Panel("Why the look-up failed", passages=[passage("Error", check.error)])
    if not checks and (quote := case.evidence.get("quote")):
        yield Panel("The quote", passages=[passage("The draft quotes", quote)])


def _publication(case: FindingEvents) -> Iterator[Panel]:
    if decision := case.event(DraftDecision):
        cited = "\n".join(decision.citations) if decision.citations else None
        sides = [passage("Text", decision.content), passage("Citations", cited)]
        yield Panel("The draft", decision.decision, sides)
    yield from _citation(case)
    if more := case.evidence.get("more_faulty"):
        yield Panel(f"And {more:,} more", "Each faulty citation has a finding of its own in the conversation.")


def _custom(case: FindingEvents) -> Iterator[Panel]:
    detail = own.detail if (own := case.event(CheckResult)) else case.evidence.get("detail")
    yield Panel("What your check said", passages=[passage("Detail", detail)])


def _intake(case: FindingEvents) -> Iterator[Panel]:
    if len(case.readings) > 1 and case.finding.reason == "id_conflict":
        judged, other = sorted(case.readings, key=lambda each: each.row.digest)[:2]
        sides = zip(passages.changed(judged.text, other.text), ("Judged", "The other"), strict=True)
        yield Panel("One id, two values", passages=[side._replace(label=label) for side, label in sides])
    else:
        yield from (
            Panel("The input", passages=[passages.verbatim("As it arrived", each.text)]) for each in case.readings
        )


_PANELS: dict[str, Callable[[FindingEvents], Iterator[Panel]]] = {
    "pairing": _pairing,
    "arguments": _arguments,
    "history": history_panels,
    "tools": _tools,
    "delivery": _delivery,
    "execution": _execution,
    "size": _size,
    "reduction": _reduction,
    "repair": _repair,
    "response": _response,
    "credentials": _credentials,
    "recovery": _recovery,
    "routing": _routing,
    "citation": _citation,
    "publication": _publication,
    "custom": _custom,
    "intake": _intake,
}
