"""Every reason's verdict, explanation and action. The terminal, the pages and the docs all read them from here."""

from typing import NamedTuple

from toolwitness.events.models import Verdict


class Reason(NamedTuple):
    verdict: Verdict
    explanation: str
    action: str = ""
    retry: str = ""  # whether sending the same thing again can help
    provider_rule: bool = False  # blocks only where this provider is known to refuse it


class Check(NamedTuple):
    judges: str
    reasons: dict[str, Reason]  # where several apply, the first one is the finding's


_SAME_HISTORY = "Retrying cannot help: the fault is in the history, and every retry sends it again."
_SAME_REQUEST = "Retrying cannot help: the same request gets the same answer."


def _blocked(explanation: str, action: str, retry: str = "", *, provider_rule: bool = False) -> Reason:
    return Reason("blocked", explanation, action, retry, provider_rule)


def _unobservable(explanation: str, action: str, retry: str = "") -> Reason:
    return Reason("unobservable", explanation, action, retry)


def _passed(explanation: str) -> Reason:
    return Reason("passed", explanation)


_PAIRING = {
    "duplicate_call_id": _blocked(
        "One id is on two calls of one turn.",
        "Store each call once, and give parallel calls ids of their own.",
        _SAME_HISTORY,
    ),
    "duplicate_result": _blocked(
        "A call that was already answered has a second result.",
        "Keep one result for the call: the real one, not a placeholder.",
        _SAME_HISTORY,
    ),
    "missing_result": _blocked(
        "A request carries the call unanswered, a snapshot goes on past it, or the agent began a later round.",
        "Put the tool's result right after the call. If there is none, add an error result that says so.",
        _SAME_HISTORY,
    ),
    "orphan_result": _blocked(
        "A history holds a result with no call.",
        "Restore the call or correct the id, and trim histories by whole rounds.",
        _SAME_HISTORY,
    ),
    "result_not_adjacent": _blocked(
        "The result exists, but not where the provider wants it.",
        "Move the result to directly after its call, and other messages to after the round.",
        _SAME_HISTORY,
        provider_rule=True,
    ),
    "result_after_content": _blocked(
        "Other content comes before the result in its turn.",
        "Put the results first in their turn, and any text after them.",
        _SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_call_id": _blocked(
        "The provider does not accept the id's characters or length.",
        "Map the id to one that this provider accepts, on the call and on its result alike.",
        _SAME_HISTORY,
        provider_rule=True,
    ),
    "result_not_seen": _unobservable(
        "The record ends after the call.",
        "See whether the tool is still running, the agent stopped, or its result was not reported.",
    ),
    "call_not_seen": _unobservable(
        "A result was reported, but never its call.",
        "Report the call too, with the same conversation, thread and call id.",
    ),
    "history_not_visible": _unobservable(
        "The other half of the pair may be on the provider's server, or in messages that are missing from the record.",
        "Record the earlier model calls under the same conversation, whole, and mend any unreadable line.",
    ),
    "paired_by_repair": _passed("The call's only result was added by a repair."),
    "paired": _passed("The call has its result."),
}

_ARGUMENTS = {
    "invalid_call_executed": _blocked(
        "The arguments are broken, yet the tool reported success: something guessed them and ran it.",
        "Find out what the tool really did. Answer a broken call with an error result instead of running it.",
    ),
    "invalid_arguments": _blocked(
        "The arguments are not JSON, or not an object.",
        "Do not run the call. Answer it with an error result, and wrap its text in an object for replay.",
        "Retrying this history cannot help where the provider refuses it; asking the model for a new call can.",
    ),
    "truncated_arguments": _blocked(
        "The arguments parse, but the reply hit its length limit, so a lenient parser may have closed them.",
        "Do not run the call. Raise the output limit, and ask the model again.",
        "Retrying can help with a higher output limit.",
    ),
    "arguments_not_captured": _unobservable(
        "A logger cut or redacted the arguments in every record of the call.",
        "Turn off the logger's truncation or redaction, or report the call as a `tool.call` event.",
    ),
    "valid_arguments": _passed("The arguments are an object, empty, or free text for a tool that takes it."),
}

