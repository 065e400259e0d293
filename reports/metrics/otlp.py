"""Pushes a run's totals to an OpenTelemetry collector, over HTTP, from a thread of its own."""

import logging
import threading
import time
import uuid
from collections import defaultdict

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import export as data
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from ... import __version__
from ...core.errors import UsageError
from ...core.text import plain
from ...core.urls import public_url
from .readings import BOUNDS, Metric, Readings, Series

_EVERY, _TIMEOUT = 2.0, 2.0  # seconds
_PATH = "/v1/metrics"
_CUMULATIVE = data.AggregationTemporality.CUMULATIVE


class Pushed:
    def __init__(self, readings: Readings, url: str) -> None:
        self.problem = ""
        self._readings, self._ending = readings, threading.Event()
        place, mark, query = url.partition("?")
        self._url = place.rstrip("/").removesuffix(_PATH) + _PATH + mark + query
        # It would log each retry, and the run's one warning says it all.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL + 1)
        self._exporter = _exporter(self._url)
        own = {
            "service.name": "rubric",
            "service.version": __version__,
            "service.instance.id": str(uuid.uuid4()),
        }
        self._resource = Resource(own).merge(Resource.create())
        if str(self._resource.attributes["service.name"]).startswith("unknown_service"):
            self._resource = self._resource.merge(Resource({"service.name": "rubric"}))
        self._thread = threading.Thread(target=self._push_until_the_end, daemon=True)
        self._thread.start()

    def finish(self, *, patient: bool) -> None:
        self._ending.set()
        self._thread.join(2 * _TIMEOUT if patient and not self.problem else _TIMEOUT / 4)
        if self._thread.is_alive():
            self._note_failure()

    def _push_until_the_end(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._ending.wait(_EVERY)
            if self._exporter.export(self._metrics()) is not data.MetricExportResult.SUCCESS:
                self._note_failure()
        self._exporter.shutdown()

    def _note_failure(self) -> None:
        self.problem = (
            f"The collector at {public_url(self._url)} did not take all of this run's metrics. The"
            " results are not affected."
        )

    def _metrics(self) -> data.MetricsData:
        reading, span = self._readings.latest, (self._readings.began, time.time_ns())
        sums: dict[Metric, list[data.NumberDataPoint]] = defaultdict(list)
        times: dict[Metric, list[data.HistogramDataPoint]] = defaultdict(list)
        for series, count in reading.counts.items():
            sums[series[0]].append(data.NumberDataPoint(_attributes(series), *span, count))
        for series, (counts, seconds) in reading.times.items():
            point = data.HistogramDataPoint(
                _attributes(series), *span, sum(counts), seconds, counts, BOUNDS, None, None
            )
            times[series[0]].append(point)
        metrics = [
            *(
                data.Metric(m.name, m.description, m.unit, data.Sum(it, _CUMULATIVE, True))
                for m, it in sums.items()
            ),
            *(
                data.Metric(m.name, m.description, m.unit, data.Histogram(it, _CUMULATIVE))
                for m, it in times.items()
            ),
        ]
        scope = data.ScopeMetrics(InstrumentationScope("rubric", __version__), metrics, "")
        return data.MetricsData([data.ResourceMetrics(self._resource, [scope], "")])


def _exporter(url: str) -> OTLPMetricExporter:
    """The library would log a header that it cannot read, token and all, and go on without it."""

    def refuse(record: logging.LogRecord) -> bool:
        raise UsageError(
            "OTEL_EXPORTER_OTLP_HEADERS, or its METRICS twin, holds a header that cannot be read.",
            "Write name=value, with commas between: Authorization=Bearer%20TOKEN.",
        )

    parser = logging.getLogger("opentelemetry.util.re")
    parser.addFilter(refuse)
    try:
        return OTLPMetricExporter(url, timeout=_TIMEOUT)
    finally:
        parser.removeFilter(refuse)


def _attributes(series: Series) -> dict[str, str | int]:
    return {name: plain(value) if isinstance(value, str) else value for name, value in series[1]}
