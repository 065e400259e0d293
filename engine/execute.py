"""Runs a plan's timed phase, on one process or many, and merges what they counted."""

import math
import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

import anyio

from ..core.errors import UsageError
from ..core.plan import Load, Plan
from ..core.tally import Tally
from .http.network import require_connections
from .workers.coordinator import Control, Coordinator
from .workers.links import ShardLink, process_links, task_link

_RATE_PER_WORKER = 20_000  # a third of what one can send, so that its own delays stay small
_HTTPX_RATE_PER_WORKER = 1_000
_CONNECTIONS_PER_WORKER = 64
_MOST_AUTOMATIC_WORKERS = 8


def check_load(load: Load, *, workers: int | None, scheduler: str | None) -> None:
    """Raises now what `execute` is sure to raise later."""
    if scheduler:
        from .workers.cluster import dask_client_type

        dask_client_type()
    else:
        count = workers or automatic_workers(load, _cores())
        require_connections(math.ceil(load.connections / count))


async def check_cluster(scheduler: str | None) -> None:
    """Raises now if the scheduler or its workers cannot be used."""
    if scheduler:
        from .workers.cluster import cluster_links

        async with cluster_links(scheduler, None, most=0):
            pass


async def execute(
    plan: Plan,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    control: Control | None = None,
) -> Tally:
    """Returns after clean-up, also when stopped. A target's failure never raises."""
    control = control or Control()
    if plan.is_empty:
        return Tally()
    async with _links(plan, workers, scheduler) as links:
        coordinator = Coordinator(plan, links, control)
        try:
            await coordinator.follow()
        except BaseException:  # such as a cancellation; what was created must still be deleted
            coordinator.halt("")
            with anyio.CancelScope(shield=True):
                await coordinator.follow(quietly=True)
            raise
        finally:
            control.halting = False
    if coordinator.error:
        raise coordinator.error
    return coordinator.tally


def automatic_workers(load: Load, cores: int, fast: bool = True) -> int:
    """Half the cores at most: the server may be on this machine too."""
    if load.paced:
        levels = [stage.level for stage in load.stages if load.staged == "rate"]
        rate = max(levels or [load.rate or 0.0])
        wanted = math.ceil(rate / (_RATE_PER_WORKER if fast else _HTTPX_RATE_PER_WORKER))
    else:
        long = (load.seconds or 0) >= 5 if load.requests is None else load.requests >= 200_000
        wanted = load.concurrency // _CONNECTIONS_PER_WORKER if long else 1
    return max(1, min(wanted, cores // 2, _MOST_AUTOMATIC_WORKERS))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _links(
    plan: Plan, workers: int | None, scheduler: str | None
) -> AbstractAsyncContextManager[Sequence[ShardLink]]:
    transport, most = plan.target.transport, plan.load.connections
    if transport.app is not None:
        if scheduler or (workers or 1) > 1:
            raise UsageError(
                "An ASGI app runs in this process, so other workers cannot call it",
                "Leave out workers and scheduler, or serve the app and give its URL.",
            )
        return task_link()
    if scheduler:
        from .workers.cluster import cluster_links

        return cluster_links(scheduler, workers, most)
    count = workers or automatic_workers(plan.load, _cores(), transport.fast)
    return process_links(min(count, most))
