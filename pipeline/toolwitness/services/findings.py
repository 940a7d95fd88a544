"""Listing findings, and deciding whether they were right."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from hashlib import sha256

from toolwitness.errors import NotFound, UserError, Withdrawn
from toolwitness.events.times import Micros
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import REASONS
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import Decision, Review
from toolwitness.services.caller import Caller
from toolwitness.store.reads.exports import Reviewed, page_of
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import count_findings, select_findings
from toolwitness.store.reads.reviews import reviews_of, reviews_of_withdrawn
from toolwitness.store.writes.reviews import add_reviews, repeated_reviews


def without_muted(wanted: FindingFilter) -> FindingFilter:
    """Muted problems are no part of a backlog, unless one is asked for."""
    is_backlog = list(wanted.reviews) == ["unreviewed"] and list(wanted.verdicts) != ["passed"]
    return replace(wanted, muted=False) if is_backlog and not wanted.problems else wanted


def likely_typos(caller: Caller, wanted: FindingFilter) -> Iterator[str]:
    """A mistyped reason or release gives an empty list, which would read as "it never happened"."""
    known = sorted({reason for _, reason in REASONS})
    for reason in wanted.reasons:
        # A check of the user's own may have any reason.
        if reason not in known and not count_findings(caller.database, FindingFilter(reasons=[reason])):
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(reason.lower(), known, 1))
            yield f"No built-in check and no stored finding has the reason {excerpt(reason)!r}.{hint}"
    for release in wanted.releases:
        if not count_findings(caller.database, FindingFilter(releases=[release])):
            yield f"No stored finding has the release {excerpt(release)!r}."


def reviewed_page(
    caller: Caller, wanted: FindingFilter, limit: int, after: tuple[Micros, str] | None
) -> tuple[int, list[Reviewed]]:
    """How many match in all, and those after a finding's time and id."""
    return count_findings(caller.database, wanted).total(), page_of(caller.database, wanted, limit, after)


def finding_named(caller: Caller, name: str, sought: str = "finding") -> Finding:
    """By its id, or the first four or more characters of that."""
    database, prefix = caller.database, name.strip().lower()
    is_prefix = re.fullmatch("[0-9a-f]{4,32}", prefix)
    found = list(select_findings(database, FindingFilter(id_prefix=prefix), limit=5)) if is_prefix else []
    if len(found) > 1:
        raise UserError(
            f"Several findings start with {prefix}: {', '.join(each.id for each in found)}. Give more of the id."
        )
    if found:
        return found[0]
    if is_prefix and reviews_of_withdrawn(database, prefix):
        raise Withdrawn("This finding was withdrawn. `toolwitness export` still has its reviews.")
    raise NotFound(f"The store has no {sought} {excerpt(name)!r}. `toolwitness findings` lists them.")


def with_reviews(caller: Caller, finding: Finding) -> Reviewed:
    return Reviewed(finding, reviews_of(caller.database, [finding]).get(finding.id, []))


def decide(caller: Caller, findings: Sequence[Finding], decision: Decision, note: str) -> list[Review]:
    return add_reviews(caller.database, findings, reviewer=caller.name, decision=decision, note=note, now=caller.now)


def decide_as_seen(
    caller: Caller, seen: Mapping[str, str], decision: Decision, note: str, shown: Micros | None = None
) -> tuple[list[Finding], set[str]]:
    """Decide those that still have the `judgement` that was seen, and that got no review after they were `shown`.

    Returns the findings that stand, and the ids of those that have this review.
    """
    standing = list(select_findings(caller.database, FindingFilter(ids=list(seen))))
    unchanged = [each for each in standing if judgement(each.verdict, each.reason) == seen[each.id]]
    if shown is not None:
        decided = {name for name, each in reviews_of(caller.database, unchanged).items() if each[-1].time >= shown}
        unchanged = [each for each in unchanged if each.id not in decided]
    recorded = {review.finding for review in decide(caller, unchanged, decision, note)}
    # If this was asked before, a finding that has changed since may have got its review then.
    earlier = repeated_reviews(caller.database, seen.keys() - recorded, caller.name, decision, note)
    return standing, recorded | {name for name, judged in earlier.items() if judgement(*judged) == seen[name]}


def judgement(verdict: str, reason: str) -> str:
    # An agent's own check can give any reason, which may be long or hold characters that a form would change.
    is_plain = re.fullmatch(r"[\w-]{1,60}", reason, re.ASCII)
    return f"{verdict}:{reason if is_plain else sha256(reason.encode(errors='replace')).hexdigest()[:32]}"