_HISTORY = {
    "streaming_artifact": _blocked(
        "A piece of a stream is stored as content, or was merged into a text block.",
        "Assemble a stream before storing it, and strip the piece once its call is safely in the message.",
        _SAME_HISTORY,
    ),
    "foreign_block": _blocked(
        "The request holds a block type of another dialect.",
        "Convert the history when changing provider, or leave out what the new one has no form for.",
        _SAME_HISTORY,
        provider_rule=True,
    ),
    "invalid_turn_order": _blocked(
        "A call turn does not follow a user or response turn, as Gemini demands.",
        "Trim the history so that it begins with a user turn.",
        _SAME_HISTORY,
        provider_rule=True,
    ),
    "missing_signature": _blocked(
        "A call in the current turn lacks the thought signature that Gemini 3 demands.",
        "Send back each thought signature as it came. For another model's call, use Gemini's stand-in signature.",
        _SAME_HISTORY,
        provider_rule=True,
    ),
    "content_not_captured": _unobservable(
        "A model call's messages were not recorded, or some are missing from the record of a history.",
        "Record the whole request body with each model call, and mend any unreadable line of a history.",
    ),
    "replayable": _passed("No block or turn of this conversation's histories breaks a rule of this check."),
}

_SIZE = {
    "single_result_overflow": _blocked(
        "One result exceeds the cap, or a framework's marker shows that it was cut for size.",
        "Narrow this tool's query.",
        "Retrying cannot help: the same query returns as much again.",
    ),
    "round_total_overflow": _blocked(
        "The result fits alone, but its round is over the cap, and it was reduced or is among the largest.",
        "Make fewer parallel calls.",
        "Retrying cannot help: the same calls return as much again.",
    ),
    "token_count_unavailable": _unobservable(
        "There is no token count, and bytes cannot prove that the result or its round fits.",
        "Report `tokens` with each result, or configure a tokenizer.",
    ),
    "within_cap": _passed("The result and its round fit the cap."),
}

_RESPONSE = {
    "refused_pairing": _blocked(
        "The provider refused the request for how its calls and results pair up.",
        "Mend the history before sending it again; the cause names the call.",
        _SAME_HISTORY,
    ),
    "refused_content": _blocked(
        "The provider refused a block or field of the messages.",
        "Remove or convert the content that the error names, in the stored history too.",
        _SAME_HISTORY,
    ),
    "context_overflow": _blocked(
        "The request is larger than the model's context.",
        "Go back to the last history that worked, and reduce large results before they are stored.",
        _SAME_REQUEST,
    ),
    "model_not_allowed": _blocked(
        "The key may not use this model.",
        "Allow the model for this key, or take it out of the routes and fallbacks.",
        _SAME_REQUEST,
    ),
    "refused_other": _blocked(
        "The provider refused the request for another reason.",
        "Correct what the provider's message names.",
        _SAME_REQUEST,
    ),
    "stream_interrupted": _blocked(
        "The stream failed after its first chunk.",
        "Discard the partial output, and restart the whole call.",
        "Retrying can help, but only as a whole restart.",
    ),
    "input_truncated": _blocked(
        "The provider counted fewer input tokens than one result in the request is known to have.",
        "Turn the provider's truncation off, and reduce the result yourself, with a notice.",
        "Retrying cannot help: the provider drops the input again.",
    ),
    "auto_truncation": _unobservable(
        "The request let the provider drop input silently, so what the model read is unknown.",
        "Turn the provider's truncation off, so that an overflow shows.",
    ),
    "provider_unavailable": _unobservable(
        "The provider answered 408, 429 or 5xx, or not at all.",
        "Retry after a pause, and see whether the provider has an outage or a quota ran out.",
        "Retrying can help.",
    ),
    "completed": _passed("The provider answered."),
}

