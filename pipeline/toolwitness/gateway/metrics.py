"""The gateway's own metrics. They hold counts and the names of upstreams, never an agent's text."""

from prometheus_client import CollectorRegistry, Counter, Gauge


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.requests = self._counter("requests", "Requests answered, by upstream and status.", "upstream", "status")
        self.recorded = self._counter("recorded", "Model calls handed to the destination.")
        self.mended = self._counter("mended", "Mended copies that a provider took.")
        self.errors = self._counter("errors", "Calls that went through, but could not be recorded or mended.")
        self.open = Gauge("toolwitness_gateway_open", "Requests and WebSockets under way.", registry=self.registry)

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"toolwitness_gateway_{name}", description, labels, registry=self.registry)
