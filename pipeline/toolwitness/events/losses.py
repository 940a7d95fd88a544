"""The `check.result` with which a producer reports lost events. After one, a missing event proves nothing."""

LOSS_CHECK = "toolwitness.recorder"
LOSS_REASON = "events_lost"
