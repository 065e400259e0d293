"""Whether a query gives a reference's rows: on the seed data, and on variations of it.

SQL leaves some things open, such as the order of ties and the row that a LIMIT keeps of them. Only
what the reference settles is held against the query.
"""

from collections import Counter
from contextlib import suppress
from typing import Any

from .database import FAILURES, Row, ScratchDatabase
from .variations import Hints, Variations

_SHOWN_ROWS = 3


class BadReferenceError(Exception):
    """The reference query does not run."""


def compare(
    database: ScratchDatabase,
    sql: str,
    reference: str,
    tie_break: tuple[str, str] | None,
    hints: Hints,
    variations: int,
) -> dict[str, Any] | None:
    """The first difference, or None. `tie_break` is the reference around its last sort key."""
    expected = _Expected(database, reference, tie_break)
    if difference := expected.difference(_rows(database, sql)):
        return difference
    if not variations:
        return None
    constants = []
    for column, constant, ordering in hints:
        with suppress(*FAILURES):
            [[value]] = database.query(f"SELECT {constant}")[1]
            constants.append((column, value, ordering))
    varied = Variations(database.connection, constants)
    for number in range(variations):
        with varied.applied(number):
            try:
                expected = _Expected(database, reference, tie_break)
            except BadReferenceError:
                continue
            if difference := _difference_on_variation(database, sql, expected):
                return difference | {"varied": True, "examples": []}
    return None


def _difference_on_variation(
    database: ScratchDatabase, sql: str, expected: "_Expected"
) -> dict[str, Any] | None:
    if not expected.settled:
        return None
    # A query that is right only in the order in which rows happen to be stored is right by luck.
    for backward in (False, True):
        try:
            rows = _rows(database, sql, backward)
        except FAILURES as error:
            return {"error": database.explain(error)}
        if not expected.could_be(rows) and (difference := expected.difference(rows)):
            return difference
    return None


class _Expected:
    def __init__(
        self, database: ScratchDatabase, sql: str, tie_break: tuple[str, str] | None
    ) -> None:
        try:
            self.rows = _rows(database, sql)
            backward = _rows(database, sql, backward=True)
            # Its result with ties sorted one way, and the other.
            self._extremes = [self.rows, backward]
            if tie_break and self.rows:
                width = len(self.rows[0])
                self._extremes = [
                    _rows(database, _keys(width, way).join(tie_break)) for way in ("ASC", "DESC")
                ]
        except FAILURES as error:
            raise BadReferenceError(database.explain(error)) from None
        self._ordered = tie_break is not None
        self._limited = bool(tie_break and tie_break[1])
        self._results = [Counter(rows) for rows in (self.rows, backward, *self._extremes)]
        self.settled = all(result == self._results[0] for result in self._results)

    def could_be(self, rows: list[Row]) -> bool:
        """Excuses the two ways in which `max(n)` is not `ORDER BY n DESC LIMIT 1`.

        One gives a NULL where the other gives no row. And the LIMIT may have cut a tie that does
        not show, because the tied rows look the same.
        """
        if _is_nothing(rows) and _is_nothing(self.rows):
            return True
        kept, beyond = rows[: len(self.rows)], rows[len(self.rows) :]
        return self._limited and kept == self.rows and set(beyond) == set(self.rows[-1:])

    def difference(self, rows: list[Row]) -> dict[str, Any] | None:
        given, wanted = Counter(rows), self._results[0]
        if given not in self._results:
            extra = list((given - wanted).elements())
            return {
                "expected": wanted.total(),
                "missing": (wanted - given).total(),
                "unexpected": len(extra),
                "examples": extra[:_SHOWN_ROWS],
            }
        if self._ordered:
            # A run of ties ends wherever both extremes have given the same rows so far.
            ends = _agreements(*self._extremes)
            if not ends <= _agreements(rows, self._extremes[0]):
                return {"misordered": True}
        return None


def _keys(width: int, direction: str) -> str:
    return ", ".join(f"{column} COLLATE BINARY {direction}" for column in range(1, width + 1))


def _agreements(one: list[Row], other: list[Row]) -> set[int]:
    """The positions up to which both lists hold the same rows, in any order."""
    balance: Counter[Row] = Counter()
    positions = set()
    for position, pair in enumerate(zip(one, other, strict=False)):
        for row, step in zip(pair, (1, -1), strict=True):
            balance[row] += step
            if not balance[row]:
                del balance[row]
        if not balance:
            positions.add(position)
    return positions


def _is_nothing(rows: list[Row]) -> bool:
    return not rows or (len(rows) == 1 and all(value is None for value in rows[0]))


def _rows(database: ScratchDatabase, sql: str, backward: bool = False) -> list[Row]:
    database.connection.execute(f"PRAGMA reverse_unordered_selects = {backward}")
    return [tuple(map(_rounded, row)) for row in database.query(sql)[1]]


def _rounded(value: Any) -> Any:
    # The same sum in another order differs in a float's last digits.
    return float(f"{value:.12g}") if type(value) is float and not value.is_integer() else value
