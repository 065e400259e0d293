"""Other data that the same database could hold: rows added, changed and removed.

A variation that no real database could hold would fail a right query. So each keeps to the declared
constraints, and to what the seed data implies:
- Keys are never changed, and no row loses the row that it refers to. `id` and `user_id` are taken
  for a key and a reference even where nothing declares them.
- A column holds NULL only if it did, and keeps its type. A flag stays 0 or 1, and a date a date.
The same number always gives the same variation.
"""

import re
import sqlite3
import string
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random
from typing import Any, TypeAlias

from .database import quoted

# The constants that the queries compare a column with: its name, the constant, and whether the
# comparison is an ordering, whose edge lies beside the constant. A constant arrives as SQL.
Hints: TypeAlias = list[tuple[str, Any, bool]]
ROW_COUNT = ""  # in place of a name, for the constant of a LIMIT or of `count(*) > 10`

_MOST_VALUES = 50  # of a column, to draw from
_FEWEST_NEW_ROWS = 4
_MOST_NEW_ROWS = 200
_MOST_CHANGED = 2000  # rows of a table, in one variation
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PERIOD = re.compile(r"\d{4}(?:-\d\d|\Z)")  # a year, a month or a day
_DAYS_IN = {len("2024"): 365, len("2024-01"): 30}
_REFERENCE = re.compile(r"(.+?)(?:_id|_ID|Id|ID)")


@dataclass
class _Column:
    name: str
    kind: str  # its declared type
    is_key: bool
    is_unique: bool
    values: list[Any]
    nullable: bool  # as the seed data shows
    repeats: bool  # as a status does, where a name would not
    compared: list[Any] = field(default_factory=list)
    parents: list[tuple[str, str]] = field(default_factory=list)  # each a table and its column


@dataclass
class _Table:
    name: str
    columns: list[_Column]
    size: int


