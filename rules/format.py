"""The keys of a rubric file, and its reading into plain data that can be sent to a worker."""

from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ..core.errors import UsageError
from .yaml_source import Keys, Located, Mistake, suggest

FORMAT_VERSION = 1

Text = Annotated[str, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _File(_Strict):
    format_version: int = FORMAT_VERSION
    name: Text | None = None
    description: str = ""
    threshold: Share = 1.0
    max_iterations: int = Field(3, ge=1)
    max_failure_rate: Share = 0.0
    criteria: list[Any] = Field(min_length=1)


class Criterion(_Strict):
    id: Text
    type: str
    description: str = ""
    hint: str = ""
    weight: float = Field(1.0, ge=0)
    required: bool = False
    escalate: bool = False
    endpoint: Text = ""
    when: Text = ""


class _Pattern(Criterion):
    pattern: Text


class _Structural(Criterion):
    expression: Text = Field(alias="assert")


class _JsonSchema(Criterion):
    definition: Any = Field(alias="schema")


class _Judge(Criterion):
    prompt: Text
    max_chars: int | None = Field(None, ge=1)


class _Shell(Criterion):
    cmd: Text
    expect_exit: int = 0
    timeout: float = Field(30.0, gt=0)


class _Python(Criterion):
    function: Text
    slow: bool = False


TYPES: dict[str, type[Criterion]] = {
    "regex": _Pattern,
    "regex_absent": _Pattern,
    "structural": _Structural,
    "json_schema": _JsonSchema,
    "llm_judge": _Judge,
    "shell": _Shell,
    "python": _Python,
}


def parse(text: str, source: str, read: Callable[[str], str] | None) -> dict[str, Any]:
    file = Located(text, source)
    if not isinstance(file.data, dict):
        raise file.error((), "not a rubric", "A rubric has a `name` and a list of `criteria`.")
    version = file.data.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        problem = f"format_version {version} is newer than this Rubric reads"
        raise file.error(("format_version",), problem, "Upgrade Rubric.")
    head = file.validate(_File)
    criteria: dict[str, dict[str, Any]] = {}
    for index in range(len(head.criteria)):
        criterion = parse_criterion(file, ("criteria", index), read)
        if criterion["id"] in criteria:
            first = criteria[criterion["id"]]["lines"]["id"]
            problem = f"the id is already used on line {first}"
            raise _error(file, ("criteria", index), ("id",), problem)
        criteria[criterion["id"]] = criterion
    name = head.name or PurePath(source).stem
    return head.model_dump() | {"name": name, "source": source, "criteria": [*criteria.values()]}


def parse_criterion(
    file: Located,
    at: Keys,
    read: Callable[[str], str] | None,
    types: Mapping[str, type[Criterion]] = TYPES,
) -> dict[str, Any]:
    written = file.get(at)
    if not isinstance(written, dict):
        raise _error(file, at, (), "expected keys and values, such as `id` and `type`")
    kind = written.get("type")
    if not isinstance(kind, str) or kind not in types:
        problem = "'type' is missing" if kind is None else f"unknown type {kind!r}"
        raise _error(file, at, ("type",), f"{problem}. {suggest(str(kind or ''), [*types])}")
    fitted = file.fit(types[kind], at)
    if isinstance(fitted, Mistake):
        raise _error(file, at, fitted.keys[len(at) :], fitted.problem)
    criterion = fitted.model_dump(by_alias=True)
    criterion["lines"] = {key: file.line((*at, key)) for key in criterion}
    key = "function" if kind == "python" else "schema"
    try:
        _attach_files(criterion, read)
    except UsageError as error:
        raise _error(file, at, (key,), error.message) from None
    return criterion


def _attach_files(criterion: dict[str, Any], read: Callable[[str], str] | None) -> None:
    """Puts the files that a criterion names into it, since a worker may be on another machine."""

    def content(name: str) -> str:
        if read is None:
            raise UsageError(f"this rubric cannot refer to another file, such as {name}")
        return read(name)

    if isinstance(criterion.get("schema"), str):
        criterion["schema"] = Located(content(criterion["schema"]), criterion["schema"]).data
    if not isinstance(criterion.get("schema", True), dict | bool):
        raise UsageError("'schema' should be a JSON Schema, or the name of a file that holds one")
    if criterion["type"] == "python":
        name, _, function = criterion["function"].rpartition(":")
        if not name.endswith(".py") or not function.isidentifier():
            raise UsageError("'function' should be written as checks.py:name")
        criterion["code"] = content(name)


def _error(file: Located, at: Keys, keys: Keys, problem: str) -> UsageError:
    written = file.get(at)
    named = isinstance(written, dict) and isinstance(written.get("id"), str | int)
    label = repr(written["id"]) if named else f"number {int(at[-1]) + 1}"
    return file.error((*at, *keys), f"criterion {label}: {problem}")
