"""The keys of what a timed phase has created and not yet deleted."""

import json
import pickle
import tempfile
from collections.abc import Iterable, Mapping
from typing import IO

import orjson

from ...core.operation import Json
from ...core.plan import Pool

Row = Mapping[str, Json]

_BLOCK = 1024


class SessionRow(dict[str, Json]):
    """With the cookies of the connection that made it, which the journal is not told."""

    cookies: list[tuple[str, str]]


class RowStack:
    """Newest first. All but the newest rows wait on disk."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []
        self._end = 0
        self._spill_at = 2 * _BLOCK

    def __len__(self) -> int:
        return len(self._rows) + _BLOCK * len(self._offsets)

    def push(self, row: Row) -> None:
        self._rows.append(row)
        if len(self._rows) >= self._spill_at:
            try:
                self._spill()
            except OSError:  # no room on disk: memory is better than forgetting what to delete
                self._spill_at *= 2

    def pop(self) -> Row | None:
        if not self._rows and self._file and self._offsets:
            self._end = self._offsets.pop()
            self._file.seek(self._end)
            self._rows = pickle.load(self._file)
        return self._rows.pop() if self._rows else None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _spill(self) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        self._file.seek(self._end)
        pickle.dump(self._rows[:_BLOCK], self._file)
        self._file.flush()
        self._offsets.append(self._end)
        self._end = self._file.tell()
        del self._rows[:_BLOCK]


class PoolRows:
    def __init__(self, name: str, pool: Pool) -> None:
        self.name = name
        self.pool = pool
        self.fresh = RowStack()
        self.doubtful = RowStack()  # used up, or a delete may have worked: for clean-up alone
        self.refused = RowStack()  # clean-up tried once, and will try again
        # What the journal has not heard yet. Most rows come and go between two reports, and then
        # it never needs to. `id` is far cheaper than a hash of the row.
        self.made: dict[int, Row] = {}
        self.gone: list[Row] = []

    def created(self, row: Row, spent: bool = False) -> None:
        (self.doubtful if spent else self.fresh).push(row)
        self.held(row)

    def held(self, row: Row) -> None:
        """A new row that a journey keeps to itself for now."""
        self.made[id(row)] = row

    def deleted(self, row: Row) -> None:
        if self.made.pop(id(row), None) is None:
            self.gone.append(row)


def take_changes(pools: Iterable[PoolRows]) -> bytes:
    """The rows made and deleted since the last call, as JSON by pool. Empty if there are none."""
    changes = {}
    for rows in pools:
        if rows.made or rows.gone:
            if rows.pool.journaled:
                changes[rows.name] = {"made": list(rows.made.values()), "gone": rows.gone}
            rows.made, rows.gone = {}, []
    try:
        return orjson.dumps(changes) if changes else b""
    except TypeError:  # a number past 64 bits, or half a surrogate pair
        return json.dumps(changes).encode()