class Variations:
    def __init__(self, connection: sqlite3.Connection, hints: Hints) -> None:
        self._connection = connection
        self._random = Random()
        self._counts = [n for name, n, _ in hints if name == ROW_COUNT and 1 < n < _MOST_NEW_ROWS]
        if connection.in_transaction:
            connection.execute("COMMIT")
        connection.execute("PRAGMA foreign_keys = ON")
        names = self._column_of(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite!_%'"
            " ESCAPE '!' ORDER BY rowid"
        )
        # Only a virtual table may write to the tables that hold its data, which bear its name.
        virtual = self._column_of("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRT%'")
        shadows = tuple(f"{name}_" for name in virtual)
        self._tables = [self._table(name) for name in names if not name.startswith(shadows)]
        for table in self._tables:
            for column in table.columns:
                self._link(table, column)
                column.compared = _compared(column, hints)

    @contextmanager
    def applied(self, number: int) -> Iterator[None]:
        self._random.seed(number)
        self._connection.execute("BEGIN")
        try:
            if self._counts and number % 2:
                for table in self._tables:
                    self._fill(table, self._random.choice(self._counts))
            else:
                for table in self._tables:
                    most = min(max(table.size, _FEWEST_NEW_ROWS), _MOST_NEW_ROWS)
                    self._add_rows(table, self._random.randint(0, most), {})
                    self._change_values(table)
                for table in reversed(self._tables):  # children tend to be declared last
                    self._remove_rows(table)
            yield
        finally:
            self._connection.rollback()

    def _column_of(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self._connection.execute(sql, parameters)]

    def _table(self, name: str) -> _Table:
        table = quoted(name)
        [size] = self._column_of(f"SELECT count(*) FROM {table}")
        unique = self._column_of(
            "SELECT c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c"
            ' WHERE i."unique"',
            name,
        )
        columns = []
        described = "SELECT name, type, pk FROM pragma_table_info(?)"
        for own, kind, primary in self._connection.execute(described, (name,)).fetchall():
            it = quoted(own)
            filled, distinct, least, most = self._connection.execute(
                f"SELECT count({it}), count(DISTINCT {it}), min({it}), max({it}) FROM {table}"
            ).fetchone()
            some = self._column_of(f"SELECT DISTINCT {it} FROM {table} LIMIT {_MOST_VALUES}")
            values = [value for value in dict.fromkeys([*some, least, most]) if value is not None]
            is_key = bool(primary) or (_is_own_id(own, name) and distinct == size)
            nullable, repeats = filled < size, 1 < distinct < filled
            columns.append(_Column(own, kind, is_key, own in unique, values, nullable, repeats))
        return _Table(name, columns, size)

    def _link(self, table: _Table, column: _Column) -> None:
        """Finds what the column refers to, and lets it take any of those rows' keys."""
        keys = {
            other.name.lower(): next((it for it in other.columns if it.is_key), None)
            for other in self._tables
        }
        declared = self._connection.execute(
            'SELECT lower("table"), "to" FROM pragma_foreign_key_list(?) WHERE "from" = ?',
            (table.name, column.name),
        ).fetchall()
        named = _REFERENCE.fullmatch(column.name)
        if not declared and named and not _is_own_id(column.name, table.name):
            # `user_id` names its table. `author_id` could mean any.
            meant = [name for name in keys if _is_own_id(column.name, name)]
            declared = [(name, None) for name in meant or keys]
        for name, target in declared:
            if key := keys.get(name):
                column.parents.append((name, target or key.name))
            elif target:
                column.parents.append((name, target))
        if len(column.parents) == 1:
            parent, target = map(quoted, column.parents[0])
            with suppress(sqlite3.Error):  # SQLite lets a foreign key name what does not exist
                held = f"SELECT {target} FROM {parent} WHERE {target} NOTNULL LIMIT {_MOST_VALUES}"
                column.values = list(dict.fromkeys([*column.values, *self._column_of(held)]))

    def _fill(self, table: _Table, count: int) -> None:
        """Adds enough rows to overflow a LIMIT, or so many alike that a group nears `count`."""
        if self._random.random() < 0.4:
            self._add_rows(table, min(count * 4, _MOST_NEW_ROWS), {})
            return
        shared = [it for it in table.columns if not it.is_key and not it.is_unique]
        alike = {it.name: self._value(it) for it in shared}
        self._add_rows(table, count - self._random.randint(0, 2), alike)

    def _add_rows(self, table: _Table, count: int, alike: dict[str, Any]) -> None:
        names = ", ".join(quoted(column.name) for column in table.columns)
        marks = ", ".join("?" * len(table.columns))
        for serial in range(1, count + 1):
            row = [
                self._new_key(it, serial) if it.is_key and not it.parents else self._value(it)
                for it in table.columns
            ]
            row = [alike.get(it.name, own) for it, own in zip(table.columns, row, strict=True)]
            self._try(f"INSERT OR IGNORE INTO {quoted(table.name)} ({names}) VALUES ({marks})", row)

    def _change_values(self, table: _Table) -> None:
        for column in table.columns:
            if column.is_key or self._children(table, column):
                continue
            self._define("new_value", lambda column=column: self._value(column))
            target = f"{quoted(table.name)} SET {quoted(column.name)}"
            share = self._random.choice([0, 0.3, 0.7])
            self._try(f"UPDATE OR IGNORE {target} = new_value() WHERE {self._some(table, share)}")

    def _remove_rows(self, table: _Table) -> None:
        tests = [self._some(table, self._random.choice([0, 0.2, 0.5]))]
        for column in table.columns:
            for child, own in self._children(table, column):
                in_use = f"SELECT {quoted(own)} FROM {quoted(child)} WHERE {quoted(own)} NOTNULL"
                tests.append(f"{quoted(column.name)} NOT IN ({in_use})")
        self._try(f"DELETE FROM {quoted(table.name)} WHERE {' AND '.join(tests)}")

    def _children(self, table: _Table, column: _Column) -> list[tuple[str, str]]:
        place = (table.name.lower(), column.name.lower())
        return [
            (other.name, it.name)
            for other in self._tables
            for it in other.columns
            if place in [(name, own.lower()) for name, own in it.parents]
        ]

    def _some(self, table: _Table, share: float) -> str:
        """A condition that picks about this share of the rows."""
        share = min(share, _MOST_CHANGED / max(table.size, 1))
        self._define("picked", lambda: self._random.random() < share)
        return "picked()" if share else "0"

    def _define(self, name: str, function: Callable[..., Any]) -> None:
        self._connection.create_function(name, 0, function)

    def _try(self, sql: str, parameters: list[Any] | None = None) -> None:
        """What a constraint or a trigger refuses is left as it was."""
        with suppress(sqlite3.Error, OverflowError):
            self._connection.execute(sql, parameters or ())
        if not self._connection.in_transaction:  # a trigger has rolled it all back
            self._connection.execute("BEGIN")

    def _new_key(self, column: _Column, serial: int) -> Any:
        values = column.values or [_first_value(column)]
        if all(type(value) is int for value in values):
            return max(values) + serial
        altered = self._altered(self._random.choice(values), column)
        return f"{values[0]}{serial}" if altered in values else altered

    def _value(self, column: _Column) -> Any:
        draw = self._random.random()
        if column.nullable and (draw < 0.15 or not column.values):
            return None
        if column.compared and draw > 0.65:
            return self._random.choice(column.compared)
        if not column.values and column.parents:
            parent, target = map(quoted, column.parents[0])
            with suppress(sqlite3.Error):
                return self._random.choice(self._column_of(f"SELECT {target} FROM {parent}") or [0])
        value = self._random.choice(column.values or [_first_value(column)])
        is_category = column.repeats and isinstance(value, str) and not _DATE.match(value)
        if column.parents or is_category:
            return value
        if column.is_unique or self._random.random() < 0.5:
            return self._altered(value, column)
        return value

    def _altered(self, value: Any, column: _Column) -> Any:
        """Another value of the same form."""
        random = self._random
        if _is_flag(column):
            return random.randint(0, 1)
        if isinstance(value, int | float):
            spread = max(abs(value), 3)
            step = random.uniform(-spread, spread) * random.choice([0.1, 1])
            moved = value + (round(step) if type(value) is int else round(step, 2))
            if value > 0 >= moved or value >= 0 > moved or abs(moved) >= 2**63:
                return value
            return moved
        if not isinstance(value, str):
            return value
        if _DATE.match(value):
            return _shifted(value, random.choice([-400, -31, -1, 1, 31, 400]))
        # The last of its letters or digits, so that a prefix or a JSON key stays.
        found = re.search(r"[A-Za-z0-9](?=[^A-Za-z0-9]*\Z)", value[-1000:])
        if found is None:
            return value + random.choice(string.ascii_lowercase)
        alphabets = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
        letter = random.choice(next(it for it in alphabets if found[0] in it))
        place = max(0, len(value) - 1000) + found.start()
        return value[:place] + letter + value[place + 1 :]


