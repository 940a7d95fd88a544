"""Repairs of what is not an event yet."""

from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.repair import mend


def mend_request(body, *, recorded=(), **fields):
    return mend(ModelCall.model_construct(request=body, **fields), recorded)


def mend_messages(messages, *, recorded=(), **fields):
    return mend(HistorySnapshot.model_construct(messages=messages, **fields), recorded)
