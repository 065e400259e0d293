"""Settings from `rubric.toml` and `~/.rubric/config.json`, which take the same keys."""

import contextlib
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...core.case import Spot, walk
from ...core.errors import UsageError
from ...core.settings import Settings, unknown_setting
from ...storage.files import STATE_FOLDER, state_dir, write_atomic
from .layer import Layer, check_version, parse_json, read_text
from .variables import VARIABLES

VERSION = 1
PROJECT_FILE = Path("rubric.toml")
SECTIONS = ("run", "fuzz", "capacity")
_FLAG_SPELLINGS = {"header": "headers", "cookie": "cookies", "stage": "stages"}


def user_file() -> Path:
    return Path.home() / STATE_FOLDER / "config.json"


def project_layers(command: str | None) -> list[Layer]:
    text = read_text(PROJECT_FILE)
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{PROJECT_FILE} is not valid TOML: {error}.",
            "Text goes in straight quotes: duration = \"30s\", or 'C:\\path' with a backslash.",
        ) from None
    return _layers(data, PROJECT_FILE, command, _toml_lines(text).get)


def user_layers(command: str | None) -> list[Layer]:
    text = read_text(user_file())

    def line_of(spot: Spot) -> int | None:
        at = 0
        for key in spot:
            at = max(at, text.find(json.dumps(key, ensure_ascii=False), at))
        return text.count("\n", 0, at) + 1

    return _layers(parse_json(text, user_file()), user_file(), command, line_of)


def save_user_setting(key: str, value: str) -> None:
    data = parse_json(read_text(user_file()), user_file())
    check_version(data, user_file(), VERSION)
    state_dir(Path.home())
    data = {"version": VERSION} | {name: data[name] for name in data if _field(name) != key}
    write_atomic(user_file(), json.dumps(data | {key: value}, indent=2) + "\n", private=True)


def _layers(
    data: Mapping[str, Any], path: Path, command: str | None, line_of: Callable[[Spot], int | None]
) -> list[Layer]:
    """The command's own table, then the top level. Keys are checked in every table."""
    check_version(data, path, VERSION)
    tables = {name: data[name] for name in SECTIONS if isinstance(data.get(name), dict)}
    top = {key: value for key, value in data.items() if key not in ("version", *tables)}
    layers = {name: _layer(table, (name,), path, line_of) for name, table in tables.items()}
    return [*([layers[command]] if command in layers else []), _layer(top, (), path, line_of)]


def _layer(
    table: Mapping[str, Any], within: Spot, path: Path, line_of: Callable[[Spot], int | None]
) -> Layer:
    spelled: dict[Spot, Spot] = {}  # from fields to the keys as they were written

    def place_of(spot: Spot) -> str:
        written = (*within, *spelled.get(spot, spot))
        lines = (line_of(written[:depth]) for depth in range(len(written), 0, -1))
        return f"{path}, line {next(filter(None, lines), 1)}"

    def renamed(given: Mapping[str, Any], fields: Spot) -> dict[str, Any]:
        values = {}
        for key, value in given.items():
            spot, written = (*fields, _field(key)), (*spelled.get(fields, fields), key)
            if spelled.setdefault(spot, written) != written:
                raise UsageError(f"{layer.describe(spot)} is also set as {key}.", "Keep one.")
            if value is not None:
                values[_field(key)] = value
        return values

    values: dict[str, Any] = {}
    layer = Layer(values, place_of, lambda spot: str(spelled.get(spot, spot)[-1]))
    values |= renamed(table, ())
    if isinstance(endpoints := values.get("endpoints"), dict):
        values["endpoints"] = {
            name: renamed(own, ("endpoints", name)) if isinstance(own, dict) else own
            for name, own in endpoints.items()
        }
    for key in values:
        if key == "allow_code":
            raise UsageError(
                f"{layer.describe((key,))} cannot be set in a file.",
                "Give --allow-code, so that running code is always a choice.",
            )
        if key not in Settings.model_fields:
            raise unknown_setting(layer.describe((key,)), key, Settings.model_fields)
    return layer


def _field(key: str) -> str:
    """A key may be spelled like its flag or its variable: `p95-threshold`, `GROQ_API_KEY`."""
    name = key.strip().lower().replace("-", "_")
    return VARIABLES.get(name.upper()) or _FLAG_SPELLINGS.get(name, name)


def _toml_lines(text: str) -> dict[Spot, int]:
    """The line of each key. tomllib keeps none, so each statement is parsed again on its own."""
    lines: dict[Spot, int] = {}
    table: Spot = ()
    statement: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        statement.append(line)
        if len(statement) > 1 and not re.search(r"""[\]}]|\"\"\"|'''""", line):
            continue  # cannot be the end of a value of several lines
        with contextlib.suppress(tomllib.TOMLDecodeError):
            spots = [spot for spot, _ in walk(tomllib.loads("\n".join(statement)))]
            is_header = statement[0].lstrip().startswith("[")
            for spot in spots[1:]:
                key = spot if is_header else (*table, *spot)
                lines.setdefault(key, number - len(statement) + 1)
            table, statement = spots[-1] if is_header else table, []
    return lines
