"""Scenarios with provider failures, retries and fallbacks, and the incident that combines them."""

from functools import partial

from toolwitness.demo.agents import ANALYST, CLAUDE, CLAUDE_DIRECT, CODER, GEMINI, GPT_CHAT, GPT_RESPONSES, SUPPORT
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.repairs import stream_piece
from toolwitness.events.times import HOUR, SECOND

_FORBIDDEN = "claude-opus-4-1"


def report_routes(chat: Chat) -> None:
    """What a gateway reports once a day. It does not know what one of its keys may use."""
    fallbacks = {GPT_RESPONSES.model: [GPT_CHAT.model], GPT_CHAT.model: [CLAUDE.model]}
    chat.report("routing.config", key="engineering", fallbacks=fallbacks, allowed_models=["gpt-*", "claude-*"])
    chat.report("routing.config", key="legal", fallbacks={GEMINI.model: ["gemini-2.5-pro"]})


def incident(chat: Chat) -> None:
    """A 403 sends the agent around its gateway; the reply is stored wrongly, and hours later the history is refused."""
    allowed = [CLAUDE.model, GPT_CHAT.model]
    chat.report("routing.config", key="support", fallbacks={CLAUDE.model: [_FORBIDDEN]}, allowed_models=allowed)
    chat.time += HOUR
    overloaded = chat.refused("Overloaded", 529)
    chat.route = CLAUDE._replace(model=_FORBIDDEN)
    denial = f"key not allowed to access model. This key can only access models={allowed}. Tried to access {_FORBIDDEN}"
    denied = chat.refused(denial, 403, retry_of=overloaded)

    chat.route = CLAUDE_DIRECT
    step = chat.task.steps[0]
    call = chat.use(step, retry_of=denied)
    chat.history[1].parts.append(stream_piece(call))
    chat.progress()

    chat.route = CLAUDE
    chat.time += 3 * HOUR
    for words in ("Hello? Is there any news on my order?", "I only get an error. Is anyone there?"):
        chat.time += 240 * SECOND
        chat.add_user_parts(words)
        chat.refused(
            "messages.1.content.1: Input tag 'input_json_delta' found using 'type' does not match any of the "
            "expected tags: 'text', 'image', 'tool_use', 'tool_result'"
        )


def _busy(chat: Chat, status: int, message: str) -> None:
    chat.use(chat.task.steps[0], retry_of=chat.refused(message, status))
    chat.finish(1)


def _stream_breaks(chat: Chat, partial_output: str | None) -> None:
    for step in chat.task.steps:
        chat.use(step)
    broken = chat.send(status=200, error="Connection reset by peer", chunks=chat.random.randint(3, 14))
    kept = chat.task.answer[:24] if partial_output == "kept" else ""
    chat.reply(kept + chat.task.answer, retry_of=broken, partial_output=partial_output)


def _refusal_sent_again(chat: Chat) -> None:
    refuse = partial(chat.refused, "Unsupported parameter: 'temperature'.", settings={"temperature": 0.2})
    refuse(retry_of=refuse())


def _retry_after_a_restart(chat: Chat) -> None:
    chat.use(chat.task.steps[0], retry_of="lost-in-restart")
    chat.finish(1)


def _provider_may_truncate(chat: Chat) -> None:
    chat.use(chat.task.steps[0], settings={"truncation": "auto"})
    chat.finish(1)


OFF_GATEWAY = Scenario(3, SUPPORT.on(CLAUDE_DIRECT), Chat.finish)
SCENARIOS = [
    Scenario(22, SUPPORT, partial(_busy, status=529, message="Overloaded")),
    Scenario(14, ANALYST, partial(_busy, status=429, message="Rate limit reached. Try again in 2s.")),
    Scenario(10, CODER, partial(_stream_breaks, partial_output="discarded")),
    Scenario(2, SUPPORT, partial(_stream_breaks, partial_output="kept")),
    Scenario(3, ANALYST, partial(_stream_breaks, partial_output=None)),
    Scenario(2, CODER, _refusal_sent_again),
    Scenario(2, ANALYST, _retry_after_a_restart),
    Scenario(5, CODER, _provider_may_truncate),
]
