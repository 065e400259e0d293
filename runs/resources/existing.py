"""What the rows of one list held before the run wrote to it."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from ...core.operation import Json
from ..ledger.rows import folded, key_of, values_of


class Existing:
    """The rows of one list. Fields go by `rows.field_name`, and values are compared loosely."""

    def __init__(self, rows: Collection[Json] = (), *, complete: bool = False) -> None:
        self.complete = complete
        self.count = len(rows)
        self.spelled_keys = frozenset(filter(None, map(key_of, rows)))
        self.keys = set(map(folded, self.spelled_keys))
        self._columns: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._rows: list[dict[str, str]] = []
        self._shared: dict[frozenset[str], bool] = {}
        for index, row in enumerate(rows):
            own = ((name, at, value) for name, at, value in values_of(row))
            values = {name: folded(v) for name, at, v in own if int not in map(type, at)}
            self._rows.append(values)
            for name, value in values.items():
                self._columns[name][value].append(index)

    @property
    def fields(self) -> Collection[str]:
        return self._columns.keys()

    def holders(self, field: str, value: Json) -> list[int]:
        """The rows that hold this value, by number."""
        return self._columns[field].get(folded(value), []) if field in self._columns else []

    def values(self, field: str) -> Collection[str]:
        """The distinct values of a field, folded."""
        return self._columns[field].keys() if field in self._columns else ()

    def has_key(self, field: str, value: Json) -> bool:
        if field in self._columns:
            return bool(self.holders(field, value))
        return folded(value) in self.keys

    def sole_values(self) -> Iterator[tuple[str, str]]:
        """Each field and value that exactly one row holds."""
        for field, column in self._columns.items():
            yield from ((field, value) for value, rows in column.items() if len(rows) == 1)

    def share(self, fields: frozenset[str]) -> bool:
        """Whether two rows agree on all these fields, which then cannot tell rows apart."""
        if fields not in self._shared:
            whole = [row for row in self._rows if fields <= row.keys()]
            distinct = {tuple(row[field] for field in sorted(fields)) for row in whole}
            self._shared[fields] = len(distinct) < len(whole)
        return self._shared[fields]


UNKNOWN = Existing()
NOTHING = Existing(complete=True)  # what stands under a parent of the run's own
