"""Chooses how to reach a target, and makes sure that this process may open enough sockets."""

import contextlib
import os
import sys
from collections.abc import AsyncIterator

import anyio

from ...core.errors import TargetError
from ...core.target import Target
from .channel import Network
from .socket import SocketNetwork

_SPARE_DESCRIPTORS = 16  # for files, look-ups, and sockets that are still closing


@contextlib.asynccontextmanager
async def open_network(target: Target, *, spread: bool = False) -> AsyncIterator[Network]:
    """With `spread`, connections take turns at the target's addresses."""
    network: Network
    if target.transport.fast:
        network = await _fast_network(target)
        if spread:
            await network.spread()
    else:
        from .httpx import HttpxNetwork  # slow to import, and rarely needed

        network = HttpxNetwork(target)
    try:
        yield network
    finally:
        with anyio.CancelScope(shield=True):
            await network.aclose()


async def _fast_network(target: Target) -> SocketNetwork:
    if not target.transport.http2:
        return SocketNetwork(target)
    from .http2 import Http2Network  # its header library is slow to import

    network = Http2Network(target)
    await network.negotiate()
    return network


def allow_connections(wanted: int) -> int:
    """Raises the limit on open files as far as it may, and says how many connections fit."""
    if sys.platform == "win32":
        return wanted
    import resource

    used = len(os.listdir("/dev/fd")) + _SPARE_DESCRIPTORS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return wanted
    ample = used + 2 * wanted  # a connection may open before the one it replaces has closed
    if soft < ample:
        with contextlib.suppress(ValueError, OSError):
            raised = ample if hard == resource.RLIM_INFINITY else min(ample, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
            soft = raised
    return max(0, min(wanted, soft - used))


def require_connections(wanted: int) -> None:
    allowed = allow_connections(wanted)
    if allowed < wanted:
        raise TargetError(
            f"Too few file descriptors: {wanted:,} connections are needed, and the limit on open"
            f" files leaves room for {allowed:,}",
            "Raise the limit with `ulimit -n`, lower --concurrency, or add --workers.",
        )
