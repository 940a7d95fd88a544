"""The reasons of the checks that read what passed between an agent, its model and its tools."""

from toolwitness.findings.catalogue.entries import SAME_HISTORY, SAME_REQUEST, blocked, passed, unobservable

PAIRING = {
    "duplicate_call_id": blocked(
        "One id is on two calls of one turn.",
        "Store each call once, and give parallel calls ids of their own.",
        SAME_HISTORY,
    ),
    "duplicate_result": blocked(
        "A call that was already answered has a second result.",
        "Keep one result for the call: the real one, not a placeholder.",
        SAME_HISTORY,
    ),
    "missing_result": blocked(
        "A request carries the call unanswered, a snapshot goes on past it, or the agent began a later round.",
        "Put the tool's result right after the call. If there is none, add an error result that says so.",
        SAME_HISTORY,
    ),
    "orphan_result": blocked(
        "A history holds a result with no call.",
        "Restore the call or correct the id, and trim histories by whole rounds.",
        SAME_HISTORY,
    ),
    "result_not_adjacent": blocked(
        "The result exists, but not where the provider wants it.",
        "Move the result to directly after its call, and other messages to after the round.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "result_after_content": blocked(
        "Other content comes before the result in its turn.",
        "Put the results first in their turn, and any text after them.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_call_id": blocked(
        "The provider does not accept the id's characters or length.",
        "Map the id to one that this provider accepts, on the call and on its result alike.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "awaiting_approval": unobservable(
        "The call waits for a person to approve or deny it.",
        "Nothing, unless it has waited for too long.",
    ),
    "result_not_seen": unobservable(
        "The record ends after the call.",
        "See whether the tool is still running, the agent stopped, or its result was not reported.",
    ),
    "call_not_seen": unobservable(
        "A result was reported, but never its call.",
        "Report the call too, with the same conversation, thread and call id.",
    ),
    "history_not_visible": unobservable(
        "The other half of the pair may be on the provider's server, or in messages that are missing from the record.",
        "Record the earlier model calls under the same conversation, whole, and mend any unreadable line.",
    ),
    "answered_by_framework": passed("No tool runs the call: it is a handoff or structured output, or it was denied."),
    "paired_by_repair": passed("The call's only result was added by a repair."),
    "paired": passed("The call has its result."),
}

ARGUMENTS = {
    "invalid_call_executed": blocked(
        "The arguments are broken, yet the tool reported success: something guessed them and ran it.",
        "Find out what the tool really did. Answer a broken call with an error result instead of running it.",
    ),
    "invalid_arguments": blocked(
        "The arguments are not JSON, or not an object.",
        "Do not run the call. Answer it with an error result, and wrap its text in an object for replay.",
        "Retrying this history cannot help where the provider refuses it; asking the model for a new call can.",
    ),
    "truncated_arguments": blocked(
        "The arguments parse, but the reply hit its length limit, so a lenient parser may have closed them.",
        "Do not run the call. Raise the output limit, and ask the model again.",
        "Retrying can help with a higher output limit.",
    ),
    "unknown_tool": blocked(
        "A reply's call names a tool that its request did not offer.",
        "Do not run it. Answer with an error that lists the real tools, and look for that name in the prompt.",
        "Retrying can help, once the model is told which tools exist.",
    ),
    "schema_mismatch": blocked(
        "A reply's arguments break the JSON Schema that its request gave for the tool.",
        "Answer with the validation error instead of running the call. Use strict tools where they exist.",
        "Retrying can help, once the model is told what was wrong.",
    ),
    "schema_not_checked": unobservable(
        "A reply's arguments are whole, but whether they fit their tool's JSON Schema could not be decided.",
        "The message says why. Make the schema valid and self-contained, or simplify it.",
    ),
    "arguments_not_captured": unobservable(
        "Every record of the call left its arguments out, or cut or redacted them.",
        "Turn off the logger's truncation or redaction, or report the call as a `tool.call` event.",
    ),
    "valid_arguments": passed("The arguments are an object, empty, or free text for a tool that takes it."),
}

HISTORY = {
    "streaming_artifact": blocked(
        "A piece of a stream is stored as content, or was merged into a text block.",
        "Assemble a stream before storing it, and strip the piece once its call is safely in the message.",
        SAME_HISTORY,
    ),
    "foreign_block": blocked(
        "The request holds a block type of another dialect, or a Responses item with another provider's id.",
        "Convert the history when changing provider, or leave out what the new one has no form for.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_turn_order": blocked(
        "A call turn follows no user turn or result (Gemini), the model's message is last (Claude 4.6 on, Mistral), "
        "or a chat template refused the order.",
        "Begin with one system message and a user turn, and end each request with a user turn or a result.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "missing_signature": blocked(
        "A call in the current turn (Gemini 3) or a thinking block (Anthropic) lacks its signature.",
        "Send back each signature as it came. For another model's call, use Gemini's stand-in signature.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "empty_content": blocked(
        "A text block, a message or a list of calls is empty.",
        "Leave empty blocks, messages and lists out when storing a reply.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "missing_reasoning": blocked(
        "A message with calls lacks the `reasoning_content` that a DeepSeek or Kimi thinking model wants back.",
        "Store `reasoning_content` with each reply, and send it back.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "reasoning_unpaired": blocked(
        "A reasoning item is not followed by a model's item that has an id or, with `store: false`, is not encrypted.",
        "Keep each reasoning item together with the item after it, ids included, or drop both. With "
        "`store: false`, include `reasoning.encrypted_content`.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_media": blocked(
        "An image is in a tool message (OpenAI), or has too many pixels or the wrong type (Anthropic).",
        "Send a tool's image in a user message after the results, scale it down, and take its type from its bytes.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "missing_tool_config": blocked(
        "A Converse request has tool blocks and no `toolConfig`.",
        "Send the `toolConfig` with every request that replays a call, side chats and summaries too.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_text": blocked(
        "A text has half a surrogate pair, as when an emoji is cut in two.",
        "Cut text between characters, and not between UTF-16 code units.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_tool_name": blocked(
        "A replayed call has a tool name that the provider does not take.",
        "Map the name to one that the provider takes before storing the call.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "too_many_cache_marks": blocked(
        "The request has more than four `cache_control` marks.",
        "Remove the old marks when adding a new one.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_field": blocked(
        "Arguments or a result have a JSON type that the provider's API does not take.",
        "Serialise arguments and results as the API wants them, most often as text.",
        SAME_HISTORY,
        provider_rule=True,
    ),
    "refused_part": blocked(
        "The provider's refusal points at this part of the history, and no rule explains why.",
        "Read the provider's words, and see what changed since the last accepted request.",
        SAME_HISTORY,
    ),
    "unknown_tool_part": unobservable(
        "A part looks like a tool call or result but cannot be read, so the history cannot be judged.",
        "Record the request as it is sent to the provider, or convert the history to a known dialect.",
    ),
    "content_not_captured": unobservable(
        "A model call's messages were not recorded, or some are missing from the record of a history.",
        "Record the whole request body with each model call, and mend any unreadable line of a history.",
    ),
    "model_calls_not_seen": unobservable(
        "An agent's run has spans, but none for a model call.",
        "Add the instrumentation of the provider's SDK beside the framework's, or wrap that SDK.",
    ),
    "replayable": passed("No block or turn of this conversation's histories breaks a rule of this check."),
}

SIZE = {
    "single_result_overflow": blocked(
        "One result exceeds the cap, or a framework's marker shows that it was cut for size.",
        "Narrow this tool's query.",
        "Retrying cannot help: the same query returns as much again.",
    ),
    "round_total_overflow": blocked(
        "The result fits alone, but its round is over the cap, and it was reduced or is among the largest.",
        "Make fewer parallel calls.",
        "Retrying cannot help: the same calls return as much again.",
    ),
    "token_count_unavailable": unobservable(
        "There is no token count, and neither bytes, words nor the provider's counts settle whether it fits.",
        "Report `tokens` with each result, or configure a tokenizer.",
    ),
    "within_cap": passed("The result and its round fit the cap."),
}

RESPONSE = {
    "refused_pairing": blocked(
        "The provider refused the request for how its calls and results pair up.",
        "Mend the history before sending it again; the cause names the call.",
        SAME_HISTORY,
    ),
    "refused_content": blocked(
        "The provider refused a block or field of the messages.",
        "Remove or convert the content that the error names, in the stored history too.",
        SAME_HISTORY,
    ),
    "refused_tools": blocked(
        "The provider refused the definition of a tool, or the choice of one.",
        "Correct the tool that the error names. Every request that offers it fails.",
        SAME_REQUEST,
    ),
    "context_overflow": blocked(
        "The request is larger than the model's context.",
        "Go back to the last history that worked, and reduce large results before they are stored.",
        SAME_REQUEST,
    ),
    "model_not_allowed": blocked(
        "The key may not use this model.",
        "Allow the model for this key, or take it out of the routes and fallbacks.",
        SAME_REQUEST,
    ),
    "refused_other": blocked(
        "The provider refused the request for another reason.",
        "Correct what the provider's message names.",
        SAME_REQUEST,
    ),
    "stream_interrupted": blocked(
        "The stream failed after its first chunk.",
        "Discard the partial output, and restart the whole call.",
        "Retrying can help, but only as a whole restart.",
    ),
    "input_truncated": blocked(
        "The provider counted fewer input tokens than one result has, or than it did before the history grew.",
        "Turn the provider's truncation off or raise its context length. Reduce results yourself, with a notice.",
        "Retrying cannot help: the provider drops the input again.",
    ),
    "call_as_text": blocked(
        "The reply writes a tool call as markup and makes no real call, though tools were allowed.",
        "Check that the server's tool parser and chat template suit the model. Do not parse and run the text.",
        "Retrying can help, if the model does it only now and then.",
    ),
    "failed_reply": blocked(
        "The finish reason says that the reply or its call failed, or promises a call that the reply does not hold.",
        "Do not take the reply for an answer. Ask again, and simplify the tool's schema if it recurs.",
        "Retrying can help.",
    ),
    "unknown_stop": unobservable(
        "The reply ends for a reason that toolwitness does not know, so it may be cut short.",
        "Look the reason up in the provider's documentation, and have the agent handle it.",
    ),
    "empty_reply": unobservable(
        "The reply has no text and no call, so it is not known whether the model was done.",
        "Do not take it for a success. Ask again, or tell the user.",
        "Retrying can help.",
    ),
    "auto_truncation": unobservable(
        "The request let the provider drop input silently, so what the model read is unknown.",
        "Turn the provider's truncation off, so that an overflow shows.",
    ),
    "unknown_error": unobservable(
        "The call failed, and neither a status nor the error's words say whether it was refused.",
        "Record the status and the provider's own words with the error.",
    ),
    "provider_unavailable": unobservable(
        "The provider answered 408, 429 or 5xx, or could not be reached.",
        "Retry after a pause, and see whether the provider has an outage or a quota ran out.",
        "Retrying can help.",
    ),
    "completed": passed("The provider answered."),
}

EXECUTION = {
    "repeated_call": blocked(
        "A round, or a cycle of up to four, comes five times in a row with the same calls and results, and no user "
        "message between.",
        "Stop the run, or tell the model that nothing has changed. If the tool polls, name it in `polling_tools`.",
        "Retrying cannot help: the same call gets the same result.",
    ),
    "cache_broken": blocked(
        "Three requests in a row write the provider's cache and read none of it, because their start keeps changing.",
        "Keep the tools, the prompt and earlier messages the same. Put what changes, such as the time, at the end.",
    ),
    "run_failed": blocked(
        "A run ended in an error that no other block explains.",
        "Mend what raised it. If a tool did, catch its errors and give them to the model as results.",
    ),
    "call_denied": passed("A person denied the call, so its tool did not run."),
    "failure_reported": passed("The tool failed, and its result says so."),
}

CREDENTIALS = {
    "credential_exposed": blocked(
        "A request held a key or a signed token where the model reads it, so the provider has it too.",
        "Revoke the credential. Then keep it out of what the tool returns, or of the prompt.",
    ),
}
