"""The pipeline's own metrics and traces. They hold counts and the catalogue's names, never an agent's text."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Self

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode
from prometheus_client import CollectorRegistry, generate_latest

from toolwitness.audit.receipt import Receipt
from toolwitness.findings.catalogue import CHECKS, REASONS
from toolwitness.findings.finding import Finding
from toolwitness.proxies import exempt_if_local
from toolwitness.stream.senders import Senders

_BATCH_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_EXPORT_SECONDS = 2  # a collector that is down must not hold up a shutdown
_OTHER = "other"


class Telemetry:
    """Safe to use from several threads.

    It exports by OTLP only to `endpoint`, and never to OTEL_EXPORTER_OTLP_ENDPOINT: in an agent's environment, that
    may well be toolwitness itself.
    """

    def __init__(self, service: str, endpoint: str | None = None) -> None:
        resource = Resource.create({"service.name": service})
        self._registry, self._scraping = CollectorRegistry(), threading.Lock()
        self._lags: dict[object, Mapping[int, int]] = {}  # by project
        self.senders = Senders()  # for the overview only, since it has the senders' own names
        self._traces = TracerProvider(resource=resource, shutdown_on_exit=False)
        readers: list[MetricReader] = [
            PrometheusMetricReader(disable_target_info=True, scope_info_enabled=False, registry=self._registry)
        ]
        if endpoint:
            readers.append(self._export_to(endpoint.rstrip("/")))
        self._metrics = MeterProvider(readers, resource, shutdown_on_exit=False)
        self._tracer, meter = self._traces.get_tracer("toolwitness"), self._metrics.get_meter("toolwitness")

        self._events = meter.create_counter("toolwitness.events", description="Events audited, new, known or erased.")
        self._findings = meter.create_counter("toolwitness.findings", description="Findings written or revised.")
        self._store_errors = meter.create_counter("toolwitness.store.errors", description="Failed uses of the store.")
        self._pushbacks = meter.create_counter("toolwitness.pushbacks", description="Requests told to try again.")
        self._reloads = meter.create_counter(
            "toolwitness.reloads", description="Conversations that were not in memory, and were read from the store."
        )
        self._forwarded = meter.create_counter(
            "toolwitness.forwarded", description="Records sent on to their conversation's partition."
        )
        self._skipped = meter.create_counter(
            "toolwitness.otlp.skipped", description="Spans, log records and metrics that show no model or tool call."
        )
        self._batch_time = meter.create_histogram(
            "toolwitness.batch.duration",
            "s",
            "Time to judge and store a batch.",
            explicit_bucket_boundaries_advisory=_BATCH_SECONDS,
        )
        meter.create_observable_gauge("toolwitness.lag", [self._observe_lag], description="Records not yet audited.")
        # A series that first appears at 1 shows no increase, so an alert would miss the first error.
        for counter in (self._store_errors, self._pushbacks, self._forwarded):
            counter.add(0)
        self.audited(Receipt(0, 0, []))

    def for_project(self) -> Self:
        """The metrics are added up over all projects, since anyone may read them. The senders are its own."""
        own = copy(self)
        own.senders = Senders()
        return own

    @contextmanager
    def batch(self, records: int) -> Iterator[None]:
        span, began = self._tracer.start_span("batch", attributes={"toolwitness.records": records}), time.monotonic()
        try:
            yield
        except Exception as error:
            span.set_status(StatusCode.ERROR, type(error).__name__)  # its message may quote an event
            raise
        finally:
            self._batch_time.record(time.monotonic() - began)
            span.end()

    def audited(self, receipt: Receipt) -> None:
        self._events.add(receipt.new, {"state": "new"})
        self._events.add(receipt.known, {"state": "known"})
        self._events.add(receipt.dropped, {"state": "erased"})
        self._reloads.add(receipt.reloads)
        for (verdict, check, reason), count in Counter(map(_kind, receipt.findings)).items():
            self._findings.add(count, {"verdict": verdict, "check": check, "reason": reason})

    def store_error(self) -> None:
        self._store_errors.add(1)

    def pushed_back(self) -> None:
        self._pushbacks.add(1)

    def forwarded(self, records: int) -> None:
        self._forwarded.add(records)

    def skipped(self, signal: str, count: int) -> None:
        self._skipped.add(count, {"signal": signal})

    def set_lag(self, behind: Mapping[int, int]) -> None:
        """Records behind, by partition. A partition that is left out is no longer reported."""
        self._lags[self.senders] = dict(behind)

    def prometheus(self) -> bytes:
        with self._scraping:  # two scrapes at once would take each other's samples
            return generate_latest(self._registry)

    def close(self) -> None:
        self._traces.shutdown()
        self._metrics.shutdown()

    def _observe_lag(self, _: CallbackOptions) -> Iterable[Observation]:
        total = Counter[int]()
        for lag in list(self._lags.values()):
            total.update(lag)
        return [Observation(behind, {"partition": str(partition)}) for partition, behind in total.items()]

    def _export_to(self, endpoint: str) -> MetricReader:
        # Imported here, since they load protobuf.
        from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        exempt_if_local(endpoint)
        spans = OTLPSpanExporter(f"{endpoint}/v1/traces", timeout=_EXPORT_SECONDS)
        self._traces.add_span_processor(BatchSpanProcessor(spans))
        return PeriodicExportingMetricReader(OTLPMetricExporter(f"{endpoint}/v1/metrics", timeout=_EXPORT_SECONDS))


def _kind(finding: Finding) -> tuple[str, str, str]:
    """Only the catalogue's names become labels, so that no sender can make series without end."""
    check = finding.check if finding.check in CHECKS else _OTHER
    return finding.verdict, check, finding.reason if (check, finding.reason) in REASONS else _OTHER
