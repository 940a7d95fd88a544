"""`toolwitness show`."""

from collections import defaultdict
from collections.abc import Sequence

import click

from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.values import as_text, counted
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import Review, outcome_of
from toolwitness.findings.story import Links, Story
from toolwitness.output.findings import (
    SHORT_ID,
    clock,
    headline,
    print_fields,
    print_finding,
    print_list,
    print_summary,
)
from toolwitness.services.findings import finding_named
from toolwitness.services.masking import Spellings
from toolwitness.services.steps import Step, steps_of
from toolwitness.services.stores import calling
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.causes import story_of, with_routing
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import Tally, has_conversation, select_findings, select_records, when_judged
from toolwitness.store.reads.reviews import reviews_of
from toolwitness.store.reads.timeline import StoredTimeline
from toolwitness.terminal import say, styled, write_bytes, write_json_lines

_INDENT = " " * len(clock(0))


@click.command("show")
@click.argument("name", metavar="FINDING|CONVERSATION")
@options.store
@options.as_json("Print one JSON object: conversation, findings and events.")
@click.option("--original", metavar="EVENT", help="Write the kept original of this event, named by its id or digest.")
def command(name: str, store: str | None, as_json: bool, original: str | None) -> None:
    """Explain one finding, or show a conversation's timeline.

    A finding comes with its causes, evidence and reviews. Name it by its id, or by the first four or more characters
    of that.
    """
    if as_json and original is not None:
        raise click.UsageError("--json and --original cannot be combined.")
    settings = options.settings(store=store)
    with calling(settings.store) as caller:
        database = caller.database
        name, *tokens = Spellings(settings, database).of([name])[name]
        name = next((each for each in reversed(tokens) if has_conversation(database, each)), name)
        finding = None if has_conversation(database, name) else finding_named(caller, name, "conversation or finding")
        conversation = finding.conversation if finding else name
        if original is not None:
            _write_original(database, conversation, original)
            return
        if finding and not as_json:
            print_evidence(database, finding)
            return
        steps = steps_of(StoredTimeline(database, conversation).in_order(finding.events if finding else None))
        findings = [finding] if finding else list(select_findings(database, FindingFilter(conversations=[name])))[::-1]
        if as_json:
            listed = {
                "findings": [each.to_json() for each in findings],
                "events": [s.to_json() for s in steps],
            }
            write_json_lines([{"conversation": conversation} | listed])
        else:
            _print_timeline(database, conversation, steps, findings)


def _write_original(database: Database, conversation: str, event: str) -> None:
    # Of two events with one id, the one with the lower digest is the one that was judged.
    record = min(select_records(database, conversation, [event]), key=lambda each: each.digest, default=None)
    if record is None:
        raise UserError(
            f"The conversation {conversation!r} has no event {event!r}. Without --original they are listed."
        )
    write_bytes([record.original])


def print_evidence(database: Database, finding: Finding) -> None:
    steps = steps_of(StoredTimeline(database, finding.conversation).in_order(finding.events))
    print_finding(finding, [step.source for step in steps])
    judged = when_judged(database, finding)
    print_fields(
        [
            ("Id", finding.id),
            ("Problem", finding.problem),
            ("Time", clock(finding.time)),
            ("Agent", finding.agent),
            ("Provider", finding.provider),
            ("Model", finding.model),
            ("Judged", judged and f"{clock(judged.at)} under policy {judged.policy}"),
        ]
    )
    _print_story(story_of(database, finding))
    if finding.evidence:
        say()
        say(styled("Evidence", bold=True))
        print_fields((key, as_text(value)) for key, value in finding.evidence.items())
    say()
    say(styled("Events", bold=True))
    for step in steps:
        _print_step(step)
    _print_reviews(reviews_of(database, [finding]).get(finding.id, []))


def _print_reviews(reviews: Sequence[Review]) -> None:
    if not reviews:
        return
    outcome = outcome_of(reviews)
    summary = {None: "all stale, so it waits for another", "disputed": "disputed, the reviewers disagree"}
    say()
    say(styled(f"Reviews: {summary.get(outcome, outcome)}", bold=True))
    latest = {review.reviewer: review for review in reviews if not review.stale}
    for review in reviews:
        if review.stale:
            mark = f"[stale: it was {review.seen['verdict']} for {review.seen['reason']}]"
        else:
            mark = "" if latest[review.reviewer] is review else "[changed since]"
        say(clock(review.time), styled(review.reviewer), styled(review.decision, bold=True), styled(mark))
        for line in review.note.splitlines():
            say(_INDENT, styled(f"| {line}"))


def _print_story(story: Story) -> None:
    led_here = [*([story.routing] if story.routing else []), *story.causes[::-1]]
    parts = [("What led to this", story.origin(), led_here), ("What it led to", story.sequel(), story.effects)]
    for title, sentences, findings in parts:
        if sentences:
            say()
            say(styled(title, bold=True))
            print_fields([("In short", sentences)])
            say()
            print_list(findings)


def _print_timeline(database: Database, conversation: str, steps: Sequence[Step], findings: Sequence[Finding]) -> None:
    position = {step.id: number for number, step in enumerate(steps)}
    # Each finding stands under the last event that it rests on, by when the reader has seen all of them.
    marks: defaultdict[int, list[Finding]] = defaultdict(list)
    for finding in findings:
        last = max((position[event] for event in finding.events if event in position), default=len(steps) - 1)
        marks[last].append(finding)
    links = Links(findings)
    say(styled(f"Conversation {conversation}: {counted(len(steps), 'event')}", bold=True))
    say()
    for number, step in enumerate(steps):
        _print_step(step)
        for line in step.messages:
            say(_INDENT, styled(f"| {line}", dim=True))
        for finding in marks[number]:
            if finding.verdict != "passed":
                say(_INDENT, "!", headline(finding), styled(finding.id[:SHORT_ID], dim=True))
                say(_INDENT, " ", styled(finding.message))
                if origin := with_routing(database, links.story(finding)).origin():
                    say(_INDENT, " ", styled(origin))
    say()
    print_summary(Tally((finding.verdict, finding.check, finding.reason) for finding in findings))


def _print_step(step: Step) -> None:
    say(clock(step.time), styled(step.id), styled(step.type, bold=True), styled(step.summary))
