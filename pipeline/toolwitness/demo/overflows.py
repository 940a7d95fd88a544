"""Scenarios with results that are too large, and with the reducers that cut them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from toolwitness.demo.agents import ANALYST, CODER, SUPPORT, ToolStep
from toolwitness.demo.chat import Chat, Scenario, tokens_in
from toolwitness.demo.wire import DemoCall, DemoResult, DemoTurn, Json, as_text
from toolwitness.findings.policy import Policy

CAP = Policy().cap
_ROUND = "round_total_overflow"
_PREVIEW_ROWS = 5


class Listing(NamedTuple):
    """A tool that can return more rows than fit."""

    question: str
    tool: str
    parameter: str
    queries: tuple[str, ...]
    row: Callable[[int], Json]
    answer: str
    reducer: str | None = None  # the tool's own reducer, if it has one


_SUBJECTS = ("Parcel is late", "Wrong size delivered", "Refund not received", "Item arrived damaged")
_ORDERS = Listing(
    "List this year's orders. Which ones stand out?",
    "run_sql",
    "sql",
    tuple(f"SELECT * FROM orders WHERE day >= current_date - {days}" for days in (365, 180, 90)),
    lambda n: {"order": f"A-{1000 + n}", "region": ("north", "south")[n % 3 % 2], "amount": n * 37 % 900 + 20},
    "There are too many orders to read one by one. Shall I rank them by amount?",
    "sql-rows",
)
_LOGS = Listing(
    "Checkout was slow this morning. What do the logs say?",
    "search_logs",
    "query",
    ("service:checkout", "service:tax", "level:warn"),
    lambda n: {"pod": f"checkout-{n % 7}", "ms": 900 + n * 53 % 4100, "message": "waiting for the tax service"},
    "The lines that I read all wait for the tax service. I can narrow the search to one pod.",
)
_TICKETS = Listing(
    "I wrote to you about a late parcel before. Can you find my ticket?",
    "search_tickets",
    "query",
    ("parcel",),
    lambda n: {"ticket": f"T-{20_000 + n}", "subject": _SUBJECTS[n % 4], "status": "closed" if n % 5 else "open"},
    "Many tickets match. Could you give me your order number?",
)


@cache
def _rows(listing: Listing, count: int) -> str:
    return as_text({"rows": [listing.row(n) for n in range(count)]})


def _fetch(chat: Chat, listing: Listing, *thousands: int) -> list[tuple[DemoCall, str]]:
    """Make one round of calls, and return each with its result. `thousands` are the sizes in thousands of tokens."""
    chat.history = [DemoTurn("user", [listing.question])]
    per_hundred = tokens_in(_rows(listing, 100))
    texts = [_rows(listing, size * 100_000 // per_hundred) for size in thousands]
    steps = [ToolStep(listing.tool, {listing.parameter: query}, None) for query in listing.queries[: len(texts)]]
    return list(zip(chat.ask_for(*steps), texts, strict=True))


def _reduce(chat: Chat, listing: Listing, call: DemoCall, original: str, **changes: Any) -> None:
    """Report a reduction that is correct, apart from the fields that `changes` overrides."""
    preview = as_text({"rows": [listing.row(n) for n in range(_PREVIEW_ROWS)], "more_rows": True})
    content, reason = changes.get("content", preview), changes.get("reason", "single_result_overflow")
    stated = {"cap": CAP, "level": "preview", "reason": reason}
    guidance, action = ("Make fewer calls at once.", "fewer_calls") if reason == _ROUND else ("Add a filter.", None)
    notice = {"tokens": tokens_in(original), "guidance": f"Only the first rows are shown. {guidance}", **stated}
    reduction = stated | {
        "reducer": listing.reducer or "json-shape",
        "generic": listing.reducer is None,
        "tokens_before": tokens_in(original),
        "tokens_after": tokens_in(content),
        "content": content,
        "notice": notice | {"next_action": changes.pop("next_action", action or "narrow_query")},
    }
    chat.report("tool.reduction", call_id=call.id, **(reduction | changes))
    chat.add_user_parts(DemoResult(call, content))


def _one(chat: Chat, listing: Listing, size: int = 0, result: Json | None = None, **changes: Any) -> None:
    ((call, text),) = _fetch(chat, listing, size or chat.random.randint(52, 72))
    chat.returned(call, text, **(result or {}))
    _reduce(chat, listing, call, text, **changes)
    chat.reply(listing.answer)


def _round(chat: Chat, listing: Listing, reduced_index: int = 0) -> None:
    fetched = _fetch(chat, listing, chat.random.randint(34, 42), chat.random.randint(11, 14), 7)
    for number, (call, text) in enumerate(fetched):
        if number == reduced_index:
            chat.returned(call, text)
            _reduce(chat, listing, call, text, reason=_ROUND)
        else:
            chat.answer(call, text)
    chat.reply(listing.answer)


def _cut_as_text(chat: Chat, keep: Callable[[str], str]) -> None:
    ((call, text),) = _fetch(chat, _LOGS, 64)
    chat.returned(call, text)
    _reduce(chat, _LOGS, call, text, content=keep(text), reducer="head")
    chat.reply(_LOGS.answer)


def _large_but_whole(chat: Chat, **fields: Any) -> None:
    ((call, text),) = _fetch(chat, _ORDERS, chat.random.randint(24, 44))
    chat.answer(call, text, **fields)
    chat.reply("Nothing stands out: every order is between €20 and €920.")


def _never_reduced(chat: Chat, *, provider_cuts: bool) -> None:
    ((call, text),) = _fetch(chat, _LOGS, 150 if provider_cuts else 290)
    chat.answer(call, text)
    if provider_cuts:
        chat.reply(_LOGS.answer, read=32_768)
    else:
        chat.refused("Your input exceeds the context window of this model.")


def _cut_by_the_framework(chat: Chat) -> None:
    *edits, tests = chat.task.steps
    for step in edits:
        chat.use(step)
    cut = f"... [{chat.random.randint(2000, 9000)} lines truncated] ..."
    chat.use(tests._replace(result=f"DEBUG connecting to the test database\n{cut}\n{tests.result}"))
    chat.reply(chat.task.answer)


_NO_COUNT: Json = {"tokens": None, "count_error": "The token counter did not answer."}

SPIKE = Scenario(30, SUPPORT, partial(_one, listing=_TICKETS))
SCENARIOS = [
    Scenario(36, ANALYST, partial(_one, listing=_ORDERS)),
    Scenario(16, CODER, partial(_one, listing=_LOGS)),
    SPIKE._replace(times=5),
    Scenario(14, ANALYST, partial(_round, listing=_ORDERS)),
    Scenario(4, CODER, partial(_round, listing=_LOGS)),
    Scenario(12, ANALYST, _large_but_whole),
    Scenario(6, ANALYST, partial(_large_but_whole, **_NO_COUNT)),
    Scenario(7, CODER, _cut_by_the_framework),
    Scenario(2, CODER, partial(_never_reduced, provider_cuts=False)),
    Scenario(1, CODER, partial(_never_reduced, provider_cuts=True)),
    Scenario(1, CODER, partial(_cut_as_text, keep=lambda text: f"{text}\n(shortened)")),
    Scenario(1, CODER, partial(_cut_as_text, keep=lambda text: text[:140_000])),
    Scenario(3, CODER, partial(_cut_as_text, keep=lambda text: text[:600])),
    Scenario(2, ANALYST, partial(_round, listing=_ORDERS, reduced_index=1)),
    Scenario(1, ANALYST, partial(_one, listing=_ORDERS, size=26, result=_NO_COUNT, tokens_before=None)),
    Scenario(2, ANALYST, partial(_one, listing=_ORDERS, size=12)),
    Scenario(1, ANALYST, partial(_one, listing=_ORDERS, reason=_ROUND)),
    Scenario(4, CODER, partial(_one, listing=_LOGS, notice=None)),
    Scenario(1, ANALYST, partial(_one, listing=_ORDERS, result={"source_truncated": False}, source_truncated=True)),
    Scenario(2, SUPPORT, partial(_one, listing=_TICKETS, next_action="read_file", can_read_files=False)),
    Scenario(2, CODER, partial(_one, listing=_LOGS, stage="before_send")),
    Scenario(2, SUPPORT, partial(_one, listing=_TICKETS, result={"content": None})),
]
