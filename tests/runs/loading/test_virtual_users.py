"""Each connection is a client of its own: its cookies, its pauses and its address."""

import asyncio
import json
import ssl
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import pytest
import trustme

from rubric.runs.ledger.journal import FOLDER, new_header
from support.cli import rubric
from support.serving import serve
from support.tiny import Tiny
from support.watched import report_of


@pytest.mark.parametrize("flags", [(), ("--rate", 400)])
def test_a_sticky_balancer_sees_a_client_for_each_connection(flags):
    api, turns, load = Tiny(), count(), Counter()

    @api.route("GET /tiles")
    async def tiles(call):
        await asyncio.sleep(0.002)
        backend = call.headers.get("cookie") or f"node={next(turns) % 4}"
        load[backend] += 1
        return 200, {}, {} if "cookie" in call.headers else {"set-cookie": backend}

    with serve(api) as url:
        report_of("run", url, "--requests", 400, *flags)
    assert len(load) == 4
    assert min(load.values()) >= 50


def test_users_pause_between_requests():
    api = Tiny()
    api.route("GET /tiles")(lambda call: (200, {}))
    with serve(api) as url:
        report = report_of(
            "run", url, "--duration", "1s", "--think", "200-300ms", "--concurrency", 10
        )
        both = rubric("run", url, "--think", "1s", "--rate", 5)
    assert 10 <= report["summary"]["total_requests"] <= 50
    assert (both.code, "--think and a rate" in both.text) == (2, True)


@contextmanager
def front_ends(addresses, tls=None):
    """One on each address, all on one port. Yields that, and their log."""
    api, seen = Tiny(), []
    api.route("GET /tiles")(None)
    api.route("GET /broken")(None)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_GET(self):
            seen.append((self.connection.getsockname()[0], self.headers["Host"]))
            body = json.dumps(api.document if self.path == "/openapi.json" else {}).encode()
            self.send_response(500 if self.path == "/broken" else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with ExitStack() as stack:
        port = 0
        for address in addresses:
            server = stack.enter_context(Server((address, port), Handler))
            port = server.server_address[1]
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
        yield port, seen


def test_connections_are_spread_over_the_addresses_that_answer():
    with front_ends(["127.0.0.1", "127.0.0.2"]) as (port, seen):
        flags = "--resolve", f"shop.test:{port}:127.0.0.1,127.0.0.3,127.0.0.2", "--include", "tiles"
        report = report_of(
            "run", f"http://shop.test:{port}", "--rate", 400, "--requests", 200, *flags
        )
    loads = Counter(address for address, _ in seen)
    assert report["suite_result"] == "SUITE PASSED"
    assert min(loads["127.0.0.1"], loads["127.0.0.2"]) >= 40


def test_a_resolved_name_is_used_for_the_host_the_handshake_and_the_certificate():
    authority, tls, names = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), set()
    authority.issue_cert("shop.test").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    tls.sni_callback = lambda connection, name, context: names.add(name)
    with front_ends(["127.0.0.1"], tls) as (port, seen):
        flags = "--ca-file", "ca.pem", "--resolve", f"shop.test:{port}:127.0.0.1"
        report = report_of("run", f"https://shop.test:{port}", *flags)
        assert (names, {host for _, host in seen}) == ({"shop.test"}, {f"shop.test:{port}"})
        wrong = rubric("run", f"https://other.test:{port}", *flags[:3], f"*:{port}:127.0.0.1")
    assert report.endpoints["GET /tiles"]["status"] == "PASSED"
    assert f"--resolve shop.test:{port}:127.0.0.1" in report["findings"][0]["curl"]
    assert "127.0.0.1 gets all that is meant for shop.test" in report.result.text
    assert (wrong.code, "certificate" in wrong.text) == (2, True)


def test_clean_up_goes_only_to_the_address_that_the_run_used():
    Path(FOLDER).mkdir(parents=True)
    header = new_header("http://localhost:9", "http://localhost:9", None, ["127.0.0.2"])
    Path(FOLDER, "run.jsonl").write_text(header.model_dump_json() + "\n")
    result = rubric("cleanup")
    assert (result.code, "--resolve localhost:9:127.0.0.2" in result.text) == (2, True)
