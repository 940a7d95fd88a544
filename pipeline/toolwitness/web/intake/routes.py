"""The routes that take events and telemetry."""

from functools import partial

from toolwitness.readers.otlp.exports import LOGS, SPANS
from toolwitness.web.access import senders
from toolwitness.web.app import Route
from toolwitness.web.intake import otlp
from toolwitness.web.intake.bodies import BodyReceiver
from toolwitness.web.intake.events import post_events, post_records


def intake_routes(receiver: BodyReceiver, token: str | None) -> list[Route]:
    rule = senders(token)
    return [
        Route("POST", "/v1/events", rule, partial(post_events, receiver)),
        Route("POST", "/v1/records", rule, partial(post_records, receiver)),
        Route("POST", "/v1/traces", rule, partial(otlp.post_export, receiver, SPANS), otlp.refuse),
        Route("POST", "/v1/logs", rule, partial(otlp.post_export, receiver, LOGS), otlp.refuse),
        Route("POST", "/v1/metrics", rule, partial(otlp.post_export, receiver, None), otlp.refuse),
    ]
