"""Messages for a webhook that takes Slack's JSON."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from toolwitness.alerts.delivery import Notification, StateChange, link, pending_changes
from toolwitness.events.times import Micros
from toolwitness.events.values import excerpt
from toolwitness.store.alerts import Episode

MOST_IN_FULL = 5  # more than this at once go into one message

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
        changes = pending_changes(episodes, self.name)
        for group in [changes] if len(changes) > MOST_IN_FULL else [[change] for change in changes]:
            parts = [self._in_full(change) for change in group[:MOST_IN_FULL]]
            if rest := group[MOST_IN_FULL:]:
                parts.append(self._counted(rest))
            yield Notification({"text": "\n\n".join(parts), "unfurl_links": False, "unfurl_media": False}, group)

    def _in_full(self, change: StateChange) -> str:
        episode = change.episode
        labels = ", ".join(f"{name} {literal(value or '(none)', 100)}" for name, value in episode.labels.items())
        summary = literal(episode.summary, 600)
        lines = [f"*{change.state.capitalize()}: {episode.title}*" + (f" ({labels})" if labels else "")]
        lines += [summary, literal(episode.action, 600)] if change.state == "firing" else [f"It was: {summary}"]
        return "\n".join([*lines, _anchor(link(self._site, episode), "Open in toolwitness")])

    def _counted(self, changes: Sequence[StateChange]) -> str:
        counts = Counter((change.state, change.episode.title) for change in changes)
        lines = [f"{count:,} more {state}: {title}" for (state, title), count in counts.items()]
        return "\n".join([*lines, _anchor(f"{self._site}/", "See what is firing")])


def literal(text: str, limit: int) -> str:
    """Return the text as one line that cannot mention anyone, link or apply formatting."""
    line = "".join(character if character.isprintable() else " " for character in excerpt(text, limit))
    line = _AUTOLINK_POINT.sub("\u200b", _EMPHASIS.sub("＿", line.translate(_LOOK_ALIKES)))
    return html.escape(line, quote=False)


def _anchor(url: str, label: str) -> str:
    return f"<{html.escape(url, quote=False)}|{label}>"