_REDUCTION = {
    "not_smaller": _blocked(
        "The reduced content has no fewer characters than the original.",
        "Measure each attempt, notice included, and fall back to a smaller form if it did not shrink.",
    ),
    "still_over_cap": _blocked(
        "The reduced content is still over the cap.",
        "Count the reduced content, and reduce further until it fits.",
    ),
    "broken_json": _blocked(
        "The original was JSON, and the reduced text starts as JSON but does not parse.",
        "Reduce the parsed value, not its text, and put the notice inside it.",
    ),
    "reduced_without_count": _blocked(
        "Counting had failed, and a broken counter must not cost good data.",
        "Pass the result whole when it cannot be counted, and report that.",
    ),
    "needless_reduction": _blocked(
        "Neither the result nor its round was over the cap.",
        "Reduce only over the cap. If the agent has a lower cap of its own, report it as `cap`.",
    ),
    "wrong_reason": _blocked(
        "The stated reason is not the one that the figures give.",
        "State the true reason: the two call for different actions from the model.",
    ),
    "smaller_reduced_first": _blocked(
        "It was reduced for the round's total while a larger result was left whole.",
        "Reduce the largest result first.",
    ),
    "silent_reduction": _blocked(
        "There was no notice, or one that lacks a field.",
        "Tell the model the tokens, cap, level and reason, that it has not seen everything, and what to do next.",
    ),
    "source_flag_changed": _blocked(
        "`source_truncated` differs from the result's; cutting for display is another fact.",
        "Pass the source's flag on unchanged, and report your own cut beside it.",
    ),
    "impossible_next_action": _blocked(
        "The notice says `read_file` with no spill or no file tool, or `narrow_query` when the spill can be read.",
        "Choose the next action from the tools that the model really has.",
    ),
    "reduced_after_store": _blocked(
        "Only the copy that was sent was reduced, or a later request carries the original again.",
        "Reduce a result before it is stored in the history.",
    ),
    "original_not_seen": _unobservable(
        "There is no `tool.result` with content to compare with.",
        "Report the result with its content before reducing it.",
    ),
    "reduced": _passed("The reduction was needed and sound, and the model was told."),
}

_REPAIR = {
    "fabricated_result": _blocked(
        "A result was added that is not an error.",
        "Add only error results, which say that no real one exists.",
    ),
    "already_answered": _blocked(
        "A result was added for a call that had one by then.",
        "Put the real result in the history instead of a placeholder.",
    ),
    "arguments_invented": _blocked(
        "The new arguments are not the original, a wrapper around it, or `{}`.",
        "Wrap the broken text verbatim, and let the model make a new call.",
    ),
    "content_removed": _blocked(
        "Stripping took more than pieces of a stream, or the only trace of a call.",
        "Strip only streaming artifacts, and only where the call survives in the message.",
    ),
    "pair_split": _blocked("Dropping messages kept one half of a pair.", "Trim by whole rounds."),
    "original_not_recorded": _unobservable(
        "The `before` or `after` that the judgement needs is absent.",
        "Report both `before` and `after` with each repair.",
    ),
    "original_discarded": _passed("The arguments became `{}`: nothing was invented, but that path lost the evidence."),
    "original_preserved": _passed("The repair changed the record, and not the content."),
}

_RECOVERY = {
    "partial_stream_spliced": _blocked(
        "The interrupted call's output was kept.",
        "Discard partial output, and restart the whole call.",
    ),
    "refusal_retried": _blocked(
        "The same request went to the same model after a 400.",
        "Never retry a 400: change the request first.",
        _SAME_REQUEST,
    ),
    "gateway_bypassed": _blocked(
        "The failed call went through a gateway, and its retry did not.",
        "Fall back through the gateway, which keeps the format, the limits and the log.",
    ),
    "partial_output_unknown": _unobservable(
        "A stream was interrupted, and its retry has no word on the output.",
        "Report `partial_output` with the retry.",
    ),
    "retried_call_not_seen": _unobservable(
        "The call that it retries was not reported.",
        "Report failed model calls too, in the same conversation.",
    ),
    "restarted_whole": _passed("The call was made again from the start."),
}

_ROUTING = {
    "fallback_not_allowed": _blocked(
        "The key may not use the model that this one falls back to.",
        "Allow the model for this key, or take it out of the fallbacks.",
    ),
    "gateway_required": _blocked(
        "The policy has `require_gateway`, and a model call has no `gateway`.",
        "Send the call through the gateway, and report its name.",
    ),
    "allow_list_unknown": _unobservable(
        "The key's allowed models are not known. An empty list would allow everything.",
        "Give the key's models: `allowed_models` in the event, or `--allowed-models`.",
    ),
    "fallback_allowed": _passed("The key may use the fallback."),
}

