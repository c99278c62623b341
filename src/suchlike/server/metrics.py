"""Figures for Prometheus. Workers pool their counts in the run's folder."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from suchlike.server.served import Served

_SECONDS = Histogram(
    "suchlike_request_seconds",
    "Time from reading a request to having its answer.",
    ["route", "status"],
    buckets=(0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10),
    registry=None,
)


@cache
def observer(route: str, status: int) -> Callable[[float], None]:
    return _SECONDS.labels(route, status).observe


class _ModelCollector:
    def __init__(self, served: Served) -> None:
        self._served = served

    def collect(self) -> list[GaugeMetricFamily]:
        served = self._served
        gauges = {
            "items": ("Items in the model.", served.model.file.size),
            "loaded_timestamp_seconds": ("When the model was taken into use.", served.since),
            "refused": ("1 while a newer file cannot be served.", served.settings.refuses_a_file),
        }
        found = [GaugeMetricFamily(f"suchlike_model_{name}", *gauges[name]) for name in gauges]
        if served.live is not None:
            working = "0 while the journal cannot be written.", served.live.writer.is_working
            found.append(GaugeMetricFamily("suchlike_journal_working", *working))
        return found


def exposition(served: Served) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_ModelCollector(served))
    return generate_latest(registry)
