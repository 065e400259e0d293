"""Losing a worker or the parent, on this machine and on a real Dask cluster."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from rubric.core.errors import UsageError
from rubric.engine import cluster
from rubric.engine.execute import Control
from rubric.runs import measure
from support.plans import CREATES, DELETES, Store, plan, run, sent
from support.raw_server import raw_server

psutil = pytest.importorskip("psutil", reason="psutil comes with the distributed extra")

PARENT = """
import sys
sys.path[:0] = {path!r}
from support.plans import CREATES, plan, run
run(plan({url!r}, CREATES, duration=120, rate=50.0), workers=2, scheduler={scheduler!r})
"""


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def started(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def senders(pid):
    children = psutil.Process(pid).children()
    running = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in running if "rubric.engine.worker" in child.cmdline()]


def kill_once_it_has_sent(find):
    killed = []

    def watch(tally):
        if tally.requests and not killed:
            killed.append(find())
            killed[0].kill()

    return Control(on_tally=watch)


def check_that_the_load_stops_with_its_parent(scheduler):
    store = Store()
    with raw_server(store) as server:
        script = PARENT.format(path=sys.path, url=server.url, scheduler=scheduler)
        with started("-c", script):
            wait_for(lambda: len(store.rows) > 5)
        wait_for(lambda: not store.rows)
        count = server.count
        time.sleep(0.3)
        assert server.count == count


def test_a_lost_process_is_reported_and_its_share_is_not_sent_again():
    with raw_server() as server:
        control = kill_once_it_has_sent(lambda: senders(os.getpid())[0])
        tally = run(plan(server.url, requests=100, rate=50.0), workers=2, control=control)
    assert measure.client_health(tally).lost_workers == 1
    assert 50 <= tally.requests <= server.count < 100
    assert not senders(os.getpid())


def test_losing_every_worker_keeps_what_was_counted():
    with raw_server() as server:
        control = kill_once_it_has_sent(lambda: senders(os.getpid())[0])
        tally = run(plan(server.url, duration=120, rate=50.0), control=control)
    assert tally.requests and tally.stopped == "every worker was lost"


def test_the_load_stops_and_cleans_up_when_the_parent_is_killed():
    check_that_the_load_stops_with_its_parent(None)


# Dask's client leaves sockets of its own to the garbage collector, and tornado warns of its loop.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
class TestDask:
    @pytest.fixture(scope="class")
    @classmethod
    def dask(cls, tmp_path_factory):
        pytest.importorskip("distributed")
        file = tmp_path_factory.mktemp("dask") / "scheduler.json"
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        common = *local, "--scheduler-file", str(file)
        worker = "-m", "dask", "worker", "--no-nanny", "--nthreads", "1", *common
        with (
            started("-m", "dask", "scheduler", "--port", "0", *common),
            started(*worker) as first,
            started(*worker),
        ):
            wait_for(lambda: file.exists() and file.read_text().endswith("}"))
            address = json.loads(file.read_text())["address"]
            with raw_server() as server:
                probe = plan(server.url, requests=2)
                wait_for(lambda: run(probe, scheduler=address).client.workers == 2)
            yield address, first

    def test_two_workers_give_the_exact_count(self, dask):
        store = Store()
        with raw_server(store) as server:
            tally = run(plan(server.url, DELETES, CREATES, requests=501), scheduler=dask[0])
        assert tally.endpoints[DELETES.endpoint].statuses == {204: 251}
        assert tally.endpoints[CREATES.endpoint].statuses == {201: 250}
        assert (server.count, store.rows) == (sent(tally), set())
        assert server.most_in_flight <= 20
        assert (tally.client.workers, tally.client.lost_workers) == (2, 0)

    def test_the_load_stops_and_cleans_up_when_the_parent_is_killed(self, dask):
        check_that_the_load_stops_with_its_parent(dask[0])

    def test_it_survives_the_loss_of_a_worker(self, dask):
        store = Store()
        with raw_server(store) as server:
            load = plan(server.url, CREATES, requests=200, rate=50.0)
            tally = run(load, scheduler=dask[0], control=kill_once_it_has_sent(lambda: dask[1]))
            wait_for(lambda: not store.rows)  # the lost worker's sending process cleaned up too
        assert tally.client.lost_workers == 1
        assert 100 <= tally.requests <= len(store.names) < 200

    @pytest.mark.parametrize("address", ["tcp://127.0.0.1:1", "nonsense://127.0.0.1:1"])
    def test_no_scheduler(self, address, monkeypatch):
        pytest.importorskip("distributed")
        monkeypatch.setattr(cluster, "_CONNECT", 0.3)
        with pytest.raises(UsageError, match="dask scheduler"):
            run(plan("http://api.invalid"), scheduler=address)