_CITATION = {
    "substituted": _blocked(
        "The citation replaces another, however well it verifies.",
        "Stop the draft: its argument was built on the citation that failed.",
    ),
    "source_unreachable": _unobservable(
        "The source was unreachable, or the look-up had an error.",
        "Hold the draft, and check again when the source is back.",
        "Retrying the look-up can help.",
    ),
    "citation_not_found": _blocked("The source does not have it.", "Stop the draft, and do not swap the citation."),
    "quote_mismatch": _blocked(
        "The look-up says so, or the quote is not in the source's text (after Unicode NFC and collapsing white space).",
        "Stop the draft, and do not adjust the quote.",
    ),
    "verified": _passed("The citation exists, and so does its quote."),
}

_PUBLICATION = {
    "published_blocked_citation": _blocked(
        "The draft was published although a citation's latest check was a block.",
        "Withdraw or correct what was published, and make the gate stop such drafts.",
    ),
    "published_unverified": _blocked(
        "The draft was published with a citation that was unobservable, or never checked for this draft.",
        "Verify those citations now. Hold a draft until each of its citations has passed.",
    ),
    "draft_patched": _blocked(
        "The draft was published after a partial fix; recovery is whole or not at all.",
        "Stop a failed draft instead of patching it.",
    ),
    "regenerated_without_cause": _blocked(
        "The draft was regenerated for a cause that is not in the policy's `regenerate_on`.",
        "Stop the draft instead: regenerating until a check passes hides the failure.",
    ),
    "stopped_by_gate": _blocked("The gate stopped the draft.", "Review whether stopping it was right."),
    "held": _unobservable(
        "The draft waits on what could not be checked. It is not blocked.",
        "Check again when the source is back, and then decide.",
    ),
    "published": _passed("Every citation was verified for this draft."),
    "regenerated": _passed("The draft was regenerated for an allowed cause."),
}

# By verdict, for the `custom` check, whose reasons are the user's own.
OWN_REASONS: dict[Verdict, Reason] = {
    "blocked": _blocked("A check of your own blocked it.", "Do what that check calls for."),
    "unobservable": _unobservable("A check of your own could not judge it.", "Run that check again when it can."),
    "passed": _passed("A check of your own passed it."),
}

_INTAKE = {
    "unreadable_event": _unobservable(
        "The input is not a valid event. Its original is kept.",
        "Correct the producer, and send the event again.",
    ),
    "unknown_event_type": _unobservable(
        "The event's type is not one that this version knows. Its original is kept.",
        "Correct the type, or upgrade toolwitness.",
    ),
    "id_conflict": _unobservable(
        "One id has two different values. Both are kept, and the one with the lower digest is judged.",
        "Give every event of a conversation an id of its own.",
    ),
    "check_failed": _unobservable(
        "One of toolwitness's own checks raised an error.",
        "Report this as a bug, with the original event if you can share it.",
    ),
}

CHECKS: dict[str, Check] = {
    "pairing": Check("each call, and each result with no call", _PAIRING),
    "arguments": Check("each call", _ARGUMENTS),
    "history": Check("each offending block or turn, or else the conversation", _HISTORY),
    "size": Check("each result", _SIZE),
    "reduction": Check("each reduction", _REDUCTION),
    "repair": Check("each repair", _REPAIR),
    "response": Check("each model call that has a status, a response or an error", _RESPONSE),
    "recovery": Check("each model call with `retry_of`", _RECOVERY),
    "routing": Check("each fallback of each config", _ROUTING),
    "citation": Check("each check of a citation", _CITATION),
    "publication": Check("each decision, by each citation's latest check before it", _PUBLICATION),
    "custom": Check("each `check.result`, with that event's own verdict and reason", {}),
    "intake": Check("input that cannot be judged", _INTAKE),
}

REASONS: dict[tuple[str, str], Reason] = {
    (name, reason): entry for name, check in CHECKS.items() for reason, entry in check.reasons.items()
}

# The values of `evidence.cause`, for missing_result and orphan_result.
CAUSES: dict[str, str] = {
    "tool_failed": "The tool failed, and its error result was left out of the history.",
    "result_dropped": "The tool's result was recorded, but left out of the history.",
    "id_mismatch": "An unanswered call and a stray result stand together, so an id was changed on one side.",
    "invalid_call": "The call's arguments are broken, so it was never run and nothing answered it.",
    "history_trimmed": "The call was seen earlier, so trimming or compaction cut between it and its result.",
    "unknown": "The record does not show why. Most often a run was interrupted, a tool raised, or a history was cut.",
}
