"""A bad server costs only the endpoints concerned, in bounded time and memory."""

import gzip
import subprocess
import sys
from dataclasses import replace
from operator import itemgetter

import pytest

from rubric.core import figures
from rubric.core.plan import EndpointPlan
from rubric.core.target import Credentials
from rubric.engine.http.body import BodyBuffer, Room
from support.cli import COMMAND
from support.loaded import arguments, load
from support.plans import get, plan, run, step
from support.raw_server import after, by_path, raw_server, response

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


async def drip(seen):
    await seen.write(response(200, b"", Content_Length=10**6))
    while True:
        await seen.write(b"x", pause=0.05)


async def endless(seen):
    await seen.write(CHUNKED)
    while True:
        await seen.write(b"40000\r\n" + bytes(0x40000) + b"\r\n", pause=0.005)


def test_each_kind_of_bad_answer_costs_only_its_own_endpoint():
    bomb = response(200, gzip.compress(bytes(50_000_000), 1), Content_Encoding="gzip")
    handlers = {
        "hang": after(60),
        "drip": drip,
        "endless": endless,
        "garbage": lambda seen: b"\xff\xfe\x00",
        "abort": lambda seen: seen.reset(),
        "bomb": lambda seen: bomb,
    }
    with raw_server(by_path(**handlers)) as server:
        paths = [f"/{name}" for name in [*handlers, "good"]]
        result = load(server.url, "--requests 28 --timeout 2", paths)
    expected = dict.fromkeys(paths[:3], ("FAILED", 0, 4, 0))
    expected |= dict.fromkeys(paths[3:5], ("FAILED", 0, 0, 4))
    expected |= dict.fromkeys(paths[5:], ("PASSED", 4, 0, 0))
    figures = itemgetter("status", "status_2xx", "timeouts", "connection_drops")
    assert {path: figures(result.endpoints[f"GET {path}"]) for path in paths} == expected
    assert (result.code, server.count) == (1, result.sent)
    assert result.endpoints["GET /hang"]["p50_ms"] is None
    assert result.endpoints["GET /bomb"]["checked_pct"] == 0
    assert (result.summary["timeouts"], result.summary["connection_drops"]) == (12, 8)


def test_an_endpoint_that_hung_in_set_up_is_not_given_every_connection():
    with raw_server(by_path(hang=after(60))) as server:
        flags = "--duration 1s --timeout 1.5 --concurrency 4"
        result = load(server.url, flags, ["/hang", "/good"])
    assert result.endpoints["GET /hang"]["timeouts"] == 2 + result.summary["further_requests"]
    assert result.endpoints["GET /good"]["status_2xx"] > 10


def test_under_a_rate_a_hanging_endpoint_leaves_connections_to_the_others():
    with raw_server(by_path(hang=after(60))) as server:
        sending = plan(
            server.url, get("/hang"), get("/good"), rate=100.0, duration=1.0, timeout=2.0
        )
        tally = run(sending)
    assert tally.endpoints["GET /good"].statuses == {200: 50}
    assert (tally.endpoints["GET /hang"].errors, tally.unsent_requests) == (15, 35)


def test_in_a_closed_loop_a_hanging_endpoint_does_not_starve_the_others():
    with raw_server(by_path(hang=after(60))) as server:
        endpoints = get("/hang"), get("/good")
        tally = run(plan(server.url, *endpoints, duration=1.5, concurrency=4, timeout=0.4))
    assert tally.endpoints["GET /good"].requests > 3 * tally.endpoints["GET /hang"].requests


def test_a_server_that_dies_ends_the_run_and_the_report_is_written():
    with raw_server(lambda seen: server.die() if server.count == 50 else response()) as server:
        result = load(server.url, "--duration 120s --concurrency 2")
    assert result.code == 1 and "the server stopped" in result.text.lower()
    counts, seconds = result.endpoints["GET /a"], result.summary["duration_seconds"]
    assert counts["status_2xx"] + result.summary["setup_requests"] >= 48 and seconds < 60
    assert 0 < counts["connection_drops"] < 40 * 2 * (seconds + 1)


def test_unfinished_bodies_share_a_fixed_amount_of_memory():
    room, megabyte = Room(), bytes(2**20)
    buffers = [BodyBuffer(room) for _ in range(100)]
    for buffer in buffers:
        for _ in range(11):
            buffer.add(megabyte)
    sizes = [len(buffer.take()) for buffer in buffers]
    assert sum(sizes) < 30 * 2**20 and min(sizes) == 64 * 1024
    assert room.left == Room().left


def test_time_to_first_byte_is_kept_for_streams():
    async def stream(seen):
        await seen.write(CHUNKED, pause=0.4)
        return b"1\r\nx\r\n0\r\n\r\n"

    with raw_server(by_path(stream=stream)) as server:
        tally = run(plan(server.url, get("/stream"), get("/plain"), requests=6))
    shown = figures.endpoint_figures(tally, "GET /stream")
    assert shown["first_byte_p95_ms"] < shown["p95_ms"] - 100
    assert figures.endpoint_figures(tally, "GET /plain")["first_byte_p95_ms"] is None


def test_cookies_go_back_to_the_server_but_never_replace_the_users():
    cookies = {
        "/set": ["node=7; Path=/; HttpOnly", "mine=theirs", "deep=1; Path=/deep", "bad\x01=1"],
        "/unset": ["node=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"],
        "/signup": ["session=other"],
    }

    def handler(seen):
        lines = "".join(f"Set-Cookie: {value}\r\n" for value in cookies.get(seen.target, ()))
        return f"HTTP/1.1 204 OK\r\n{lines}\r\n".encode()

    steps = step("/set"), step("/signup", method="POST"), step("/deep/x"), step("/unset"), step("/")
    with raw_server(handler) as server:
        sending = plan(server.url, EndpointPlan("all", steps), requests=5, concurrency=1)
        credentials = Credentials(cookies=(("mine", "1"),))
        run(replace(sending, target=replace(sending.target, credentials=credentials)))
    assert [seen.headers["cookie"] for seen in server.seen] == [
        "mine=1",
        "node=7; mine=1",
        "node=7; deep=1; mine=1",
        "node=7; mine=1",
        "mine=1",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on open files")
@pytest.mark.parametrize(("hard", "code", "words"), [(64, 2, "`ulimit -n`"), (512, 0, "PASSED")])
def test_the_limit_on_open_files_is_raised_or_named(hard, code, words):
    limited = "sh", "-c", f'ulimit -Sn 64 && ulimit -Hn {hard} && exec "$@"', "sh", *COMMAND
    with raw_server() as server:
        command = *limited, *arguments(server.url, "--requests 200 --concurrency 200")
        done = subprocess.run(command, capture_output=True, text=True)
    text = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == code and words in text and "Traceback" not in text
    assert server.count == 0 if code else server.connections >= 200
