"""Serves a run's totals for Prometheus to scrape."""

import threading
import time
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from ...core.errors import UsageError
from ...core.text import plain
from .readings import BOUNDS, Metric, Readings, Series

_USUAL_INTERVAL, _LONGEST_WAIT = 15.0, 60.0  # seconds


class Scraped(Collector):
    def __init__(self, readings: Readings, host: str, port: int) -> None:
        """Raises UsageError."""
        self.problem = ""
        self._readings = readings
        self._scrapes: list[float] = []  # the last two
        self._scraped = threading.Event()
        registry = CollectorRegistry(auto_describe=False)
        registry.register(self)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except (OSError, UnicodeError) as error:
            raise UsageError(
                f"--prometheus: cannot listen on {host} port {port}: {error}.",
                "Choose another port.",
            ) from None

    def collect(self) -> Iterator[Family]:
        self._scrapes = [*self._scrapes[-1:], time.monotonic()]
        self._scraped.set()
        reading, families = self._readings.latest, dict[Metric, Family]()

        def family(metric: Metric, kind: str) -> Family:
            name = metric.name.replace(".", "_") + ("_seconds" if metric.unit == "s" else "")
            return families.setdefault(metric, Family(name, metric.description, kind))

        for series, count in reading.counts.items():
            counter = family(series[0], "counter")
            counter.add_sample(f"{counter.name}_total", _labels(series), count)
        for series, (counts, seconds) in reading.times.items():
            times, labels = family(series[0], "histogram"), _labels(series)
            for bound, count in zip((*map(float, BOUNDS), "+Inf"), accumulate(counts), strict=True):
                times.add_sample(f"{times.name}_bucket", labels | {"le": str(bound)}, count)
            times.add_sample(f"{times.name}_count", labels, sum(counts))
            times.add_sample(f"{times.name}_sum", labels, seconds)
        return iter(families.values())

    def finish(self, *, patient: bool) -> None:
        """Whoever has been scraping gets the final totals too."""
        self._scraped.clear()
        if self._scrapes and patient:
            first, last = self._scrapes[0], self._scrapes[-1]
            due = last + 1.5 * ((last - first) or _USUAL_INTERVAL) + 0.1 - time.monotonic()
            if self._scraped.wait(min(due, _LONGEST_WAIT)):
                time.sleep(0.1)  # its answer is being written
        self._server.shutdown()
        self._server.server_close()


def _labels(series: Series) -> dict[str, str]:
    return {name.replace(".", "_"): plain(str(value)) for name, value in series[1]}
