import random
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from tests import builders as b
from tests.cli.invoke import run, run_json, write
from tests.store.problems import store_events

MODELS = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-5", "gemini": "gemini-2.5-pro", "deepseek": "deepseek-chat"}


def answered(model, messages=(b.QUESTION,), blocks=({"type": "text", "text": "Yes."},), **usage):
    call = b.request(*messages, model=model, **b.replied(*blocks))
    call["response"]["usage"] = usage
    return call


def costs(database):
    return list(database.rows("SELECT cost, priced_by FROM model_calls ORDER BY time"))


def test_the_views_price_any_call_as_the_list_itself_does(database):
    rng, calls, due = random.Random(27), [], []
    for moment in sorted(rng.randrange(1_740_000_000, 1_790_000_000) for _ in range(60)):
        provider, model = rng.choice(list(MODELS.items()))
        fresh, read, written, output = (rng.randrange(1, most) for most in (200_000, 150_000, 9000, 4000))
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written, "output_tokens": output}
        calls.append(answered(model, input_tokens=fresh, **usage) | {"time": moment, "provider": provider})
        used = Usage(
            input_tokens=fresh + read + written,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=output,
        )
        price = calc_price(
            used, model, provider_id=provider, genai_request_timestamp=datetime.fromtimestamp(moment, UTC)
        )
        due.append((pytest.approx(float(price.total_price)), "list"))
    store_events(database, b.events_of(calls))
    assert costs(database) == due


def test_what_is_not_known_is_not_free_and_a_gateways_figure_wins(database):
    counts = {"input_tokens": 1000, "output_tokens": 10}
    calls = [answered("our-own", **counts), answered("gpt-5", input_tokens=5), answered("gpt-5", **counts, cost=0.25)]
    own_key = answered("gpt-5", **counts, cost=0.25, is_byok=True, cost_details={"upstream_inference_cost": 5})
    store_events(database, b.events_of([*calls, answered("our-own", **counts, cost=0), own_key]))
    assert costs(database) == [(None, None), (None, None), (0.25, "gateway"), (0, "gateway"), (5.25, "gateway")]


def test_what_geminis_own_tools_read_is_input(database):
    usage = {"promptTokenCount": 100, "toolUsePromptTokenCount": 900, "candidatesTokenCount": 5}
    reply = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Yes."}]}, "finishReason": "STOP"}]}
    call = {"type": "model.call", "dialect": "gemini", "status": 200, "response": reply | {"usageMetadata": usage}}
    store_events(database, b.events_of([call]))
    assert list(database.rows("SELECT input_tokens FROM model_calls")) == [(1000,)]


def test_a_problems_waste_is_priced_by_the_settings_with_cached_tokens_at_their_rate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = b.QUESTION, b.asks("a"), b.tells("a", content=b.TIMETABLE)
    call = answered("Our-Own", history, input_tokens=20_000, cache_read_input_tokens=80_000, output_tokens=10)
    steps = b.call(), b.result(content=b.TIMETABLE, tokens=60_000), call
    run("import", write(tmp_path / "events.jsonl", *b.events_of(steps)))

    def spent():
        [problem] = run_json("problems", "--sort", "cost", "--check", "size")
        return problem["tokens"], problem["cost"], problem["unpriced_tokens"]

    assert spent() == (60_000, None, 60_000)
    assert "No known price" in run("problems").stdout
    (tmp_path / "toolwitness.toml").write_text("prices.our-own = { input = 10, cached = 1, output = 50 }")
    run("init")
    assert spent() == (60_000, pytest.approx(0.6 * (0.2 + 0.08)), 0)
    assert "$0.17 for 60,000 tokens" in run("problems").stdout
    (tmp_path / "toolwitness.toml").write_text("prices = {}")
    run("init")
    assert spent() == (60_000, None, 60_000)
