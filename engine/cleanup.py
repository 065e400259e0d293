"""Deletes what a shard created. Ends in bounded time, however the server behaves."""

from dataclasses import replace

import anyio

from ..core.exchange import Failure, Request
from .rows import PoolRows, Row, RowStack
from .sender import Sender
from .workbench import Workbench

_GONE = (404, 410)
_REFUSALS_IN_A_ROW = 200
_RETRY_AFTER = 0.25  # seconds


class CleanUp:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._sender = Sender(bench.network, max(1, bench.size))
        self._refusals = 0
        self._timeouts = 0

    async def run(self) -> None:
        """Pools are listed parents first. If cancelled, it leaves the rows for `list_leftovers`."""
        for rows in reversed(self._bench.pools.values()):
            self._refusals = 0
            if rows.pool.delete:
                await self._empty(rows, rows.fresh, retries=rows.doubtful)
                if len(rows.doubtful):
                    await anyio.sleep(_RETRY_AFTER)
                    await self._empty(rows, rows.doubtful, retries=None)

    def list_leftovers(self) -> None:
        for rows in self._bench.pools.values():
            for stack in (rows.fresh, rows.doubtful):
                while (row := stack.pop()) is not None:
                    self._leave(rows, row)
                stack.close()

    async def _empty(self, rows: PoolRows, stack: RowStack, retries: RowStack | None) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(min(self._sender.concurrency, len(stack))):
                group.start_soon(self._delete_each, rows, stack, retries)

    async def _delete_each(self, rows: PoolRows, stack: RowStack, retries: RowStack | None) -> None:
        assert rows.pool.delete
        while not self._hopeless() and (row := stack.pop()) is not None:
            try:
                status = await self._delete(rows.pool.delete.fill(row))
            except anyio.get_cancelled_exc_class():
                stack.push(row)
                raise
            if 200 <= status < 300 or status in _GONE:
                self._refusals = self._timeouts = 0
                continue
            self._refusals += 1
            if retries is not None and (not 0 < status < 500 or status in (401, 429)):
                retries.push(row)
            else:
                self._leave(rows, row)

    async def _delete(self, request: Request) -> int:
        bench = self._bench
        credentials = bench.packer.credentials
        if learned := bench.packer.jar.pairs(request.target):
            cookies = dict(learned) | dict(credentials.cookies)
            credentials = replace(credentials, cookies=tuple(cookies.items()))
        self._sender.credentials = credentials
        arrived = True
        try:
            exchange = await self._sender.send(request)
            arrived = exchange.failure not in (Failure.REFUSED, Failure.UNSENT)
        finally:
            bench.rest.cleanup_requests += arrived
        self._timeouts += exchange.failure is Failure.TIMEOUT
        return exchange.status

    def _hopeless(self) -> bool:
        """A long run of refusals gives up on one pool, and a round of timeouts on all."""
        return self._refusals >= _REFUSALS_IN_A_ROW or self._timeouts >= self._sender.concurrency

    def _leave(self, rows: PoolRows, row: Row) -> None:
        if rows.pool.delete:
            self._bench.rest.leave(rows.pool.delete.fill(row).target)
        else:
            self._bench.rest.leave(f"{rows.name}: {', '.join(map(str, row.values()))}")
