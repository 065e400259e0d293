"""Shards on a Dask cluster.

Each Dask worker starts the same sending process that a local run uses, and relays for it. The
relay is `Client.run`, not a task: Dask reruns a task whose worker is lost, and cannot cancel one
that is running. A relay that is not called for `LEASE` seconds stops its load.
"""

import asyncio
import contextlib
import pickle
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

import anyio

from ... import __version__
from ...core.errors import RubricError, UsageError, needs_extra
from ..load.protocol import Signal, ToShard
from .links import ProcessLink, ShardLink

LEASE = 8.0
_POLL = 0.4
_CONNECT = 10.0

_relays: dict[str, "_Relay"] = {}  # on a Dask worker, by shard


def dask_client_type() -> Any:
    with needs_extra("distributed", "--scheduler"):
        from distributed import Client
    return Client


@contextlib.asynccontextmanager
async def cluster_links(
    address: str, wanted: int | None, most: int
) -> AsyncIterator[Sequence[ShardLink]]:
    client = await _connect(address)
    links: list[_ClusterLink] = []
    try:
        workers = await _workers(client, address)
        count = min(wanted or len(workers), most)
        links = [_ClusterLink(client, workers[n % len(workers)]) for n in range(count)]
        yield links
    finally:
        with anyio.move_on_after(_CONNECT, shield=True):
            for link in links:
                link.task.cancel()
            await asyncio.gather(*(link.task for link in links), return_exceptions=True)
            await client.close()


async def _connect(address: str) -> Any:
    client_type, client = dask_client_type(), None
    try:
        client = client_type(address, asynchronous=True, set_as_default=False, timeout=_CONNECT)
        return await client
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        if client:
            await client.close()
        raise UsageError(
            f"Cannot connect to the Dask scheduler at {address}: {error}",
            "Start it with `dask scheduler` and give its address, such as tcp://host:8786. For"
            " tls://, set Dask's DASK_DISTRIBUTED__COMM__TLS__ variables.",
        ) from error


async def _workers(client: Any, address: str) -> list[str]:
    """Those that have joined, once each has shown that it runs this version of Rubric."""
    with anyio.move_on_after(_CONNECT):
        await client.wait_for_workers(1)
    versions = await client.run(_version, on_error="return")
    if not versions:
        raise UsageError(
            f"The Dask scheduler at {address} has no workers",
            f"Start one on each machine with `dask worker {address}`.",
        )
    for worker, version in versions.items():
        if version != __version__:
            found = f"Rubric {version}" if isinstance(version, str) else f"no Rubric ({version!r})"
            raise UsageError(
                f"The Dask worker {worker} has {found}",
                f"Install Rubric {__version__} with the `distributed` extra on every worker.",
            )
    return sorted(versions)


class _ClusterLink(ShardLink):
    def __init__(self, client: Any, worker: str) -> None:
        super().__init__()
        self._orders: list[ToShard] = []
        self._urgent = asyncio.Event()
        self.task = asyncio.create_task(self._relay(client, worker))

    def order(self, order: ToShard) -> None:
        self._orders.append(order)
        self._urgent.set()

    async def _relay(self, client: Any, worker: str) -> None:
        name, first = uuid.uuid4().hex, True
        try:
            while True:
                self._urgent.clear()
                orders, self._orders = pickle.dumps(self._orders), []
                call = client.run(_exchange, name, first, orders, workers=[worker])
                messages = pickle.loads((await asyncio.wait_for(call, LEASE))[worker])
                self.inbox.extend(item for item in messages if item is not Signal.ENDED)
                if Signal.ENDED in messages:
                    return
                first = False
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._urgent.wait(), _POLL)
        finally:  # whatever broke, the shard counts as lost unless its last batch came
            self.inbox.append(Signal.ENDED)


def _version() -> str:
    return __version__


def _exchange(name: str, first: bool, orders: bytes) -> bytes:
    """Runs on a Dask worker. It must not raise: Dask would log the credentials in `orders`."""
    try:
        if first:
            _relays[name] = _Relay(name)
        relay = _relays[name]
    except KeyError:  # the worker was restarted, or the lease ran out long ago
        return pickle.dumps([Signal.ENDED])
    except OSError as error:
        problem = f"A Dask worker cannot start a sending process: {error.strerror}"
        return pickle.dumps(
            [RubricError(problem, "Check its limits with `ulimit -a`."), Signal.ENDED]
        )
    relay.heard = time.monotonic()
    for order in pickle.loads(orders):
        relay.link.order(order)
    return pickle.dumps(relay.link.receive())


class _Relay:
    def __init__(self, name: str) -> None:
        self.link = ProcessLink()
        self.heard = time.monotonic()
        self._name = name
        self._watch()

    def _watch(self) -> None:
        if time.monotonic() - self.heard < LEASE:
            asyncio.get_running_loop().call_later(0.5, self._watch)
        else:
            self.link.hang_up()
            del _relays[self._name]
