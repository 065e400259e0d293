"""Deletes what a shard created. Ends in bounded time, however the server behaves."""

from dataclasses import replace

import anyio

from ...core.exchange import GONE, Exchange, Failure, Request
from ..sender import Sender
from .pools import PoolRows, Row, RowStack, SessionRow
from .state import ShardState

_PASSING = (401, 409, 423, 429)  # with 5xx and no answer, the refusals that may not last
_REFUSALS_IN_A_ROW = 200
_ALONE_WEIGHT = 10  # one at a time, each refusal takes longer and says more
_RETRY_AFTER = 0.25  # seconds


class PoolCleanup:
    def __init__(self, state: ShardState) -> None:
        self.in_flight = 0
        self._state = state
        self._sender = Sender(state.network, max(1, state.size))
        self._refusals = 0
        self._timeouts = 0

    async def run(self) -> None:
        """Pools are listed parents first. If cancelled, it leaves rows for `count_leftovers`."""
        for rows in reversed(self._state.pools.values()):
            if not rows.pool.delete:
                continue
            self._refusals = 0
            for stack in (rows.fresh, rows.doubtful):
                async with anyio.create_task_group() as group:
                    for _ in range(min(self._sender.concurrency, len(stack))):
                        group.start_soon(self._delete_each, rows, stack, False)
            if len(rows.refused):  # one at a time: some servers fail only when writes overlap
                await anyio.sleep(_RETRY_AFTER)
                self._refusals = 0
                for stack in (rows.refused, rows.fresh, rows.doubtful):
                    await self._delete_each(rows, stack, True)

    def count_leftovers(self) -> None:
        """The run has their keys, from the journal."""
        for rows in self._state.pools.values():
            for stack in (rows.fresh, rows.doubtful, rows.refused):
                self._state.unmeasured.leftover_count += len(stack)
                stack.close()

    async def _delete_each(self, rows: PoolRows, stack: RowStack, alone: bool) -> None:
        delete = rows.pool.delete
        assert delete
        while not self._hopeless() and (row := stack.pop()) is not None:
            nonces = {name: it.value(self._state.serial) for name, it in rows.pool.nonces.items()}
            self._state.serial += self._state.plan.shards if nonces else 0
            try:
                exchange = await self._delete(delete.fill({**row, **nonces}), delete.user, row)
            except anyio.get_cancelled_exc_class():
                stack.push(row)
                raise
            status = exchange.status
            if 200 <= status < 300 or status in GONE:
                self._refusals = self._timeouts = 0
                rows.deleted(row)
                continue
            self._refusals += _ALONE_WEIGHT if alone else 1
            if exchange.failure is Failure.TIMEOUT:
                self._timeouts += self._sender.concurrency if alone else 1
            if not alone and (not 0 < status < 500 or status in _PASSING):
                rows.refused.push(row)
            else:
                self._state.unmeasured.leftover_count += 1

    async def _delete(self, request: Request, user: str, row: Row) -> Exchange:
        state = self._state
        while state.lent and self.in_flight >= state.size - state.lent:
            await anyio.sleep(0.01)
        credentials = state.packer.credentials.of(user)
        if isinstance(row, SessionRow):
            credentials = replace(credentials, cookies=(*row.cookies, *credentials.cookies))
        arrived = True
        self.in_flight += 1
        try:
            exchange = await self._sender.send(request, credentials)
            arrived = exchange.arrived
        finally:
            self.in_flight -= 1
            state.unmeasured.cleanup_requests += arrived
        return exchange

    def _hopeless(self) -> bool:
        """A long run of refusals gives up on one pool, and a round of timeouts on all."""
        return self._refusals >= _REFUSALS_IN_A_ROW or self._timeouts >= self._sender.concurrency
