"""Metrics, traces and the dashboard, while a run goes on."""

import asyncio
import re
import socket
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from rubric.reports.history import History
from rubric.reports.running import running_in
from rubric.server.app import create_app
from support.cli import rubric
from support.loaded import arguments, load
from support.raw_server import after, by_path, raw_server, response


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def flaky():
    turns = count()
    return by_path(b=lambda seen: response(500 if next(turns) % 30 == 29 else 200))


def expected(result):
    found = {
        (name[4:], code): it[f"status_{code[0]}xx"]
        for name, it in result.endpoints.items()
        for code in ("200", "500")
    }
    return {key: count for key, count in found.items() if count}


def test_the_last_scrape_has_the_reports_counts():
    port, pages, done = free_port(), [], threading.Event()

    def scrape():
        with httpx.Client(trust_env=False) as client:
            while not done.wait(0.1):
                with suppress(httpx.TransportError):
                    pages.append(client.get(f"http://127.0.0.1:{port}/metrics").text)

    threading.Thread(target=scrape, daemon=True).start()
    with raw_server(flaky()) as server:
        result = load(server.url, f"--rate 100 --requests 100 --prometheus {port}", ["/a", "/b"])
    done.set()
    samples = [it for family in text_string_to_metric_families(pages[-1]) for it in family.samples]
    counts = {
        (it.labels["url_template"], it.labels["http_response_status_code"]): it.value
        for it in samples
        if it.name == "rubric_requests_total"
    }
    assert counts == expected(result)
    assert (
        sum(it.value for it in samples if it.name == "http_client_request_duration_seconds_count")
        == result.measured
    )
    assert len(set(pages)) > 2  # it grew while the run went on


def test_a_collector_gets_the_reports_counts():
    with raw_server(flaky()) as server, raw_server(lambda seen: response(body=b"")) as collector:
        result = load(server.url, f"--requests 100 --otlp {collector.url}", ["/a", "/b"])
    assert {seen.target for seen in collector.seen} == {"/v1/metrics"}
    [resource] = ExportMetricsServiceRequest.FromString(collector.seen[-1].body).resource_metrics
    metrics = {metric.name: metric for metric in resource.scope_metrics[0].metrics}
    counts = {}
    for point in metrics["rubric.requests"].sum.data_points:
        said = {it.key: it.value.string_value or str(it.value.int_value) for it in point.attributes}
        counts[said["url.template"], said["http.response.status_code"]] = point.as_int
    assert counts == expected(result)
    points = metrics["http.client.request.duration"].histogram.data_points
    assert sum(sum(point.bucket_counts) for point in points) == result.measured
    assert "The collector" not in str(result.report["warnings"])


@pytest.mark.parametrize("way", ["down", "slow"])
def test_a_collector_that_fails_gives_one_warning(way):
    with raw_server() as server, raw_server(after(30)) as slow:
        url = slow.url if way == "slow" else f"http://127.0.0.1:{free_port()}"
        result = load(server.url, f"--otlp {url}")
    assert (result.code, result.text.count("did not take")) == (0, 1)


def test_a_port_that_is_taken_is_refused_before_anything_is_sent():
    with raw_server() as server:
        result = rubric(*arguments(server.url, f"--prometheus {server.url.rpartition(':')[2]}"))
    assert (result.code, server.count, "cannot listen" in result.text) == (2, 0, True)


def test_each_request_has_a_trace_and_the_slowest_and_the_failed_are_named():
    turns, odd = count(), {}

    async def handler(seen):
        turn = next(turns)
        odd[turn] = seen.headers["traceparent"].split("-")[1]
        await asyncio.sleep(0.5 * (turn == 40))
        return response(503 if turn == 60 else 200)

    with raw_server(handler) as server:
        result = load(server.url, "--trace --requests 200 --workers 2 --html r.html")
    parents = [seen.headers["traceparent"] for seen in server.seen]
    assert all(re.fullmatch("00-[0-9a-f]{32}-[0-9a-f]{16}-01", it) for it in parents)
    assert len(set(parents)) == len(parents)
    endpoint = result.endpoints["GET /a"]
    assert endpoint["slowest_traces"][0]["trace_id"] == odd[40]
    assert [(it["trace_id"], it["outcome"]) for it in endpoint["failed_traces"]] == [
        (odd[60], "503")
    ]
    assert odd[60] in result.text
    assert odd[40] in Path("r.html").read_text()


def test_the_dashboard_shows_a_run_while_it_goes_on_and_not_after():
    pages, turns = [], count()
    client = TestClient(create_app(History()), base_url="http://localhost")

    async def handler(seen):
        if next(turns) == 75:
            pages.extend(
                [(await asyncio.to_thread(client.get, it)).text for it in ("/", "/running")]
            )
        return response()

    with raw_server(handler) as server:
        load(server.url, "--rate 50 --requests 90")
    assert "Going on now" in pages[0]
    assert (server.url in pages[1], "p95 ms" in pages[1]) == (True, True)
    assert "No run is going on" in client.get("/running").text


def test_a_killed_run_is_not_shown():
    Path("running").mkdir()
    Path("running/1.json").write_text('{"command": "run", "url": "u", "started_at": ""}')
    assert (running_in(Path()), list(Path("running").iterdir())) == ([], [])


def test_a_collectors_header_that_cannot_be_read_is_refused_and_not_shown(monkeypatch, capfd):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer swordfish")
    with raw_server() as server:
        result = rubric(*arguments(server.url, f"--otlp {server.url}"))
    assert (result.code, "name=value" in result.text) == (2, True)
    assert "swordfish" not in result.text + "".join(capfd.readouterr())
