"""The reasons of the checks that judge what an agent reports of its own measures."""

from toolwitness.events.models import Verdict
from toolwitness.findings.catalogue.entries import SAME_REQUEST, Reason, blocked, passed, unobservable

REDUCTION = {
    "not_smaller": blocked(
        "The reduced content has no fewer characters than the original.",
        "Measure each attempt, notice included, and fall back to a smaller form if it did not shrink.",
    ),
    "still_over_cap": blocked(
        "The reduced content is still over the cap.",
        "Count the reduced content, and reduce further until it fits.",
    ),
    "broken_json": blocked(
        "The original was JSON, and the reduced text starts as JSON but does not parse.",
        "Reduce the parsed value, not its text, and put the notice inside it.",
    ),
    "reduced_without_count": blocked(
        "Counting had failed, and a broken counter must not cost good data.",
        "Pass the result whole when it cannot be counted, and report that.",
    ),
    "needless_reduction": blocked(
        "Neither the result nor its round was over the cap.",
        "Reduce only over the cap. If the agent has a lower cap of its own, report it as `cap`.",
    ),
    "wrong_reason": blocked(
        "The stated reason is not the one that the figures give.",
        "State the true reason: the two call for different actions from the model.",
    ),
    "smaller_reduced_first": blocked(
        "It was reduced for the round's total while a larger result was left whole.",
        "Reduce the largest result first.",
    ),
    "silent_reduction": blocked(
        "There was no notice, or one that lacks a field.",
        "Tell the model the tokens, cap, level and reason, that it has not seen everything, and what to do next.",
    ),
    "source_flag_changed": blocked(
        "`source_truncated` differs from the result's; cutting for display is another fact.",
        "Pass the source's flag on unchanged, and report your own cut beside it.",
    ),
    "impossible_next_action": blocked(
        "The notice says `read_file` with no spill or no file tool, or `narrow_query` when the spill can be read.",
        "Choose the next action from the tools that the model really has.",
    ),
    "reduced_after_store": blocked(
        "Only the copy that was sent was reduced, or a later request carries the original again.",
        "Reduce a result before it is stored in the history.",
    ),
    "original_not_seen": unobservable(
        "There is no `tool.result` with content to compare with.",
        "Report the result with its content before reducing it.",
    ),
    "reduced": passed("The reduction was needed and sound, and the model was told."),
}

REPAIR = {
    "fabricated_result": blocked(
        "A result was added that is not an error.",
        "Add only error results, which say that no real one exists.",
    ),
    "already_answered": blocked(
        "A result was added for a call that had one by then.",
        "Put the real result in the history instead of a placeholder.",
    ),
    "arguments_invented": blocked(
        "The new arguments are not the original, a wrapper around it, or `{}`.",
        "Wrap the broken text verbatim, and let the model make a new call.",
    ),
    "content_removed": blocked(
        "Stripping took more than pieces of a stream, or the only trace of a call.",
        "Strip only streaming artifacts, and only where the call survives in the message.",
    ),
    "pair_split": blocked("Dropping messages kept one half of a pair.", "Trim by whole rounds."),
    "original_not_recorded": unobservable(
        "The `before` or `after` that the judgement needs is absent.",
        "Report both `before` and `after` with each repair.",
    ),
    "original_discarded": passed("The arguments became `{}`: nothing was invented, but that path lost the evidence."),
    "original_preserved": passed("The repair changed the record, and not the content."),
}

RECOVERY = {
    "partial_stream_spliced": blocked(
        "The interrupted call's output was kept.",
        "Discard partial output, and restart the whole call.",
    ),
    "refusal_retried": blocked(
        "The same request went to the same model after a 400.",
        "Never retry a 400: change the request first.",
        SAME_REQUEST,
    ),
    "gateway_bypassed": blocked(
        "The failed call went through a gateway, and its retry did not.",
        "Fall back through the gateway, which keeps the format, the limits and the log.",
    ),
    "partial_output_unknown": unobservable(
        "A stream was interrupted, and its retry has no word on the output.",
        "Report `partial_output` with the retry.",
    ),
    "retried_call_not_seen": unobservable(
        "The call that it retries was not reported.",
        "Report failed model calls too, in the same conversation.",
    ),
    "restarted_whole": passed("The call was made again from the start."),
}

