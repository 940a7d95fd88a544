"""Finds an agent's log in a stream, and files each of its lines by those before it."""

from contextlib import suppress
from hashlib import sha256
from pathlib import PurePath
from typing import Any, NamedTuple

from toolwitness.events.record import Record
from toolwitness.events.times import LATEST, Micros, to_micros
from toolwitness.readers.logs import claude_code, codex
from toolwitness.readers.logs.filing import SILENT, Filing, name_of
from toolwitness.readers.logs.lines import read_line
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.readers.records import read_record
from toolwitness.readers.validation import as_time, event_type

_MOST_BYTES_HELD = 2**22
_MOST_LINES_IN_DOUBT = 32


class _LogLine(NamedTuple):
    original: bytes
    value: Any
    filing: Filing
    source: str


class LogReader:
    """One stream's. After a log's first line, all that follows belongs to a log, except for events."""

    def __init__(self, name: str) -> None:
        self._stem = name_of(PurePath(name).name.partition(".")[0])  # Claude Code names a file after its session
        self._in_doubt: list[
            tuple[bytes, str]
        ] = []  # first lines of a new kind, until a later one shows whose they are
        self._session, self._rollout = claude_code.Session(), codex.Rollout()
        self._log: claude_code.Session | codex.Rollout | None = None
        self._head: list[_LogLine] = []  # until a line gives the session and the time
        self._held = 0
        self._damaged: Record | None = None  # until it is known whether it is the last line
        self._time: Micros | None = None
        self._judged_until: dict[tuple[str, str], Micros] = {}  # by conversation and thread
        self._judged: set[tuple[str | None, int]] = set()

    @property
    def has_begun(self) -> bool:
        return self._log is not None

    def read(self, original: bytes, source: str, now: Micros) -> list[Record] | None:
        """The records that this line completes, or None if it is no line of a log."""
        if self._log is None and not _may_start_log(original):
            return None
        value = parse(original)
        if isinstance(value, dict):
            if event_type(value.get("type")):
                return None
            session = claude_code.session_of(value)
            if claude_code.is_line(value) or (session and session == self._stem):
                self._log = self._session
            elif codex.is_line(value):
                self._log = self._rollout
            elif session and not self._log and self._is_in_doubt(original, source):
                self._in_doubt.append((original, source))
                return []
        if self._log is None:
            return None
        earlier, self._in_doubt = self._in_doubt, []
        records = [record for line, place in earlier for record in self.read(line, place, now) or ()]
        records += [self._damaged] if self._damaged else []
        self._damaged = None
        if not isinstance(value, dict):
            self._log.lose_line()
            record = read_record(original, source, self._time or now)
            record.conversation = self._conversation()
            if type(value) is Unparsed and not value.past_limit and original.lstrip().startswith(b"{"):
                self._damaged = record
                return records
            return [*records, record]
        filing = self._log.file(value)
        with suppress(ValueError):
            self._time = to_micros(as_time(value.get("timestamp")))
        key = self._log.conversation, hash(original)
        if filing.form != SILENT:
            self._judged.add(key)
        elif key in self._judged:  # an exact repeat, which would be kept again under another id
            return records
        self._head.append(_LogLine(original, value, filing, source))
        self._held += len(original)
        is_placed = self._log.conversation and (self._time is not None or filing.form != SILENT)
        return records + self._release(now) if is_placed or self._held > _MOST_BYTES_HELD else records

    def lose_line(self) -> None:
        if self._log:
            self._log.lose_line()

    def finish(self, now: Micros) -> list[Record]:
        """A last line that is not whole is still being written. It is kept, and judged once it has been finished."""
        if last := self._damaged:
            filing = Filing(SILENT, f"unfinished-{sha256(last.original).hexdigest()[:16]}")
            self._head.append(_LogLine(last.original, None, filing, last.source))
        return [*(read_record(line, source, now) for line, source in self._in_doubt), *self._release(now)]

    def _is_in_doubt(self, original: bytes, source: str) -> bool:
        is_at_start = source.endswith(f":{len(self._in_doubt) + 1}") and len(self._in_doubt) < _MOST_LINES_IN_DOUBT
        return is_at_start and read_record(original, source, 0).error is not None

    def _conversation(self) -> str:
        return (self._log and self._log.conversation) or self._stem or "log"

    def _release(self, now: Micros) -> list[Record]:
        lines, self._head, self._held = self._head, [], 0
        conversation, records = self._conversation(), []
        for original, value, filing, source in lines:
            time = now if self._time is None else self._time
            if filing.form != SILENT:
                # Events are judged in the order of their times, which must be that of the lines.
                thread = conversation, filing.thread
                time = min(max(time, self._judged_until.get(thread, 0) + 1), LATEST - 1)
                self._judged_until[thread] = time
            records.append(read_line(original, value, filing, conversation, time, source))
        return records


def _may_start_log(original: bytes) -> bool:
    """Spares other input a second parsing."""
    return b'Id"' in original or b'"leafUuid"' in original or b'"payload"' in original
