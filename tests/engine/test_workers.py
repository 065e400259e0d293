"""Many workers, and losing one or the parent: on this machine and on a real Dask cluster."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
import trustme

from rubric.engine.workers import cluster
from support import cli
from support.loaded import THINGS, Loaded, arguments, load
from support.plans import Store
from support.raw_server import raw_server

CREATES = "--include ^POST --no-races"
UNDER_WAY = 60  # more creates than set-up makes


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def senders():
    running = [p for p in psutil.Process().children() if p.status() != psutil.STATUS_ZOMBIE]
    return [child for child in running if "rubric.engine.workers.worker" in child.cmdline()]


def killing(store, find):
    """A handler that kills a process once the load is under way."""
    killed = []

    def handler(seen):
        if len(store.names) >= UNDER_WAY and not killed:
            killed.append(find())
            killed[0].kill()
        return store(seen)

    return handler


def load_apart(url, flags, paths):
    """In a process of its own, where whatever Dask logs is part of the output."""
    with cli.started(*arguments(url, flags, paths)) as process:
        text = process.communicate()[0]
    return Loaded(process.returncode, text)


def check_the_exact_count(flags):
    store = Store(create_seconds=0.002)
    with raw_server(store) as server:
        result = load_apart(
            server.url, f"--requests 501 --concurrency 5 --no-races {flags}", THINGS
        )
    assert sorted(endpoint["status_2xx"] for endpoint in result.endpoints.values()) == [250, 251]
    assert (server.count, server.most_in_flight, store.rows) == (result.sent, 5, set())
    client = result.report["client"]
    assert (result.code, client["workers"], client["lost_workers"]) == (0, 2, 0)


def check_the_loss(result, store):
    assert (result.code, result.report["client"]["lost_workers"]) == (1, 1)
    assert result.report["reasons"] == ["not every worker finished"]
    assert result.text.lower().count("lost") == 1 and "Lost 1 of 2 workers" in result.text
    created = result.endpoints["POST /things"]
    assert 200 <= created["status_2xx"] == created["requests"] < len(store.names) < 400


def check_that_the_load_stops_with_its_parent(flags):
    store = Store()
    with raw_server(store) as server:
        flags = f"{CREATES} --duration 120s --rate 200 {flags}"
        with cli.started(*arguments(server.url, flags, THINGS)):
            wait_for(lambda: len(store.names) > UNDER_WAY)
        # What the parent itself made in set-up is all that remains.
        wait_for(lambda: str(len(store.names)) not in store.rows)
        wait_for(lambda: is_quiet(server))
        assert len(store.rows) < UNDER_WAY / 2


def is_quiet(server):
    count = server.count
    time.sleep(0.5)
    return server.count == count


def test_two_processes_give_the_exact_count_and_unique_names():
    check_the_exact_count("--workers 2")


def test_a_lost_process_is_reported_and_its_share_is_not_sent_again():
    store = Store()
    with raw_server(killing(store, lambda: senders()[0])) as server:
        result = load(server.url, f"{CREATES} --requests 400 --rate 200 --workers 2", THINGS)
    check_the_loss(result, store)
    assert not senders()


def test_losing_every_worker_keeps_what_was_counted():
    with raw_server(killing(store := Store(), lambda: senders()[0])) as server:
        result = load(server.url, f"{CREATES} --duration 120s --rate 30 --workers 1", THINGS)
    assert 0 < result.measured < len(store.names)
    assert (result.code, result.report["reasons"]) == (1, ["every worker was lost"])


def test_the_load_stops_and_cleans_up_when_the_parent_is_killed():
    check_that_the_load_stops_with_its_parent("--workers 2")


@contextmanager
def dask(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "dask", *arguments], **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


# Dask's client leaves sockets of its own to the garbage collector, and tornado warns of its loop.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
class TestDask:
    @pytest.fixture(scope="class")
    @classmethod
    def workers(cls, tmp_path_factory):
        """A cluster over TLS, as docs/distributed.md sets it up."""
        pytest.importorskip("distributed")
        folder = tmp_path_factory.mktemp("dask")
        file, ca, own = (str(folder / name) for name in ("scheduler.json", "ca.pem", "own.pem"))
        issuer = trustme.CA()
        issuer.cert_pem.write_to_path(ca)
        issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        common = *local, "--scheduler-file", file, "--tls-ca-file", ca, "--tls-cert", own
        common += "--protocol", "tls"
        worker = "worker", "--no-nanny", "--nthreads", "1", *common
        with (
            dask("scheduler", "--port", "0", *common),
            dask(*worker) as first,
            dask(*worker),
            pytest.MonkeyPatch.context() as patch,
        ):
            patch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", ca)
            patch.setenv("DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT", own)
            wait_for(lambda: os.path.exists(file) and os.path.getsize(file))
            address = json.loads((folder / "scheduler.json").read_text())["address"]
            from distributed import Client, Security

            security = Security(tls_ca_file=ca, tls_client_cert=own)
            with Client(address, security=security, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=90)
            yield f"--scheduler {address}", first

    def test_two_workers_give_the_exact_count_and_unique_names(self, workers):
        check_the_exact_count(workers[0])

    def test_the_load_stops_and_cleans_up_when_the_parent_is_killed(self, workers):
        check_that_the_load_stops_with_its_parent(workers[0])

    def test_it_survives_the_loss_of_a_worker(self, workers):
        store = Store()
        with raw_server(killing(store, lambda: workers[1])) as server:
            flags = f"{CREATES} --requests 400 --rate 200 {workers[0]}"
            result = load_apart(server.url, flags, THINGS)
            wait_for(lambda: not store.rows)  # the lost worker's sending process cleaned up too
        check_the_loss(result, store)

    @pytest.mark.parametrize("address", ["tcp://127.0.0.1:1", "nonsense://127.0.0.1:1"])
    def test_no_scheduler_is_refused_before_any_request(self, address, monkeypatch):
        pytest.importorskip("distributed")
        monkeypatch.setattr(cluster, "_CONNECT", 0.3)
        with raw_server() as server:
            result = cli.rubric(*arguments(server.url, f"--scheduler {address}"))
        assert (result.code, server.count) == (2, 0)
        assert "`dask scheduler`" in " ".join(result.text.split())
