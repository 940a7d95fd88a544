"""`toolwitness replay`."""

from collections import Counter
from typing import Any

import click

from toolwitness.audit.replay import Difference, Replay
from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.values import counted, excerpt
from toolwitness.findings.finding import Finding
from toolwitness.output.findings import SHORT_ID, block_line
from toolwitness.store import open_store
from toolwitness.store.maintenance.conversations import conversation_batches, convert_earlier_formats
from toolwitness.terminal import say, styled, warn, write_json_lines

EXAMPLES = 3


@click.command("replay")
@options.store
@options.policy(stored=True)
@options.conversations
@click.option("--apply", is_flag=True, help="Write the changes.")
@options.as_json("Print the changes, one JSON object a line.")
def command(conversations: tuple[str, ...], apply: bool, as_json: bool, **flags: Any) -> None:
    """Judge the stored originals again, and show what would change.

    Each conversation keeps its stored policy, except for the settings that are given now, by flag, variable or file.
    Nothing is written without --apply. Reviews are kept.
    """
    settings, summary = options.one_project(**flags), Summary()
    with open_store(settings.store) as store:
        replay, unseen = Replay(store.audit, settings.policy_changes), set(conversations)
        for batch in conversation_batches(store.database, conversations):
            differences = replay.run(batch, apply=apply)
            unseen.difference_update(batch)
            summary.add(len(batch), differences)
            for block in filter(None, (each.removed_block for each in differences if apply)):
                line = f"Removed the block {block_line(block)}"
                warn(line) if as_json else say(styled(line))
            if as_json:
                write_json_lines(_to_json(each) for each in differences if each.matters or each.dimensions)
        if apply:
            convert_earlier_formats(store.database, conversations)
    if not as_json and (summary.conversations or not unseen):
        summary.print(applied=apply)
    if unseen:
        raise UserError(f"The store has no conversation {excerpt(min(unseen))!r}.")


class Summary:
    def __init__(self) -> None:
        self.conversations = self._reworded = self._removed = 0
        self._changes: Counter[str] = Counter()
        self._examples: dict[str, list[Finding]] = {}

    def add(self, conversations: int, differences: list[Difference]) -> None:
        self.conversations += conversations
        for difference in differences:
            self._removed += bool(difference.removed_block)
            finding = difference.derived or difference.stored
            if finding is None or not (difference.matters or difference.dimensions):
                self._reworded += 1
                continue
            before, after = _state(difference.stored), _state(difference.derived)
            change = f"{finding.check}: {before} → {after if after != before else 'other enforced, resolved or cause'}"
            if not difference.matters:
                change = f"same verdict, new {', '.join(difference.dimensions)}"
            self._changes[change] += 1
            if self._changes[change] <= EXAMPLES:
                self._examples.setdefault(change, []).append(finding)

    def print(self, *, applied: bool) -> None:
        for change, count in self._changes.most_common():
            say(f"{count:7,}", styled(change, bold=True))
            for each in self._examples[change]:
                where = f"{each.id[:SHORT_ID]}  {excerpt(each.subject, 60)} in {excerpt(each.conversation, 60)}"
                say(" " * 7, styled(where, dim=True))
        total, verb = self._changes.total(), "changed" if applied else "would change"
        line = f"{counted(total, 'finding')} {verb}" if total or self._reworded else "no difference"
        line += f", and {self._reworded:,} more only in wording or figures" if self._reworded else ""
        say(f"Replayed {counted(self.conversations, 'conversation')}: {line}.")
        if self._removed:
            verb = "removed" if applied else "would remove"
            say(styled(f"That {verb} {counted(self._removed, 'block')}.", bold=True))
        if (total or self._reworded) and not applied:
            say("Nothing was written. Add --apply to write it.")


def _state(finding: Finding | None) -> str:
    return f"{finding.verdict} {finding.reason}" if finding else "none"


def _to_json(difference: Difference) -> dict[str, Any]:
    return {name: finding and finding.to_json() for name, finding in difference._asdict().items()}
