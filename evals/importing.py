"""A dataset in JSON Lines, JSON or CSV, as the text of a suite. A bad row is named by its line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from ..core.case import dig
from ..core.errors import UsageError
from ..core.text import some
from ..rules.yaml_source import Located, suggest
from ..storage.spreadsheet import read_rows
from ..storage.text import read_text
from .suite import json_lines, read_scenario
from .trajectories import as_json

MOST_ROWS = 10_000
_MEGABYTES = 50
_USUAL = {
    "--input": "input question prompt query instruction messages".split(),
    "--expected": """expected answer ground_truth expected_output expected_answer ideal reference
        target output completion""".split(),
    "--id": ["id"],
}
_RELEVANT = {"name": "relevant", "description": "The final output answers the input, and is right."}

Row = tuple[int, dict[str, Any]]


@dataclass(frozen=True)
class Columns:
    inputs: Sequence[str] = ()  # several make an object
    expected: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Imported:
    text: str
    count: int
    columns: Columns
    left_out: list[str]


def import_dataset(path: Path, given: Columns, match: str, agent: str | None) -> Imported:
    rows = list(islice(_rows(path), MOST_ROWS + 1))
    if not rows:
        raise UsageError(f"{path} has no rows.", "A CSV file starts with its columns' names.")
    if len(rows) > MOST_ROWS:
        raise UsageError(f"{path} has more than {MOST_ROWS:,} rows.", "Split it.")
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    columns = _choose(path, names, given)
    scenarios: dict[str, dict[str, Any]] = {}
    for place, (line, row) in enumerate(rows, 1):
        where = f"{path}, line {line}"
        scenario = read_scenario(_fields(row, columns, where), where, str(place))
        if scenario.id in scenarios:
            raise UsageError(f"{where}: two rows have the ID {scenario.id!r}")
        scenarios[scenario.id] = scenario.model_dump(exclude_defaults=True)
    matching: dict[str, Any] = {"name": "correct", "type": "ground_truth", "match": match}
    if columns.expected == "ideal":  # in such datasets, a list holds the answers that would do
        matching["any_of"] = True
    suite = {
        "name": path.stem[:200],
        **({"agent": agent} if agent else {}),
        "rubric": {"criteria": [matching if columns.expected else _RELEVANT]},
        "scenarios": list(scenarios.values()),
    }
    text = yaml.dump(as_json(suite), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    Located(text, "The suite")  # which may be past a limit of the reader's
    used = {*columns.inputs, columns.expected, columns.id}
    return Imported(text, len(rows), columns, [name for name in names if name not in used])


class _Dumper(yaml.CSafeDumper):
    """Also quotes the text that YAML 1.2, as suites are read, would take for a number or a word."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+.0-9eE]+$|(?i:true|false|null)$"), None
)


def _rows(path: Path) -> Iterator[Row]:
    if path.is_file() and path.stat().st_size > _MEGABYTES << 20:
        raise UsageError(f"{path} is larger than {_MEGABYTES} MB.", "Split it.")
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        yield from _csv_rows(path)
        return
    values = json_lines(path)
    if (text := read_text(path)).lstrip().startswith("["):
        file = Located(text, str(path))
        values = ((file.line((at,)), value) for at, value in enumerate(file.data))
    for line, value in values:
        if not isinstance(value, dict):
            raise UsageError(f"{path}, line {line}: a row should be an object, with named fields")
        yield line, value


def _csv_rows(path: Path) -> Iterator[Row]:
    rows = read_rows(str(path), "The dataset", _MEGABYTES)
    line, cells = next(rows, (1, []))
    header = [cell.strip() for cell in cells]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UsageError(f"{path}, line {line}: two columns are called {twice[0]!r}")
    for line, cells in rows:
        yield line, {name: it.strip() for name, it in zip(header, cells, strict=False) if name}


def _choose(path: Path, names: list[str], given: Columns) -> Columns:
    def named(flag: str, wanted: str) -> str:
        found = [wanted] if wanted in names else [it for it in names if _even(it) == _even(wanted)]
        if len(found) != 1:
            raise UsageError(f"{flag}: {path} has no column {wanted!r}.", suggest(wanted, names))
        return found[0]

    inputs = [named("--input", it) for it in given.inputs]
    expected = given.expected and named("--expected", given.expected)

    def usual(flag: str) -> str | None:
        found = [it for it in names if _even(it) in _USUAL[flag] and it not in (*inputs, expected)]
        if len(found) > 1:
            raise UsageError(
                f"{path} has both {found[0]!r} and {found[1]!r}.", f"Say which it is: {flag} NAME."
            )
        return found[0] if found else None

    inputs = inputs or list(filter(None, [usual("--input")]))
    if not inputs:
        raise UsageError(
            f"{path} has no column such as question, prompt or input.",
            f"Name one with --input. It has {some(names, 12)}.",
        )
    key = named("--id", given.id) if given.id else usual("--id")
    return Columns(inputs, expected or usual("--expected"), key)


def _even(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _fields(row: dict[str, Any], columns: Columns, where: str) -> dict[str, Any]:
    def is_blank(name: str) -> bool:
        value = row.get(name)
        return value is None or value == [] or (isinstance(value, str) and not value.strip())

    if all(map(is_blank, columns.inputs)):
        raise UsageError(f"{where}: {columns.inputs[0]!r} is empty", "Fill it, or delete the row.")
    if columns.expected and is_blank(columns.expected):
        raise UsageError(f"{where}: {columns.expected!r} is empty", "Fill it, or delete the row.")
    inputs = {name: row.get(name) for name in columns.inputs}
    fields = {"input": inputs if len(inputs) > 1 else row[columns.inputs[0]]}
    if columns.expected:
        fields["ground_truth"] = row[columns.expected]
    elif isinstance(chat := fields["input"], list) and dig(chat[-1], ("role",)) == "assistant":
        fields |= {"input": chat[:-1], "ground_truth": chat[-1].get("content")}  # a training row
    if columns.id and not is_blank(columns.id):
        fields["id"] = row[columns.id]
    return fields
