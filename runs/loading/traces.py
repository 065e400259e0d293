"""Whether a read changes its row: it may mark a message as read, count a view, or burn a secret."""

from dataclasses import replace

from ...core.case import Spot, walk
from ...core.exchange import GONE
from ...core.operation import Json
from ...fuzzer.graph.words import plain
from ..ledger.rows import key_of
from ..ledger.tasks import STATE_NAMES
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Draft, Resource
from .existing import ExistingRows, Row, single_fields, sorts_of

_MOST_SORTS = 12
_LARGEST_STEP = 100  # of a counter


class Trace:
    def __init__(
        self, dispatcher: Dispatcher, existing: ExistingRows, read: Draft, spot: Spot
    ) -> None:
        self._dispatcher, self._existing, self._read, self._spot = dispatcher, existing, read, spot

    async def is_left(self, steady: Resource, rows: list[Row], *, may_make: bool) -> bool:
        """A row of the run's own is asked first. It stops at the first old one that changes."""
        if steady.own:
            fresh = await self._dispatcher.supply.make(steady.kind) if may_make else None
            if await self._on_own(fresh or steady):
                return True
        return bool(rows) and (await self._in_list(steady, rows) or await self._on_each_sort(rows))

    async def _on_own(self, row: Resource) -> bool:
        before = (
            {} if self._read.state else self._dispatcher.proofs.row_in(row, row.source.exchange)
        )
        for _ in range(2):
            after = await self._after_read(row)
            if after is None or _has_moved(before, after):
                return True
            before = after
        return False

    async def _in_list(self, steady: Resource, rows: list[Row]) -> bool:
        witness = min(rows, key=lambda row: (row.resource.key != steady.key, row.position))
        key, seen = witness.resource.key, self._dispatcher.inventory.seen[witness.resource.kind]
        # Set-up may have read it since, so it is taken as it was first listed.
        listed = (
            it for row in seen if row.key == key for _, it in walk(row.source.exchange.json())
        )
        before = next(
            (it for it in listed if isinstance(it, dict) and key_of(it) == key), witness.entity
        )
        await self._dispatcher.send(replace(self._read, resources={self._spot: witness.resource}))
        return _has_moved(before, await self._existing.listed_again(witness))

    async def _on_each_sort(self, rows: list[Row]) -> bool:
        """Most messages of an inbox have been read already, and show nothing."""
        for (field, _), alike in list(sorts_of(rows).items())[:_MOST_SORTS]:
            row = alike[-1]
            after = await self._after_read(row.resource)
            if after and _has_moved(row.entity, after, field):
                return True
        return False

    async def _after_read(self, row: Resource) -> Json:
        """None if the row has gone, and `{}` if nothing shows it."""
        sent, _ = await self._dispatcher.send(replace(self._read, resources={self._spot: row}))
        read = await self._dispatcher.read(row) if sent.succeeded else None
        if read and read.exchange.status in GONE:
            return None
        return self._dispatcher.proofs.row_in(row, read.exchange) if read and read.succeeded else {}


def _has_moved(before: Json, after: Json, only: Spot = ()) -> bool:
    """A flag, a counter or a status has moved, or a field has been filled in. Other differences
    are those of spelling, or of data that moves by itself."""
    old = dict(single_fields(before))
    for spot, new in single_fields(after):
        was = old.get(spot, new) if only in ((), spot) else new
        is_status = plain(str(spot[-1])).endswith(STATE_NAMES)
        is_counter = type(was) is type(new) is int and 0 < new - was < _LARGEST_STEP
        if was != new and (was is None or isinstance(was, bool) or is_status or is_counter):
            return True
    return False
