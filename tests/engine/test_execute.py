"""Counts, caps, chains and stopping, against a real server."""

import asyncio
import math
import threading
from dataclasses import replace

import anyio
import pytest
from hdrh.histogram import HdrHistogram

from rubric.core import figures
from rubric.core.capture import Capture, Source
from rubric.core.case import Tier
from rubric.core.errors import UsageError
from rubric.core.plan import EndpointPlan, Pool, Step
from rubric.core.target import Credentials, Transport
from rubric.engine.execute import automatic_workers, execute
from rubric.engine.workers.coordinator import Control
from support.plans import CREATES, DELETE, DELETES, Store, get, plan, run, sent, step
from support.raw_server import after, by_path, raw_server, response

NEEDS_ID = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}


def stop_when(condition, force=False):
    def watch(tally):
        if condition():
            control.stop.requested, control.stop.forced = True, force

    control = Control(on_tally=watch)
    return control


@pytest.mark.parametrize("workers", [1, 3])
def test_the_servers_count_is_the_sum_of_the_three_counts(workers):
    store = Store()
    with raw_server(store) as server:
        endpoints = DELETES, replace(CREATES, weight=2), get("/a")
        tally = run(plan(server.url, *endpoints, requests=400, warmup=0.1), workers=workers)
    assert {name: dict(counts.statuses) for name, counts in tally.endpoints.items()} == {
        "POST /things": {201: 200},  # no 409, so the names were unique over all workers
        "DELETE /things/{id}": {204: 100},  # no 404, so each had a fresh row
        "GET /a": {200: 100},
    }
    assert tally.setup_requests and tally.cleanup_requests
    assert server.count == sent(tally)
    assert not store.rows and not tally.leftover_count
    assert tally.serials_used >= len(store.names)
    assert sum(second.requests for second in figures.series(tally)) == 400
    assert sum(sample.count for sample in tally.samples) == 400
    assert tally.client.workers == workers


@pytest.mark.parametrize(
    ("workers", "load"), [(1, {}), (2, {}), (2, {"rate": 5000.0}), (1, {"warmup": 0.1})]
)
def test_requests_in_flight_never_exceed_the_concurrency(workers, load):
    store = Store()

    async def slow(seen):
        await asyncio.sleep(0.02)
        return await store(seen)

    with raw_server(slow) as server:
        tally = run(plan(server.url, CREATES, requests=70, concurrency=7, **load), workers=workers)
    assert server.most_in_flight == 7
    assert tally.requests == 70


def test_connections_are_kept_alive():
    with raw_server() as server:
        run(plan(server.url, requests=300, concurrency=5))
    assert (server.count, server.connections) == (300, 5)


def test_more_workers_than_requests_or_connections():
    with raw_server() as server:
        tally = run(plan(server.url, requests=2), workers=8)
    assert (server.count, tally.requests, tally.client.workers) == (2, 2, 2)


def test_a_plan_with_nothing_to_send():
    assert run(plan("http://127.0.0.1:1", get("/a", weight=0), duration=60)).requests == 0


def test_percentiles_follow_what_the_server_did_and_leave_out_4xx():
    delays = iter([0.3] * 3 + [0.05] * 17)

    async def handler(seen):
        if seen.target == "/bad":
            return response(422)
        return await after(next(delays))(seen)

    mixed = EndpointPlan("GET /x", (step("/good"), step("/bad", Tier.MALFORMED)))
    with raw_server(handler) as server:
        tally = run(plan(server.url, mixed, requests=40))
    shown = figures.endpoint_figures(tally, "GET /x")
    assert 50 <= shown["p50_ms"] < 300 <= shown["p95_ms"]
    assert (shown["sample_size"], shown["low_sample"]) == (20, True)
    assert shown["tiers"]["malformed"].status_4xx == 20
    decoded = HdrHistogram.decode(shown["histogram"])
    assert decoded.get_value_at_percentile(95) / 1000 == shown["p95_ms"]


def test_a_delete_alone_is_supplied_with_rows_as_set_up():
    store = Store()
    with raw_server(store) as server:
        tally = run(plan(server.url, DELETES, requests=30))
    assert tally.endpoints[DELETES.endpoint].statuses == {204: 30}
    assert (tally.setup_requests, tally.cleanup_requests, server.count) == (30, 0, 60)


def test_a_delete_whose_supply_fails_goes_to_an_id_that_cannot_exist():
    with raw_server(lambda seen: response(404)) as server:
        tally = run(plan(server.url, DELETES, requests=3))
    assert server.counts() == {"POST /things": 3, "DELETE /things/none": 3}
    assert server.count == sent(tally)


def test_a_row_that_a_delete_may_have_removed_is_only_cleaned_up_and_404_is_gone():
    store = Store()

    async def deletes_then_crashes(seen):
        answer = await store(seen)
        return response(500) if b" 204 " in answer else answer

    with raw_server(deletes_then_crashes) as server:
        tally = run(plan(server.url, DELETES, requests=5, concurrency=1))
    assert tally.endpoints[DELETES.endpoint].statuses == {500: 5}
    assert (tally.cleanup_requests, tally.leftover_count) == (5, 0)


