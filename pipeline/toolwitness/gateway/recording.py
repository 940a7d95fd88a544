"""Turns calls that have ended into events, in a thread of its own, so that no request waits for it."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, NamedTuple

from toolwitness.events.losses import LOSS_CHECK, LOSS_REASON
from toolwitness.events.record import MAX_EVENT_BYTES
from toolwitness.events.values import canonical
from toolwitness.gateway.calls import WireCall
from toolwitness.gateway.conversations import Conversations
from toolwitness.gateway.mending import Mended, Mender
from toolwitness.gateway.metrics import Metrics
from toolwitness.guards.histories import record_edits
from toolwitness.integrations.answers import NOT_RECORDED
from toolwitness.recorder.context import within
from toolwitness.recorder.events import ModelCallFields
from toolwitness.recorder.exporter import BatchExporter
from toolwitness.recorder.reporter import Reporter

logger = logging.getLogger(__name__)

GATEWAY = "toolwitness"  # as a model call names it
_OWN_CONVERSATION = "toolwitness-gateway"  # for what cannot be filed
_MOST_WAITING = 128 * 2**20  # bytes
_TURN_SECONDS = 0.25
_CLOSE_SECONDS = 20


class Sent(NamedTuple):
    """One request to the provider, for one of the client's."""

    call: WireCall
    mended: Mended | None = None  # if it is not the client's own


class Outlet(Reporter):
    """Hands each event to a destination, to `tap`, or to both."""

    def __init__(self, exporter: BatchExporter | None, tap: Callable[[bytes], None] | None = None) -> None:
        super().__init__()
        self._exporter, self._tap = exporter, tap

    def close(self) -> None:
        if self._exporter:
            self._exporter.close(_CLOSE_SECONDS)

    def _put(self, line: bytes, event: Mapping[str, Any]) -> None:
        if self._exporter:
            self._exporter.put(line, event)
        if self._tap:
            self._tap(line)

    def _lose(self, event: Mapping[str, Any], why: str) -> None:
        self.report_loss(event.get("conversation"), why)

    def report_loss(self, conversation: str | None, why: str) -> None:
        detail, conversation = f"It was not recorded, because {why}.", conversation or _OWN_CONVERSATION
        self.check_result(
            LOSS_CHECK, "a model call", "unobservable", LOSS_REASON, detail=detail, conversation=conversation
        )


