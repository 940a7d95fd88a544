"""The routes that take events and telemetry."""

from functools import partial

from toolwitness.readers.otlp.exports import LOGS, SPANS
from toolwitness.web.app import Route
from toolwitness.web.intake import otlp
from toolwitness.web.intake.events import post_events, post_records
from toolwitness.web.intake.receivers import Receivers


def intake_routes(receivers: Receivers) -> list[Route]:
    return [
        Route("POST", "/v1/events", receivers.admit, post_events),
        Route("POST", "/v1/records", receivers.admit, post_records),
        Route("POST", "/v1/traces", receivers.admit, partial(otlp.post_export, SPANS), otlp.refuse),
        Route("POST", "/v1/logs", receivers.admit, partial(otlp.post_export, LOGS), otlp.refuse),
        Route("POST", "/v1/metrics", receivers.admit, partial(otlp.post_export, None), otlp.refuse),
    ]