def test_a_refused_malformed_delete_hands_its_row_back():
    store = Store()
    bad = Step(replace(DELETE, headers=(("Bad", (b"1",)),)), Tier.MALFORMED, consumes="things")
    with raw_server(lambda s: response(400) if "bad" in s.headers else store(s)) as server:
        tally = run(plan(server.url, EndpointPlan("DELETE /x", (bad,)), requests=5, concurrency=1))
    assert (tally.setup_requests, tally.cleanup_requests, store.rows) == (1, 1, set())


def test_more_rows_than_memory_holds_are_all_deleted():
    store = Store()
    with raw_server(store) as server:
        tally = run(plan(server.url, CREATES, requests=3300))
    assert (tally.cleanup_requests, store.rows) == (3300, set())


def test_what_cannot_be_deleted_is_counted_and_the_clean_up_gives_up():
    store = Store()
    with raw_server(lambda s: response(403) if s.method == "DELETE" else store(s)) as server:
        tally = run(plan(server.url, CREATES, requests=500))
    assert tally.leftover_count == 500
    assert tally.cleanup_requests < 250 and server.count == sent(tally)


def test_a_clean_up_that_hangs_ends():
    store = Store()
    with raw_server(lambda s: after(60)(s) if s.method == "DELETE" else store(s)) as server:
        tally = run(plan(server.url, CREATES, requests=50, concurrency=2, timeout=0.5))
    assert tally.leftover_count == 50 and tally.cleanup_requests <= 3


def test_a_failed_clean_up_request_is_tried_once_more():
    store, tried = Store(), set()

    def flaky(seen):
        first = seen.method == "DELETE" and seen.target not in tried
        tried.add(seen.target)
        return response(503) if first else store(seen)

    with raw_server(flaky) as server:
        tally = run(plan(server.url, CREATES, requests=4))
    assert (tally.cleanup_requests, store.rows, tally.leftover_count) == (8, set(), 0)


def test_a_server_that_fails_when_deletes_overlap_is_cleaned_up_one_at_a_time():
    store = Store()

    async def locking(seen):
        if seen.method == "DELETE":
            crowded = server.in_flight > 1
            await asyncio.sleep(0.002)
            if crowded or server.in_flight > 1:
                return response(500)
        return await store(seen)

    with raw_server(locking) as server:
        tally = run(plan(server.url, CREATES, requests=300))
    assert (store.rows, tally.leftover_count, server.count) == (set(), 0, sent(tally))
    assert tally.cleanup_requests > 300


@pytest.mark.parametrize("kind", ["text", "location"])
def test_an_id_is_read_from_a_bare_body_or_the_location(kind):
    keys = ["1e5", "22", "a-b"]

    def handler(seen):
        if seen.method == "DELETE":
            return response(204, b"")
        key = keys[server.count - 1]
        if kind == "location":
            return response(201, Location=f"/things/{key}")
        return response(201, f"{key}\n".encode(), Content_Type="text/plain")

    create = replace(CREATES.steps[0], capture=Capture("things", {"id": Source(kind)}))
    with raw_server(handler) as server:
        run(plan(server.url, replace(CREATES, steps=(create,)), requests=3, concurrency=1))
    assert sorted(seen.target for seen in server.seen[3:]) == [f"/things/{key}" for key in keys]


def test_creates_with_no_delete_or_no_id_are_reported():
    answers = iter([response(201, {"id": 5}), response(201, b"done")])
    with raw_server(lambda seen: next(answers)) as server:
        tally = run(replace(plan(server.url, CREATES, requests=2), pools={"things": Pool()}))
    assert tally.leftover_count == 1
    assert tally.untracked == {"POST /things": 1}


def test_creates_in_flight_at_the_end_of_the_time_are_cleaned_up():
    store = Store(create_seconds=0.5)
    with raw_server(store) as server:
        tally = run(plan(server.url, CREATES, duration=0.2, concurrency=4))
    assert (tally.requests, tally.cleanup_requests, store.rows) == (4, 4, set())
    assert tally.seconds == pytest.approx(0.2)


def test_a_stop_waits_for_creates_but_not_for_reads():
    store = Store(create_seconds=1.8)
    with raw_server(by_path(things=store, hang=after(60))) as server:
        load = plan(server.url, CREATES, get("/hang"), duration=60, concurrency=4)
        tally = run(load, control=stop_when(lambda: server.count == 4))
    assert tally.endpoints.keys() == {"POST /things"}
    assert not store.rows and server.count == sent(tally)


def test_a_forced_stop_lists_what_it_leaves():
    store = Store()
    with raw_server(store) as server:
        load = plan(server.url, CREATES, duration=60, rate=50.0)
        tally = run(load, control=stop_when(lambda: len(store.rows) > 3, force=True))
    assert tally.cleanup_requests == 0
    assert tally.leftover_count + tally.untracked.total() == len(store.rows)


