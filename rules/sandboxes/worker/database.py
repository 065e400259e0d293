"""A database in memory, whose queries may only read, within limits."""

import sqlite3
import sys
from contextlib import closing
from typing import TypeAlias

Row: TypeAlias = tuple[int | float | str | bytes | None, ...]

_STEPS_PER_CALL = 1000
_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
# Debian's build has the second, which takes a pointer.
_BARRED_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
FAILURES = (sqlite3.Error, ValueError, MemoryError)


class ScratchDatabase:
    def __init__(self, max_steps: int, max_rows: int, max_megabytes: int) -> None:
        self._max_rows = max_rows
        self._max_steps = max_steps
        self._max_megabytes = max_megabytes
        self._steps = 0
        self._refused = False
        # A cached statement would not be authorized again.
        self.connection = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
        self.connection.execute("PRAGMA temp_store = MEMORY")
        self.connection.execute(f"PRAGMA hard_heap_limit = {max_megabytes << 20}")
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)

    def prepare(self, script: str) -> None:
        self.connection.executescript(script)

    def check_reads(self, sql: str, readable: dict[str, list[str]]) -> None:
        """Compiles `sql` on empty copies of the tables, where a view hides nothing behind it."""

        def authorize(action: int, table: str | None, column: str | None, *rest: object) -> int:
            listed = readable.get((table or "").lower(), [])
            barred = action == sqlite3.SQLITE_READ and column and column.lower() not in listed
            return sqlite3.SQLITE_DENY if barred else sqlite3.SQLITE_OK

        copies = sqlite3.connect(":memory:")
        copies.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        for table in readable:
            found = self.connection.execute("SELECT name FROM pragma_table_xinfo(?)", (table,))
            if columns := ", ".join(quoted(name) for (name,) in found):
                copies.execute(f"CREATE TABLE {quoted(table)} ({columns})")
        copies.set_authorizer(authorize)
        copies.execute(f"EXPLAIN {sql}")

    def query(self, sql: str) -> tuple[tuple[str, ...], list[Row]]:
        """Its columns and rows. Each query has the limits to itself."""
        self._steps, self._refused = 0, False
        self.connection.set_authorizer(self._authorize)
        self.connection.set_progress_handler(self._out_of_steps, _STEPS_PER_CALL)
        try:
            with closing(self.connection.execute(sql)) as cursor:
                return self._read(cursor)
        finally:
            self.connection.set_authorizer(None)
            self.connection.set_progress_handler(None, 0)

    def _read(self, cursor: sqlite3.Cursor) -> tuple[tuple[str, ...], list[Row]]:
        if cursor.description is None:
            raise ValueError("it is not a query")
        rows: list[Row] = []
        size = 0
        for row in cursor:
            rows.append(row)
            size += sum(map(sys.getsizeof, row))
            if len(rows) > self._max_rows:
                raise ValueError(f"stopped at more than {self._max_rows:,} rows")
            if size > self._max_megabytes << 20:
                raise MemoryError
        return tuple(column[0] for column in cursor.description), rows

    def explain(self, error: BaseException) -> str:
        if isinstance(error, MemoryError):
            return f"stopped at {self._max_megabytes} MB of memory"
        if self._steps > self._max_steps:
            return f"stopped after {self._max_steps:,} steps"
        if self._refused:
            return "refused: the sandbox allows reading only, with no ATTACH, PRAGMA or extension"
        return str(error)

    def _authorize(self, action: int, _: str | None, name: str | None, *rest: object) -> int:
        barred = action == sqlite3.SQLITE_FUNCTION and name in _BARRED_FUNCTIONS
        if action in _READS and not barred:
            return sqlite3.SQLITE_OK
        self._refused = True
        return sqlite3.SQLITE_DENY

    def _out_of_steps(self) -> bool:
        self._steps += _STEPS_PER_CALL
        return self._steps > self._max_steps


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
