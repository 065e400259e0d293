"""HTTP/2 on the fast path, against another implementation and against peers that misbehave."""

import asyncio
import ssl
from collections import Counter
from itertools import count

import anyio
import pytest
import trustme
from hyperframe.frame import GoAwayFrame

from rubric.core.exchange import Request
from rubric.core.target import Target, Transport
from rubric.engine.sender import open_sender
from support.h2_server import h2_server
from support.loaded import READ, load
from support.plans import get, plan, run
from support.raw_server import raw_server

H2 = Transport(http2=True, timeout=2)


def send(url, *requests):
    async def work():
        async with open_sender(Target(url, H2), 4) as sender:
            return [await sender.send(request) for request in requests]

    return anyio.run(work)


async def slowly(asked):
    await asyncio.sleep(0.01)
    asked.answer()


@pytest.mark.parametrize(("most", "connections"), [(100, 1), (8, 5)])
def test_streams_share_a_connection_as_far_as_the_server_allows(most, connections):
    with h2_server(slowly, most_streams=most) as server:
        tally = run(plan(server.url, transport=H2, requests=400, concurrency=40))
    assert (tally.endpoints["GET /"].statuses, tally.transport) == ({200: 400}, "HTTP/2")
    assert (len(server.peers), server.most_at_once, server.errors) == (
        connections,
        min(most, 40),
        [],
    )


def test_a_run_over_tls_counts_as_the_server_does():
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    tls.set_alpn_protocols(["h2"])
    with h2_server(slowly, tls) as server:
        result = load(
            server.url, "--http2 --ca-file ca.pem --requests 60 --workers 2", ["/a", "/b"]
        )
    assert (result.code, result.measured, result.report["transport"]) == (0, 60, "HTTP/2")
    assert result.sent == sum(peer.count for peer in server.peers)
    assert {it["checked_pct"] for it in result.endpoints.values()} == {100}


def test_large_bodies_and_headers_travel_both_ways_within_the_windows():
    async def echo(asked):
        asked.start(103)
        asked.start(x_long=asked.headers["x-long"][::-1])
        asked.write(bytes(asked.body), pad_length=7)
        asked.peer.h2.send_headers(asked.stream, [("x-sum", "1")], end_stream=True)

    body, long = bytes(range(256)) * 2000, "ab" * 20_000
    request = Request("POST", "/" + "p" * 300, (("X-Long", long), ("Connection", "close")), body)
    with h2_server(echo) as server:
        answers = send(server.url, request, request)
    assert [(it.status, it.body, it.headers["x-long"]) for it in answers] == [
        (200, body, long[::-1])
    ] * 2
    assert server.errors == []


@pytest.mark.parametrize("way", ["refuses", "goes away"])
def test_only_what_the_server_has_not_begun_is_sent_again(way):
    served, turns = Counter(), count()

    async def handler(asked):
        if way == "refuses" and next(turns) % 3 == 0:
            asked.peer.h2.reset_stream(asked.stream, 7)
        elif way == "refuses" or asked.stream <= 21:
            served[asked.headers["traceparent"]] += 1
            asked.answer()
        elif asked.stream == 23:
            asked.peer.transport.write(GoAwayFrame(last_stream_id=21).serialize())

    with h2_server(handler) as server:
        tally = run(
            plan(
                server.url,
                transport=Transport(http2=True, trace=True),
                requests=200,
                concurrency=16,
            )
        )
    assert tally.endpoints["GET /"].statuses == {200: 200}
    assert (len(served), set(served.values())) == (200, {1})


def _raw(data):
    return lambda asked: asked.peer.transport.write(data.replace(b"SID!", asked.stream.to_bytes(4)))


BREAKS = {
    "a huge frame": _raw(b"\xff\xff\xff\x00\x00SID!"),
    "bad headers": _raw(b"\x00\x00\x02\x01\x04SID!\xff\xff"),
    "data first": _raw(b"\x00\x00\x01\x00\x01SID!x"),
    "a short frame": _raw(b"\x00\x00\x01\x03\x00SID!x"),
    "a push": _raw(b"\x00\x00\x04\x05\x04SID!\x00\x00\x00\x02"),
    "endless headers": _raw(
        b"\x00\x00\x00\x01\x00SID!" + (b"\x00\x40\x00\x09\x00SID!" + b"a" * 16384) * 20
    ),
    "a wrong length": lambda asked: (asked.start(content_length="9"), asked.write(b"{}", end=True)),
    "a reset": lambda asked: asked.peer.h2.reset_stream(asked.stream, 2),
    "a crash": lambda asked: asked.peer.transport.abort(),
    "only refusals": lambda asked: asked.peer.h2.reset_stream(asked.stream, 7),
}


@pytest.mark.parametrize("way", BREAKS)
def test_a_peer_that_breaks_the_protocol_costs_only_that_endpoint(way):
    async def handler(asked):
        return BREAKS[way](asked) if asked.path == "/bad" else await slowly(asked)

    with h2_server(handler) as server:
        tally = run(
            plan(server.url, get("/good"), get("/bad"), transport=H2, requests=60, concurrency=8)
        )
    assert tally.endpoints["GET /good"].statuses == {200: 30}
    outcomes = {outcome for _, outcome in tally.endpoints["GET /bad"].outcomes}
    assert outcomes <= {"garbled", "dropped"}
    assert tally.endpoints["GET /bad"].errors == 30


def test_a_server_that_knows_only_http1_and_a_header_that_cannot_travel_are_named():
    with raw_server(lambda seen: b"HTTP/1.1 400 Bad Request\r\n\r\n") as server:
        plain, odd = send(server.url, Request("GET", "/"), Request("GET", "/", (("A", "\0"),)))
    assert (plain.outcome, plain.detail) == ("garbled", "the server does not speak HTTP/2")
    assert odd.outcome == "unsent"


def test_an_endless_stream_is_given_up_without_its_connection():
    async def ticks(asked):
        asked.start(content_type="text/event-stream")
        while True:
            asked.write(b"data: 1\n\n")
            await asyncio.sleep(0.02)

    events = {
        "get": {"responses": {"200": {"description": "", "content": {"text/event-stream": {}}}}}
    }
    with h2_server(lambda asked: ticks(asked) if asked.path == "/t" else slowly(asked)) as server:
        result = load(
            server.url, "--http2 --requests 20 --stream-time 0.1", {"/t": events, "/a": READ}
        )
    assert (result.code, result.endpoints["GET /t"]["stream"]["cut"]) == (0, 10)
    assert len(server.peers) < 8
