"""Reads settings from the environment, `.env`, `rubric.toml` and `~/.rubric/config.json`.

The last two take the same keys.
"""

import io
import itertools
import json
import os
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dotenv.main import resolve_variables
from dotenv.parser import parse_stream

from ...core.case import Spot, walk
from ...core.errors import UsageError
from ...core.settings import Settings, unknown_setting
from ...storage.files import STATE_FOLDER, state_dir, write_atomic
from ...storage.text import read_text

DOTENV = Path(".env")
VARIABLES = {
    "LLM_PROVIDER": "provider",
    **{f"LLM_{name.upper()}": f"llm_{name}" for name in ("token_budget", "timeout", "cache_dir")},
    **{
        f"{provider}_{name}".upper(): f"{provider}_{name}"
        for provider in ("groq", "openai", "anthropic")
        for name in ("api_key", "model", "base_url")
    },
    "RUBRIC_AUTH_TOKEN": "token",
    "RUBRIC_AUTH_KEY": "api_key",
    "RUBRIC_USERNAME": "username",
    "RUBRIC_PASSWORD": "password",
    "RUBRIC_CLIENT_ID": "client_id",
    "RUBRIC_CLIENT_SECRET": "client_secret",
    "RUBRIC_REGISTRY": "registry",
    "RUBRIC_API_KEY": "registry_key",  # for the pack registry, never for the target
    "RUBRIC_PROXY": "proxy",
    "RUBRIC_ALLOW_RESET": "reset_target",
}
_VARIABLE_OF = {key: variable for variable, key in VARIABLES.items()}
_OURS = re.compile(rf"\b({'|'.join(VARIABLES)}|RUBRIC_\w+)\b", re.IGNORECASE)
VERSION = 1
PROJECT_FILE = Path("rubric.toml")
SECTIONS = ("run", "fuzz", "capacity")
_FLAG_SPELLINGS = {
    "header": "headers",
    "cookie": "cookies",
    "stage": "stages",
    "thresholds": "threshold",
    "tags": "tag",
    "exclude_tags": "exclude_tag",
}


@dataclass(frozen=True)
class Layer:
    """What one source says."""

    values: Mapping[str, Any]  # by field of Settings, not yet checked
    place_of: Callable[[Spot], str]  # "rubric.toml, line 3"; empty for a flag
    name_of: Callable[[Spot], str]  # the key as the user spelled it

    def describe(self, spot: Spot) -> str:
        place = self.place_of(spot)
        return f"{self.name_of(spot)} ({place})" if place else self.name_of(spot)


def _text_if_any(path: Path) -> str:
    """`.env` is often a virtual environment's folder, and sometimes a pipe."""
    return read_text(path) if os.path.exists(path) and not path.is_dir() else ""


def parse_json(text: str, path: str | Path) -> dict[str, Any]:
    try:
        data = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.", "Fix it, or delete it.") from None
    if not isinstance(data, dict):
        raise UsageError(f"{path} does not hold a JSON object.", "Fix it, or delete it.")
    return data


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    data = parse_json(_text_if_any(path), path)
    check_version(data, path, newest)
    return data


def check_version(data: Mapping[str, Any], path: str | Path, newest: int) -> None:
    """A file that people may write themselves need not state its version."""
    version = data.get("version", 1)
    if type(version) is not int or version < 1:
        raise UsageError(f"{path} has version {version!r}.", f"Set `version` to {newest}.")
    if version > newest:
        raise UsageError(
            f"{path} has version {version}, and this Rubric reads up to {newest}.",
            "Upgrade Rubric to use it.",
        )


def environment() -> dict[str, str]:
    """Every variable that is not blank, from the environment or else from `.env`."""
    return _filled(_read_dotenv()[0]) | _filled(os.environ)


def variable_layers() -> list[Layer]:
    values, lines = _read_dotenv()
    return [_variable_layer(os.environ, None), _variable_layer(values, lines)]


def _variable_layer(variables: Mapping[str, str], lines: Mapping[str, int] | None) -> Layer:
    values = {
        VARIABLES[name]: value if name == "RUBRIC_PASSWORD" else value.strip()
        for name, value in _filled(variables).items()
        if name in VARIABLES
    }
    return Layer(
        values,
        lambda spot: f"{DOTENV}, line {lines[_VARIABLE_OF[str(spot[0])]]}" if lines else "",
        lambda spot: _VARIABLE_OF[str(spot[0])],
    )


def _filled(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if value.strip()}