def test_a_cancelled_phase_still_cleans_up():
    store = Store()

    async def main():
        with anyio.CancelScope() as scope:
            control = Control(on_tally=lambda tally: store.rows and scope.cancel())
            await execute(plan(server.url, CREATES, duration=60, rate=50.0), control=control)

    with raw_server(store) as server:
        anyio.run(main)
    assert store.names and not store.rows


def test_new_credentials_reach_every_worker_and_halt_ends_the_phase():
    def watch(tally):
        if tally.requests:
            control.set_credentials(fresh)
        recent = server.seen[-20:]
        if len(recent) == 20 and all(seen.headers.get("x-key") == "new" for seen in recent):
            control.halt()

    fresh, control = Credentials((("X-Key", "new"),)), Control(on_tally=watch)
    with raw_server() as server:
        tally = run(plan(server.url, duration=60, rate=100.0), workers=2, control=control)
    assert "x-key" not in server.seen[0].headers
    assert tally.seconds < 60 and not control.halting


def test_stopping_on_a_breach():
    with raw_server(by_path(bad=lambda seen: response(500))) as server:
        endpoints = get("/good", p95_ms=math.inf), get("/bad", p95_ms=math.inf)
        tally = run(plan(server.url, *endpoints, duration=60, rate=200.0, stop_on_breach=True))
    assert tally.stopped == "GET /bad had an error rate of 100.0%, above 1%"
    assert tally.seconds < 60


def test_every_small_answer_is_checked_and_each_kind_is_sampled_once():
    bodies = iter([{"id": 1}] * 50 + [{"id": "x"}, b"{", {"id": "y"}] + [{"id": 2}] * 47)
    with raw_server(lambda seen: response(200, next(bodies))) as server:
        tally = run(plan(server.url, get("/a", NEEDS_ID), requests=100, concurrency=1))
    kinds = {(sample.miss and sample.miss.kind): sample.count for sample in tally.samples}
    assert kinds == {None: 97, "type id": 2, "json ": 1}
    assert figures.endpoint_figures(tally, "GET /a")["checked_pct"] == 100


def test_large_answers_are_sampled_and_the_share_is_reported():
    answer = response(200, [{"id": n} for n in range(100_000)] + [{}])
    with raw_server(lambda seen: answer) as server:
        tally = run(plan(server.url, get("/a", {"items": NEEDS_ID}), requests=60, concurrency=4))
    assert 0 < figures.endpoint_figures(tally, "GET /a")["checked_pct"] < 100
    [missed] = [sample for sample in tally.samples if sample.miss]
    assert (missed.miss.where, len(missed.exchange.body), missed.exchange.cut) == (
        "[*]",
        4096,
        True,
    )


def test_an_error_remembers_how_few_requests_were_in_flight():
    async def handler(seen):
        await asyncio.sleep(0.02)
        return response(500) if seen.target == "/always" or server.in_flight > 4 else response()

    with raw_server(handler) as server:
        crowded = run(plan(server.url, get("/crowded"), requests=24, concurrency=8))
        alone = run(plan(server.url, get("/always"), requests=3, concurrency=1))
    assert [s.min_in_flight > 4 for s in crowded.samples if s.exchange.status == 500] == [True]
    assert [(s.min_in_flight, s.count) for s in alone.samples] == [(1, 3)]


def test_rules_see_every_answer():
    from rubric.rules.files import parse_rubric

    text = "name: ids\ncriteria: [{id: odd, type: structural, assert: 'body.id % 2 == 1'}]"
    with raw_server(Store()) as server:
        load = plan(server.url, CREATES, requests=10)
        tally = run(replace(load, rules=(parse_rubric(text, "ids.yaml"),)))
    count = tally.rules.of(0, "POST /things")
    assert (count.checked, count.missed) == (10, 5)


def test_an_app_is_called_in_this_process():
    threads = set()

    async def app(scope, receive, send):
        threads.add(threading.get_ident())
        if scope["path"] == "/crash":
            raise RuntimeError
        if scope["path"] != "/mute":
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": b"{}"})

    endpoints = get("/a"), get("/crash"), get("/mute")
    load = plan("http://app.invalid", *endpoints, transport=Transport(app=app), requests=30)
    tally = run(load)
    assert [tally.endpoints[e.endpoint].errors for e in endpoints] == [0, 10, 10]
    assert (tally.transport, threads) == ("ASGI (httpx)", {threading.get_ident()})
    with pytest.raises(UsageError, match="other workers cannot call it"):
        run(load, workers=2)


@pytest.mark.parametrize(
    ("load", "cores", "expected"),
    [
        ({}, 64, 1),
        ({"requests": 1000, "concurrency": 500}, 64, 1),
        ({"duration": 60, "concurrency": 500}, 3, 1),
        ({"duration": 60, "concurrency": 500}, 8, 4),
        ({"duration": 60, "rate": 5000}, 64, 1),
        ({"duration": 60, "rate": 50_000}, 64, 3),
    ],
)
def test_automatic_workers(load, cores, expected):
    assert automatic_workers(plan("http://x.invalid", **load).load, cores) == expected
