"""What the mock provider refuses, in the providers' words."""

CHAT_PARTS = {"text", "image_url", "input_audio", "refusal", "audio", "file"}
RESPONSES_PARTS = {"input_text", "input_image", "input_file", "output_text", "refusal", "summary_text"}
ANTHROPIC_BLOCKS = {"text", "image", "document", "search_result", "thinking", "redacted_thinking"}
ANTHROPIC_BLOCKS |= {"tool_use", "tool_result", "server_tool_use", "web_search_tool_result"}
UNANSWERED = "`tool_use` ids were found without `tool_result` blocks immediately after"


def refusal(dialect, prompt, tokens, limit):
    rules, too_long = _RULES[dialect]
    if limit is not None and tokens > limit:
        return too_long.format(tokens=tokens, limit=limit)
    return None if isinstance(prompt, str) else next(rules(prompt), None)


def _blocks(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _unknown_parts(messages, known):
    for message in messages:
        for part in [] if isinstance(message.get("content"), str) else _blocks(message):
            if part.get("type") not in known:
                yield f"Invalid value: '{part.get('type')}'. Supported values are: {sorted(known)}."


def _chat(messages):
    yield from _unknown_parts(messages, CHAT_PARTS)
    asked, waiting = [], []
    for message in [*messages, {"role": "end"}]:
        if message["role"] != "tool":
            if waiting:
                yield (
                    "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                    f"'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(waiting)}"
                )
            asked = [call["id"] for call in message.get("tool_calls") or []]
            waiting = list(asked)
        elif not asked or len(set(asked)) < len(asked):
            yield "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
        elif (call_id := message.get("tool_call_id")) in waiting:
            waiting.remove(call_id)
        elif call_id in asked:
            yield f"Invalid parameter: Duplicate value for 'tool_call_id' of '{call_id}'."
        else:
            yield f"Invalid parameter: 'tool_call_id' of '{call_id}' not found in 'tool_calls' of previous message."


def _responses(items):
    yield from _unknown_parts([item for item in items if "role" in item], RESPONSES_PARTS)
    calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
    outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    yield from (f"No tool output found for function call {each}." for each in calls if each not in outputs)
    yield from (f"No tool call found for function call output with call_id {o}." for o in outputs if o not in calls)


def _anthropic(messages):
    turns = []  # messages of one role in a row are one turn
    for n, message in enumerate(messages):
        if not turns or turns[-1][1] != message["role"]:
            turns.append((n, message["role"], []))
        turns[-1][2].extend(_blocks(message))
        for m, block in enumerate(_blocks(message)):
            at = f"messages.{n}.content.{m}"
            if block.get("type") not in ANTHROPIC_BLOCKS:
                yield f"{at}: Input tag '{block.get('type')}' found does not match any of the expected tags"
            elif block["type"] == "tool_use" and not isinstance(block.get("input"), dict):
                yield f"{at}.tool_use.input: Input should be a valid dictionary"
    if not turns:
        yield "messages: at least one message is required"
    asked = []
    for n, _, blocks in [*turns, (len(messages), "end", [])]:
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        leading = [block.get("tool_use_id") for block in blocks[: len(answered)]]
        if stray := [each for each in answered if each not in asked]:
            yield f"messages.{n}.content.0: unexpected `tool_use_id` found in `tool_result` blocks: {stray[0]}."
        if len(set(answered)) < len(answered):
            yield f"messages.{n}.content.1: each tool_use must have a single result."
        if missing := ", ".join(each for each in asked if each not in leading):
            yield f"messages.{n - 1}: {UNANSWERED}: {missing}."
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if len(set(asked)) < len(asked):
            yield f"messages.{n}.content.1: `tool_use` ids must be unique"


def _gemini(contents):
    asked = 0
    for content in [*contents, {"parts": []}]:
        answered = sum("functionResponse" in part for part in content["parts"])
        if answered and not asked:
            yield "Please ensure that function response turn comes immediately after a function call turn."
        elif answered != asked:
            yield (
                "Please ensure that the number of function response parts is equal to the number of function call "
                "parts of the function call turn."
            )
        asked = sum("functionCall" in part for part in content["parts"])


_RULES = {
    "gemini": (_gemini, "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit})."),
    "openai-chat": (
        _chat,
        "This model's maximum context length is {limit} tokens. However, your messages resulted in {tokens} tokens.",
    ),
    "openai-responses": (_responses, "Your input exceeds the context window of this model."),
    "anthropic": (_anthropic, "prompt is too long: {tokens} tokens > {limit} maximum"),
}
