"""Keeps the price of each model that is called in the store, so that the views can work out costs.

Prices are no part of a finding. A newer list or a changed setting prices all calls anew, each by the rate of its date.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, date, datetime
from datetime import time as time_of_day
from functools import cache
from importlib.metadata import version
from typing import Any

import orjson

from toolwitness.settings.model import Price
from toolwitness.store.engine.database import Database, Insert

Model = tuple[str, str]  # with its provider first

OWN = "*"
MOST_MODELS = 5000  # that one process looks up; an agent may give any name
_RATE = ("since", "starts", "ends", "above", "input", "cached", "written", "written_for_an_hour", "output")
_COLUMNS = ("provider", "model", "source", "rates", "revision")


def listed_prices(database: Database, models: Collection[Model]) -> list[Insert]:
    """For those that the store lacks, or has from another version of the list."""
    query = "SELECT provider, model FROM stored_prices FINAL WHERE source = %(source)s"
    missing = set(models) - set(database.rows(query, {"source": _source()})) if models else ()
    return _insert([(*model, _source(), rates) for model in missing if (rates := list(_rates(*model)))])


def price_stored_calls(database: Database) -> None:
    query = f"""
        SELECT DISTINCT toString(provider), toString(model) FROM stored_findings
        WHERE `check` = 'response' AND model != '' LIMIT {MOST_MODELS}"""
    for insert in listed_prices(database, list(database.rows(query))):
        database.insert(*insert)


def set_own_prices(database: Database, prices: Mapping[str, Price] | None) -> None:
    """They replace those that were set before. None leaves the store as it is."""
    if prices is None:
        return
    rates: dict[str, Any] = {
        name: [] for (name,) in database.rows(f"SELECT model FROM prices WHERE provider = '{OWN}'")
    }
    for name, price in prices.items():
        cached, written = (price.input if each is None else each for each in (price.cached, price.written))
        rates[name.lower()] = [(0, 0, 0, 0, price.input, cached, written, written, price.output)]
    for insert in _insert([(OWN, name, "settings", each) for name, each in rates.items()]):
        database.insert(*insert)


def _insert(rows: list[tuple[Any, ...]]) -> list[Insert]:
    named = [(*row, [dict(zip(_RATE, rate, strict=True)) for rate in rates]) for *row, rates in rows]
    data = b"".join(orjson.dumps((*row, time.time_ns() // 1000)) + b"\n" for row in named)
    return [Insert("stored_prices", _COLUMNS, data, "JSONCompactEachRow")] if rows else []


@cache
def _source() -> str:
    return f"genai-prices {version('genai-prices')}"


def _rates(provider: str, model: str) -> Iterator[tuple[float, ...]]:
    listed = _look_up(provider, model)
    for each in listed if isinstance(listed, list) else [listed] if listed else []:
        price: Any = getattr(each, "prices", each)
        when = getattr(each, "constraint", None)
        if price.input_mtok is None:  # it is not sold by the token
            continue
        written = price.cache_write_5m_mtok or price.cache_write_mtok or price.input_mtok
        cached = price.input_mtok if price.cache_read_mtok is None else price.cache_read_mtok
        kinds = price.input_mtok, cached, written, price.cache_write_1h_mtok or written, price.output_mtok or 0
        since = datetime.combine(getattr(when, "start_date", date(1970, 1, 1)), time_of_day(), UTC)
        hours = [_second(getattr(when, name, time_of_day())) for name in ("start_time", "end_time")]
        for above in sorted({0, *(tier.start for kind in kinds for tier in getattr(kind, "tiers", ()))}):
            yield int(since.timestamp()), *hours, above, *(_in_tier(kind, above) for kind in kinds)


def _look_up(provider: str, model: str) -> Any:
    """A finding's provider is whose rules apply, and need not be who sells the model."""
    from genai_prices import Usage, calc_price  # which takes half a second

    seller, _, name = model.partition("/")
    for provider_id, reference in dict.fromkeys([(provider or None, model), (None, model), (seller, name)]):
        try:
            return calc_price(Usage(), reference, provider_id=provider_id).model.prices
        except (LookupError, ValueError):
            continue
    return None


def _in_tier(price: Any, above: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= above]
    return float(reached[-1] if reached else getattr(price, "base", price))


def _second(moment: time_of_day) -> int:
    return int(datetime.combine(date(1970, 1, 1), moment, moment.tzinfo or UTC).timestamp()) % 86400