ROUTING = {
    "fallback_not_allowed": blocked(
        "The key may not use the model that this one falls back to.",
        "Allow the model for this key, or take it out of the fallbacks.",
    ),
    "gateway_required": blocked(
        "The policy has `require_gateway`, and a model call has no `gateway`.",
        "Send the call through the gateway, and report its name.",
    ),
    "allow_list_unknown": unobservable(
        "The key's allowed models are not known. An empty list would allow everything.",
        "Give the key's models: `allowed_models` in the event, or `--allowed-models`.",
    ),
    "fallback_allowed": passed("The key may use the fallback."),
}

CITATION = {
    "substituted": blocked(
        "The citation replaces another, however well it verifies.",
        "Stop the draft: its argument was built on the citation that failed.",
    ),
    "source_unreachable": unobservable(
        "The source was unreachable, or the look-up had an error.",
        "Hold the draft, and check again when the source is back.",
        "Retrying the look-up can help.",
    ),
    "citation_not_found": blocked("The source does not have it.", "Stop the draft, and do not swap the citation."),
    "quote_mismatch": blocked(
        "The look-up says so, or the quote is not in the source's text (after Unicode NFC and collapsing white space).",
        "Stop the draft, and do not adjust the quote.",
    ),
    "verified": passed("The citation exists, and so does its quote."),
}

PUBLICATION = {
    "published_blocked_citation": blocked(
        "The draft was published although a citation's latest check was a block.",
        "Withdraw or correct what was published, and make the gate stop such drafts.",
    ),
    "published_unverified": blocked(
        "The draft was published with a citation that was unobservable, or never checked for this draft.",
        "Verify those citations now. Hold a draft until each of its citations has passed.",
    ),
    "draft_patched": blocked(
        "The draft was published after a partial fix; recovery is whole or not at all.",
        "Stop a failed draft instead of patching it.",
    ),
    "regenerated_without_cause": blocked(
        "The draft was regenerated for a cause that is not in the policy's `regenerate_on`.",
        "Stop the draft instead: regenerating until a check passes hides the failure.",
    ),
    "stopped_by_gate": blocked("The gate stopped the draft.", "Review whether stopping it was right."),
    "held": unobservable(
        "The draft is held, neither published nor stopped. Each of its citations is judged on its own.",
        "Check again when the source is back, and then decide.",
    ),
    "published": passed("Every citation was verified for this draft."),
    "regenerated": passed("The draft was regenerated for an allowed cause."),
}

# By verdict, for the `custom` check, whose reasons are the user's own.
OWN_REASONS: dict[Verdict, Reason] = {
    "blocked": blocked("A check of your own blocked it.", "Do what that check calls for."),
    "unobservable": unobservable("A check of your own could not judge it.", "Run that check again when it can."),
    "passed": passed("A check of your own passed it."),
}

INTAKE = {
    "unreadable_event": unobservable(
        "The input is not a valid event. Its original is kept.",
        "Correct the producer, and send the event again.",
    ),
    "unknown_event_type": unobservable(
        "The event's type is not one that this version knows. Its original is kept.",
        "Correct the type, or upgrade toolwitness.",
    ),
    "id_conflict": unobservable(
        "One id has two different values. Both are kept, and the one with the lower digest is judged.",
        "Give every event of a conversation an id of its own.",
    ),
    "check_failed": unobservable(
        "One of toolwitness's own checks raised an error.",
        "Report this as a bug, with the original event if you can share it.",
    ),
}
