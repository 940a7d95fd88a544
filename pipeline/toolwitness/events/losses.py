"""The `check.result` by which a producer says that it lost events. After one, what is absent may only be lost."""

LOSS_CHECK = "toolwitness.recorder"
LOSS_REASON = "events_lost"
