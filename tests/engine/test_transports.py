"""TLS and proxies, and the messages when a connection cannot be made."""

import ssl
from contextlib import aclosing
from dataclasses import replace

import anyio
import pytest
import trustme
from fastapi import FastAPI

import rubric
from rubric.core.errors import RubricError
from rubric.core.exchange import Failure, Request
from rubric.core.target import Target, Transport
from rubric.engine.sender import open_sender
from rubric.target.discover.fetch import Fetcher
from rubric.target.fetch import check_reachable, http_client
from support.loaded import load
from support.plans import CREATES, Store, get, plan, run, sent
from support.raw_server import after, by_path, raw_server, response


@pytest.fixture
def issuer():
    issuer = trustme.CA()
    issuer.cert_pem.write_to_path("ca.pem")
    return issuer


@pytest.fixture
def tls(issuer):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer.issue_cert("127.0.0.1").configure_cert(context)
    return context


def complaint(url, **transport):
    with pytest.raises(RubricError) as caught:
        anyio.run(check_reachable, Target(url, Transport(**transport)))
    return str(caught.value)


def send(url, *requests, **transport):
    async def main():
        async with open_sender(Target(url, Transport(**transport)), 1) as sender:
            return [await sender.send(request) for request in requests], sender.name

    return anyio.run(main)


def test_load_over_tls(tls):
    store = Store()
    with raw_server(store, tls=tls) as server:
        transport = Transport(allow_self_signed=True)
        tally = run(plan(server.url, CREATES, transport=transport, requests=50, concurrency=3))
    assert tally.endpoints["POST /things"].statuses == {201: 50}
    assert (server.count, store.rows, tally.transport) == (sent(tally), set(), "HTTP/1.1")


def test_a_certificate_is_checked_unless_the_user_says_otherwise(tls, tmp_path):
    ca_file = str(tmp_path / "ca.pem")
    with raw_server(tls=tls) as server:
        assert "--allow-self-signed" in complaint(server.url)
        assert "does not verify" in complaint(
            server.url.replace("127.0.0.1", "localhost"), ca_file=ca_file
        )
        assert send(server.url, Request("GET", "/"))[0][0].failure is Failure.REFUSED
        anyio.run(check_reachable, Target(server.url, Transport(ca_file=ca_file)))
        assert server.count == 0
        assert send(server.url, Request("GET", "/"), ca_file=ca_file)[0][0].status == 200


def test_a_client_certificate(issuer, tls, tmp_path):
    issuer.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    issuer.issue_cert("me.invalid").private_key_and_cert_chain_pem.write_to_path("me.pem")
    mine = {"allow_self_signed": True, "client_cert": str(tmp_path / "me.pem")}
    with raw_server(tls=tls) as server:
        assert send(server.url, Request("GET", "/"), **mine)[0][0].status == 200
        assert send(server.url, Request("GET", "/"), allow_self_signed=True)[0][0].failure


@pytest.mark.parametrize("setting", ["ca_file", "client_cert"])
@pytest.mark.parametrize("content", [None, b"", b"not a certificate"])
def test_an_unusable_certificate_file_is_named(tmp_path, setting, content):
    path = tmp_path / "wrong.pem"
    if content is not None:
        path.write_bytes(content)
    assert "wrong.pem" in complaint("https://127.0.0.1:1", **{setting: str(path)})


def test_skipping_checks_is_for_the_target_alone(tls):
    async def main():
        async with aclosing(Fetcher(Target(own.url, Transport(allow_self_signed=True)))) as fetcher:
            assert (await fetcher.get(own.url)).status == 200
            with pytest.raises(RubricError, match="does not verify"):
                await fetcher.get(other.url)

    with raw_server(tls=tls) as own, raw_server(tls=tls) as other:
        anyio.run(main)


def test_a_redirect_is_not_followed_and_the_environments_proxy_is_not_used(monkeypatch):
    async def main():
        async with http_client(Target(server.url)) as client:
            return (await client.get(server.url)).status_code

    with raw_server() as other, raw_server(lambda _: response(302, Location=other.url)) as server:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.delenv("NO_PROXY", raising=False)
        assert anyio.run(main) == 302
    assert other.count == 0


def test_no_server_and_no_proxy():
    with raw_server() as server:
        pass
    assert "Start the server" in complaint(server.url)
    message = complaint("http://api.invalid", proxy=server.url.replace("//", "//me:hunter2@"))
    assert "the proxy" in message and "hunter2" not in message
    assert "http://host:port" in complaint("http://api.invalid", proxy="ftp://127.0.0.1:1")


def test_load_through_a_proxy():
    with raw_server() as proxy:
        transport = Transport(proxy=proxy.url)
        sending = plan("http://api.invalid", get("/a?b=%20"), transport=transport, concurrency=4)
        tally = run(sending)
    assert proxy.counts() == {"GET http://api.invalid/a?b=%20": 100}
    assert proxy.connections == 4
    assert tally.transport == "HTTP/1.1 through a proxy (httpx)"


def test_httpx_names_failures_as_the_fast_path_does():
    handler = by_path(
        hang=after(30), drop=lambda s: s.close(), reset=lambda s: s.reset(), junk=lambda s: b"?\n\n"
    )
    paths = "/hang", "/drop", "/reset", "/junk", "/good"
    requests = [*(Request("GET", p) for p in paths), Request("GET", "/", (("A", "\0"),))]
    with raw_server(lambda seen: handler(replace(seen, target=seen.target[18:]))) as proxy:
        exchanges, name = send("http://api.invalid", *requests, proxy=proxy.url, timeout=2)
    outcomes = [exchange.outcome for exchange in exchanges]
    assert outcomes == ["timeout", "dropped", "dropped", "garbled", 200, "unsent"]
    assert name == "HTTP/1.1 through a proxy (httpx)"


def test_a_server_that_declines_http2_gets_the_fast_path(tls):
    with raw_server(tls=tls) as server:
        [answer], name = send(server.url, Request("GET", "/"), http2=True, allow_self_signed=True)
    assert (answer.status, name) == (200, "HTTP/1.1")


def test_the_report_names_the_proxy_and_nothing_goes_round_it():
    with raw_server() as server, raw_server() as proxy:
        result = load(server.url, f"--proxy {proxy.url} --workers 2")
    assert (result.code, server.connections) == (0, 0)
    assert proxy.counts() == {f"GET {server.url}/a": result.sent}
    assert result.report["transport"] == "HTTP/1.1 through a proxy (httpx)"


def test_the_report_names_an_app():
    app, calls = FastAPI(), []

    @app.get("/a")
    async def read() -> dict:
        calls.append(1)
        return {}

    result = rubric.run(app, requests=30, p95_threshold=20_000)
    assert result.passed and result.transport == "ASGI (httpx)"
    assert len(calls) == 30 + result.summary.setup_requests