def _read_dotenv() -> tuple[dict[str, str], dict[str, int]]:
    """Values and their lines. Other programs share the file, so only Rubric's lines must parse."""
    pairs, lines = [], {}
    for binding in parse_stream(io.StringIO(_text_if_any(DOTENV))):
        text = binding.original.string
        line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if binding.key and binding.value is not None:
            name = binding.key.upper() if binding.key.upper() in VARIABLES else binding.key
            pairs.append((name, binding.value))
            lines[name] = line
        elif (binding.error or binding.key) and (ours := _OURS.search(text)):
            raise UsageError(
                f"Cannot read {ours[0]} ({DOTENV}, line {line}).",
                "Write it as NAME=value, and close any quotes.",
            )
    resolved = resolve_variables(pairs, override=False)
    return {name: value or "" for name, value in resolved.items()}, lines


def user_file() -> Path:
    return Path.home() / STATE_FOLDER / "config.json"


def project_layers(command: str | None) -> list[Layer]:
    text = _text_if_any(PROJECT_FILE)
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{PROJECT_FILE} is not valid TOML: {error}.",
            "Text goes in straight quotes: duration = \"30s\", or 'C:\\path' with a backslash.",
        ) from None
    return _file_layers(data, PROJECT_FILE, command, _toml_lines(text).get)


def user_layers(command: str | None) -> list[Layer]:
    text = _text_if_any(user_file())

    def line_of(spot: Spot) -> int | None:
        at = 0
        for key in spot:
            at = max(at, text.find(json.dumps(key, ensure_ascii=False), at))
        return text.count("\n", 0, at) + 1

    return _file_layers(parse_json(text, user_file()), user_file(), command, line_of)


def save_user_setting(key: str, value: str) -> None:
    data = read_versioned(user_file(), VERSION)
    state_dir(Path.home())
    data = {"version": VERSION} | {name: data[name] for name in data if _field(name) != key}
    write_atomic(user_file(), json.dumps(data | {key: value}, indent=2) + "\n", private=True)


def _file_layers(
    data: Mapping[str, Any], path: Path, command: str | None, line_of: Callable[[Spot], int | None]
) -> list[Layer]:
    """The command's own table, then the top level. Keys are checked in every table."""
    check_version(data, path, VERSION)
    tables = {name: data[name] for name in SECTIONS if isinstance(data.get(name), dict)}
    top = {key: value for key, value in data.items() if key not in ("version", *tables)}
    layers = {name: _file_layer(table, (name,), path, line_of) for name, table in tables.items()}
    return [*([layers[command]] if command in layers else []), _file_layer(top, (), path, line_of)]


def _file_layer(
    table: Mapping[str, Any], within: Spot, path: Path, line_of: Callable[[Spot], int | None]
) -> Layer:
    spelled: dict[Spot, Spot] = {}  # from fields to the keys as they were written

    def place_of(spot: Spot) -> str:
        known = next((n for n in range(len(spot), 0, -1) if spot[:n] in spelled), 0)
        written = (*within, *spelled.get(spot[:known], ()), *spot[known:])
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
    if isinstance(journeys := values.get("journeys"), list):
        values["journeys"] = [
            renamed(own, ("journeys", index)) if isinstance(own, dict) else own
            for index, own in enumerate(journeys)
        ]
    for key in values:
        if key in ("allow_code", "hooks"):
            raise UsageError(
                f"{layer.describe((key,))} cannot be set in a file.",
                f"Give --{key.replace('_', '-')}, so that running code is always a choice.",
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
        try:
            found = list(walk(tomllib.loads("\n".join(statement))))[1:]
        except tomllib.TOMLDecodeError:
            continue
        first, offset = number - len(statement) + 1, 0
        if statement[0].lstrip().startswith("["):
            table = _table_of(found[-1][0], lines)
            for depth in range(len(table)):
                lines.setdefault(table[: depth + 1], first)
            found = []
        for spot, value in found:
            if len(statement) > 1 and isinstance(value, str) and len(spot) > 1:  # in a long list
                later = range(offset, len(statement))
                offset = next((n for n in later if value in statement[n]), offset)
            lines.setdefault((*table, *spot), first + offset)
        statement = []
    return lines


def _table_of(header: Spot, earlier: Collection[Spot]) -> Spot:
    """`[[journeys]]` opens the next of a list of tables, and `[journeys.x]` is inside its last."""
    table: Spot = ()
    for key in header:
        count = next(n for n in itertools.count() if (*table, n) not in earlier)
        table += (count,) if isinstance(key, int) else (count - 1, key) if count else (key,)
    return table
