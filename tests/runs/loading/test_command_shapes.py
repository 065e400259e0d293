"""Load shapes, the notices and the search for capacity, through the real command."""

import asyncio
import time
from pathlib import Path

import pytest

from support.loaded import READ, THINGS, load
from support.plans import Store
from support.raw_server import after, by_path, raw_server, response


@pytest.mark.parametrize(
    "flags",
    [
        "--requests 151 --tier all",
        "--duration 0.5s --warmup 0.2s --workers 2",
        "--requests 150 --rate 5000 --workers 3",
    ],
)
def test_every_request_is_counted_once_and_the_cap_holds_in_every_phase(flags):
    store = Store()

    async def handler(seen):
        await asyncio.sleep(0.002)
        try:
            return await store(seen)
        except (ValueError, LookupError, TypeError):
            return response(400)

    with raw_server(handler) as server:
        run = load(server.url, f"{flags} --concurrency 4", THINGS | {"/a": READ})
    assert (server.count, server.most_in_flight, store.rows) == (run.sent, 4, set())
    assert run.measured == (run.report["settings"]["requests"] or run.measured) > 0
    assert run.report["transport"] == "HTTP/1.1"


@pytest.mark.parametrize("flags", ["--workers 2", "--rate 500"])
def test_logging_in_again_in_the_middle_of_the_load_stays_within_the_cap(flags):
    tokens = []

    async def handler(seen):
        if seen.target == "/token":
            await asyncio.sleep(0.1)
            tokens.append(f"token-number-{len(tokens)}")
            return response(200, {"access_token": tokens[-1], "expires_in": 2.3})
        await asyncio.sleep(0.01)
        used.add(seen.headers["authorization"])
        return response()

    used, login = set(), "--client-id me --client-secret hunter2 --token-url /token"
    with raw_server(handler) as server:
        run = load(server.url, f"--duration 2.5s --concurrency 2 {login} {flags}")
    assert (run.summary["passed"], server.most_in_flight) == (len(run.endpoints), 2)
    assert run.code == bool(run.summary["unsent_requests"])  # two connections cannot carry the rate
    assert len(used) >= 3


def test_a_constant_rate_sends_what_is_due():
    with raw_server() as server:
        run = load(server.url, "--rate 100 --duration 1.5s")
    assert run.measured + run.summary["unsent_requests"] == 150
    assert sum(second["requests"] for second in run.report["series"]) == run.measured
    assert run.summary["duration_seconds"] >= 1.5 and server.count == run.sent


def test_poisson_arrivals_follow_the_seed():
    def due(seed):
        run = load(server.url, f"--rate 1000 --arrival poisson --duration 0.4s --seed {seed}")
        return run.measured + run.summary["unsent_requests"]

    with raw_server() as server:
        first, again, other = due(1), due(1), due(2)
    assert first == again != other and 320 < first < 480


@pytest.mark.parametrize(
    ("flags", "due"),
    [("--rate 100 --ramp 1s --duration 1.5s", 100), ("--stage 0.5s:200 --stage 0.5s:0", 100)],
)
def test_a_changing_rate_sends_the_area_under_it(flags, due):
    with raw_server() as server:
        run = load(server.url, flags)
    assert run.measured + run.summary["unsent_requests"] == pytest.approx(due, abs=1)


def test_stages_of_concurrency():
    with raw_server(after(0.05)) as server:
        run = load(server.url, "--stage 0.3s:30 --stage 1s:30 --stage-level concurrency")
    assert (server.most_in_flight, server.count) == (30, run.sent)


def test_warm_up_is_sent_but_not_measured():
    with raw_server() as server:
        cold = load(server.url, "--rate 100 --requests 10")
        warm = load(server.url, "--rate 100 --requests 10 --warmup 0.5s")
    assert cold.measured == warm.measured == 10 and server.count == cold.sent + warm.sent
    assert warm.summary["setup_requests"] > cold.summary["setup_requests"] + 20


def test_weights_from_the_settings_file():
    Path("rubric.toml").write_text('[endpoints."GET /a"]\nweight = 3\n')
    with raw_server() as server:
        run = load(server.url, "--requests 200", ["/a", "/b"])
    assert [result["requests"] for result in run.endpoints.values()] == [150, 50]


def test_stopping_on_a_breach():
    handler = by_path(b=lambda seen: response(500 if server.count > 50 else 200))
    with raw_server(handler) as server:
        run = load(server.url, "--rate 200 --duration 100s --stop-on-breach", ["/a", "/b"])
    assert run.code == 1 and run.summary["duration_seconds"] < 50
    assert "GET /b had an error rate of" in run.text
    assert [result["status"] for result in run.endpoints.values()] == ["PASSED", "FAILED"]


def test_a_stall_of_a_second_shows_in_p95_but_not_in_the_service_time():
    def handler(seen):
        if server.count == 40:
            time.sleep(1)
        return response()

    with raw_server(handler) as server:
        run = load(server.url, "--rate 100 --requests 200 --concurrency 2 --p95-threshold 500")
    result = run.endpoints["GET /a"]
    assert result["service_p95_ms"] < 500 < 850 < result["p95_ms"]
    assert (result["status"], run.code) == ("DEGRADED", 1)
    assert "raise --concurrency" in run.text


def test_a_rate_that_rubric_cannot_send_is_owned_up_to():
    with raw_server() as server:
        run = load(server.url, "--rate 5000000 --duration 1s --workers 1")
    assert run.summary["unsent_requests"] > 4_000_000 and server.count == run.sent
    assert run.report["client"]["bottleneck"].startswith("Rubric was the bottleneck")
    assert "Rubric was the bottleneck" in run.text and "could not be sent" in run.text


def test_a_p95_from_few_answers_is_marked():
    with raw_server() as server:
        few, many = (load(server.url, f"--requests {n}").endpoints["GET /a"] for n in (58, 59))
    assert [(e["sample_size"], e["low_sample"]) for e in (few, many)] == [(58, True), (59, False)]


def test_capacity_names_the_endpoint_that_gives_way():
    lock = asyncio.Lock()

    async def narrow(seen):
        async with lock:  # at most 10 a second
            return await after(0.1)(seen)

    flags = "--duration 10s --max-rate 40 --p95-threshold 700"
    with raw_server(by_path(narrow=narrow)) as server:
        run = load(server.url, flags, ["/wide", "/narrow"], command="capacity")
    capacity = run.report["capacity"]
    assert capacity["limiting_endpoint"] == "GET /narrow" and "GET /narrow" in run.text
    assert 10 <= capacity["max_rate"] < 30
    assert [point["passed"] for point in capacity["curve"]].count(False) >= 1
    assert (run.code, server.count) == (0, run.sent)