class Recording:
    def __init__(self, outlet: Outlet, mender: Mender, metrics: Metrics) -> None:
        self._conversations = Conversations()
        self._outlet, self._mender, self._metrics = outlet, mender, metrics
        self._thread = ThreadPoolExecutor(1, "toolwitness-recording")
        self._latest_mended: list[Future[None]] = []
        self._waiting, self._lock = 0, threading.Lock()

    def add(self, attempts: Sequence[Sent]) -> None:
        """It returns at once, and never raises."""
        size = sum(each.call.size for each in attempts)
        with self._lock:
            if fits := not self._waiting or self._waiting + size <= _MOST_WAITING:
                self._waiting += size
        if fits:
            recorded = self._thread.submit(self._record_safely, attempts, size, asyncio.get_running_loop())
            if attempts[-1].mended:
                self._latest_mended = [recorded]
        else:
            self.report("calls came faster than they could be recorded")

    def conversation_of(self, call: WireCall) -> str | None:
        """For a request that is yet to go. A quick client sends it before the mended one before it has been filed."""
        wait(self._latest_mended, _TURN_SECONDS)
        return self._conversations.find(call)

    def place_refused(self, call: WireCall) -> Future[str]:
        """Its conversation, once all earlier calls have been filed. Later requests of it can then be told."""
        return self._thread.submit(lambda: str(self._place(call)["conversation"]))

    def report(self, why: str, conversation: str | None = None) -> None:
        self._metrics.errors.inc()
        logger.warning("A model call was passed on but not recorded, because %s.", why)
        self._outlet.report_loss(conversation, why)

    def report_bug(self, doing: str, error: Exception) -> None:
        """Without the error's words, which may quote a credential."""
        place = error.__traceback__
        while place and place.tb_next:
            place = place.tb_next
        where = f" in {place.tb_frame.f_code.co_qualname}" if place else ""
        detail = f"{doing} raised {type(error).__name__}{where}. The request went through. Report this as a bug."
        self._metrics.errors.inc()
        logger.error("%s", detail)
        self._outlet.check_result(
            "gateway", doing, "unobservable", "gateway_failed", detail=detail, conversation=_OWN_CONVERSATION
        )

    def close(self) -> None:
        self._thread.shutdown()
        self._outlet.close()

    def _record_safely(self, attempts: Sequence[Sent], size: int, loop: asyncio.AbstractEventLoop) -> None:
        try:
            # Threads take turns at each system call, so a run of records would slow every stream. The streams go first.
            if size < self._waiting < _MOST_WAITING / 2:
                loop.call_soon_threadsafe((turn := threading.Event()).set)
                turn.wait(_TURN_SECONDS)
            self._record(attempts)
        except Exception as error:
            self.report_bug("Recording", error)
        finally:
            with self._lock:
                self._waiting -= size

    def _place(self, call: WireCall, conversation: str | None = None) -> ModelCallFields:
        call.filing = call.filing or self._conversations.place(call, conversation)
        return call.filing

    def _record(self, attempts: Sequence[Sent]) -> None:
        first = attempts[0]
        filing = self._place(first.call)
        conversation, retried = str(filing["conversation"]), filing.get("retry_of")
        envelope: dict[str, Any] = {**filing, "time": first.call.time, "retry_of": None}
        with within(**{name: value for name, value in envelope.items() if value is not None}):
            for call, mended in attempts:
                self._place(call, conversation)
                fields: ModelCallFields = {**call.fields, "gateway": GATEWAY, "retry_of": retried}
                fields["labels"] = {**(filing.get("labels") or {}), **(fields.get("labels") or {})} or None
                fields["partial_output"] = "discarded" if retried and call is first.call else None
                if mended:
                    self._record_repair(mended, conversation, is_on_record=mended.original is first.call)
                    fields["mending"] = "applied"
                elif len(attempts) == 1 and self._mender.after_refusal(call):
                    fields["mending"] = "possible"
                self._record_call(call, fields)
                retried = call.id

    def _record_call(self, call: WireCall, fields: ModelCallFields) -> None:
        self._metrics.recorded.inc()
        if call.text is None or len(call.text) + len(call.answer_text or "") > MAX_EVENT_BYTES - 2**20:
            self._outlet.model_call(None, **fields)  # its messages are then unobservable
        else:
            self._outlet.model_call(call.recorded_request, **fields)
        if call.answer_text is None:
            self._outlet.check_result("gateway", call.id, "unobservable", "response_not_recorded", detail=NOT_RECORDED)

    def _record_repair(self, mended: Mended, conversation: str, *, is_on_record: bool) -> None:
        """The client's own history, unless the provider refused that, and each edit that is new to the conversation."""
        call, outlet = mended.original, self._outlet
        recorded, hide = self._mender.recorded_of(conversation), call.credentials.hide

        def is_new(*what: object) -> bool:
            known = (key := hash(canonical(what))) in recorded
            recorded.add(key)
            return not known

        if not is_on_record and (history := call.history):
            outlet.history_snapshot(
                hide(list(history.messages)), dialect=history.dialect.name, partial=history.partial or None
            )
        for exchange, edits in mended.repairs:
            new = [edit._replace(before=hide(edit.before), after=hide(edit.after)) for edit in edits]
            record_edits(exchange, [edit for edit in new if is_new(edit.action, edit.call_id, edit.before)], outlet)
        for outputs in mended.rounds:
            if all(each.call_id for each in outputs) and is_new(*(each.call_id for each in outputs)):
                hidden = [replace(each, content=hide(each.content)) for each in outputs]
                self._mender.fit(hidden, call.headers.get("x-toolwitness-agent"), outlet)