def _is_own_id(column: str, table: str) -> bool:
    """True of `id`, and of `user_id` in `users` or `category_id` in `categories`."""
    named = _REFERENCE.fullmatch(column)
    if named is None:
        return column.lower() == "id"
    stem = named[1].lower()
    return table.lower() in (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")


def _is_flag(column: _Column) -> bool:
    ints = all(type(value) is int for value in column.values)
    return "BOOL" in column.kind.upper() or (ints and set(column.values) == {0, 1})


def _first_value(column: _Column) -> Any:
    """For a column that the seed data leaves empty."""
    kind = column.kind.upper()
    if "DATE" in kind or "TIME" in kind:
        return "2020-06-15"
    if any(word in kind for word in ("CHAR", "CLOB", "TEXT")):
        return "a"
    return 5.5 if any(word in kind for word in ("REAL", "FLOA", "DOUB", "DEC")) else 5


def _compared(column: _Column, hints: Hints) -> list[Any]:
    """The values at which the queries' conditions on this column turn."""
    if column.parents or _is_flag(column):
        return []
    usual = column.values[0] if column.values else _first_value(column)
    values: list[Any] = []
    for name, constant, ordering in hints:
        if name != column.name.lower() or isinstance(constant, str) != isinstance(usual, str):
            continue
        if isinstance(constant, int | float):
            step = 1 if type(usual) is int else 0.01
            near = [constant - step, constant, constant + step] if ordering else [constant]
            values += [int(it) if type(usual) is int else it for it in near if abs(it) < 2**63]
        elif isinstance(constant, str) and _PERIOD.match(constant) and _DATE.match(usual):
            start = f"{constant}-01-01"[:10] + usual[10:]  # with the column's time of day
            edges = {0, _DAYS_IN.get(len(constant), 0)}
            values += [_shifted(start, edge + days) for edge in edges for days in (-1, 0, 1)]
        elif not ordering:
            values.append(constant)
    return values


def _shifted(text: str, days: int) -> str:
    try:
        return f"{date.fromisoformat(text[:10]) + timedelta(days)}{text[10:]}"
    except (ValueError, OverflowError):
        return text
