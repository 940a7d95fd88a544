"""Messages for a webhook that takes Slack's JSON."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from toolwitness.alerts.delivery import (
    FLOOD,
    IN_FULL,
    Notification,
    StateChange,
    folded,
    link,
    pending_changes,
    shown_labels,
)
from toolwitness.alerts.problems import PROBLEM_NEW
from toolwitness.events.times import SECOND, Micros
from toolwitness.events.values import excerpt
from toolwitness.store.writes.alerts import Episode

# An incident raises its alerts over several minutes. After a few messages about an environment, further ones wait.
_PROMPT_MESSAGES = 2
_INCIDENT: Micros = 30 * 60 * SECOND
_GATHER_FOR: Micros = 5 * 60 * SECOND

# Slack has escapes only for &, < and >. Other Slack and Markdown markup is replaced by similar-looking characters.
_LOOK_ALIKES = str.maketrans("*`~@#[]|\\", "∗ˋ∼＠＃［］｜＼")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")  # inside a word, an underscore is plain
# A zero-width space here breaks a link or an emoji code.
_AUTOLINK_POINT = re.compile(r"(?<=:)(?=\S)|(?<=\.)(?=[^\W\d_]{2})")


class Webhook:
    name = "webhook"

    def __init__(self, url: str, site: str) -> None:
        self.url = url
        self._site = site

    def messages(self, episodes: Sequence[Episode], now: Micros) -> Iterator[Notification]:
        changes: list[StateChange] = []
        needless: list[StateChange] = []
        for change in sorted(pending_changes(episodes, self.name), key=lambda change: _place(change.episode)):
            # That a problem is no longer new does not mean that it is gone.
            is_needless = (change.episode.rule, change.state) == (PROBLEM_NEW.name, "resolved")
            (needless if is_needless else changes).append(change)
        groups = []
        for place, grouped in groupby(changes, lambda change: _place(change.episode)):
            pending = list(grouped)
            if not self._gathers(pending, [each for each in episodes if _place(each) == place], now):
                groups += [list(run) for _, run in groupby(pending, lambda change: change.state)]
        is_flood = sum(map(len, groups)) > FLOOD
        for group in [[change for each in groups for change in each]] if is_flood else groups:
            parts = [self._in_full(change) for change in group[: IN_FULL if is_flood else FLOOD]]
            parts += [self._counted(group[IN_FULL:])] * is_flood
            yield Notification({"text": "\n\n".join(parts), "unfurl_links": False, "unfurl_media": False}, group)
        waiting = {change.episode.id for change in changes} - {change.episode.id for each in groups for change in each}
        if needless := [change for change in needless if change.episode.id not in waiting]:
            yield Notification(None, needless)

    def _gathers(self, pending: Sequence[StateChange], neighbours: Sequence[Episode], now: Micros) -> bool:
        """Whether one environment's changes should wait for more, which are likely to follow."""
        if "environment" not in pending[0].episode.labels or now - pending[0].time >= _GATHER_FOR:
            return False
        recent = [each for each in neighbours if each.firing and each.told.get(self.name) == "firing"]
        if all(change.state == "resolved" for change in pending):
            return any(each.rule != PROBLEM_NEW.name for each in recent)
        return len({each.fired_at for each in recent if now - each.fired_at < _INCIDENT}) >= _PROMPT_MESSAGES

    def _in_full(self, change: StateChange) -> str:
        episode = change.episode
        labels = ", ".join(f"{name} {literal(value, 100)}" for name, value in shown_labels(episode).items())
        summary = literal(episode.summary, 1000)
        lines = [f"*{change.state.capitalize()}: {episode.title}*" + (f" ({labels})" if labels else "")]
        lines += [summary, literal(episode.action, 600)] if change.state == "firing" else [f"It was: {summary}"]
        return "\n".join([*lines, _anchor(link(self._site, episode), "Open in toolwitness")])

    def _counted(self, changes: Sequence[StateChange]) -> str:
        lines = [
            f"{count:,} more {state}: {title}" + f" ({literal(agents, 200)})" * bool(agents)
            for state in ("firing", "resolved")
            for title, count, agents in folded([change.episode for change in changes if change.state == state])
        ]
        return "\n".join([*lines, _anchor(f"{self._site}/", "See what is firing")])


def _place(episode: Episode) -> tuple[bool, str]:
    """Its environment. An alert about toolwitness itself has no such label, and stands apart."""
    return "environment" in episode.labels, episode.labels.get("environment", "")


def literal(text: str, limit: int) -> str:
    """Return the text as one line that cannot mention anyone, link or apply formatting."""
    line = "".join(character if character.isprintable() else " " for character in excerpt(text, limit))
    line = _AUTOLINK_POINT.sub("\u200b", _EMPHASIS.sub("＿", line.translate(_LOOK_ALIKES)))
    return html.escape(line, quote=False)


def _anchor(url: str, label: str) -> str:
    return f"<{html.escape(url, quote=False)}|{label}>"
