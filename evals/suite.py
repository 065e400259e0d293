"""Suite files. A mistake is reported with its file and line, before the agent is called."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NoReturn, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ..core.errors import UsageError
from ..core.evals import BEST_SCORE
from ..rules.yaml_source import Keys, Located, Mistake
from ..storage.text import read_text

_Name = Annotated[str, Field(min_length=1, max_length=200)]
_LEVELS = [str(level) for level in range(1, BEST_SCORE + 1)]
_ONE_A_LINE = 'Put one object on each line: {"id": "a", "input": "..."}'


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Scenario(_Part):
    id: _Name
    input: Any
    description: str = ""
    ground_truth: Any = None

    @field_validator("input")
    @classmethod
    def _given(cls, value: Any) -> Any:
        if value is None:
            raise ValueError("is empty")
        return value


class SuiteCriterion(_Part):
    name: _Name
    description: str = Field(min_length=1)
    weight: float = Field(default=1.0, ge=0, le=1e9)
    descriptors: dict[str, str] = {}
    pass_threshold: float = Field(default=3, ge=1, le=BEST_SCORE)

    @field_validator("descriptors", mode="before")
    @classmethod
    def _by_level(cls, value: Any) -> Any:
        if isinstance(value, list) and len(value) == BEST_SCORE:
            value = dict(zip(_LEVELS, value, strict=True))
        if not isinstance(value, dict) or not {str(key) for key in value} <= set(_LEVELS):
            raise ValueError("should give a text for each of the scores 1 to 5, or for some")
        return {str(level): text for level, text in value.items()}


class SuiteRubric(_Part):
    name: str = ""
    criteria: list[SuiteCriterion] = Field(min_length=1)


class Suite(_Part):
    name: _Name
    description: str = ""
    agent: str | None = Field(default=None, pattern="^https?://")  # code is never named by a file
    scenarios: list[Scenario] = Field(min_length=1)
    rubric: SuiteRubric

    @model_validator(mode="after")
    def _scorable(self) -> Self:
        if mistake := next(_clashes(self.scenarios, self.rubric.criteria), None):
            raise ValueError(mistake.problem)
        return self


def load_suite(path: str | os.PathLike[str]) -> Suite:
    """Reads a YAML or JSON suite. Raises UsageError, naming the line, for a mistake."""
    file = Located(read_text(Path(path)), str(path))
    data = file.data
    if not isinstance(data, dict):
        raise file.error((), "a suite needs `name`, `scenarios` and `rubric`")
    if isinstance(data.get("agent"), str) and not data["agent"].startswith(("http://", "https://")):
        hint = "Name a Python agent with --agent FILE.py:NAME."
        raise file.error(("agent",), "'agent' should be an http:// or https:// URL", hint)
    if isinstance(data.get("scenarios"), str):
        data["scenarios"] = _read_lines(Path(path).parent / data["scenarios"])
    # Part by part, so that a misspelt key is compared with the keys of its own part.
    scenarios = _each(file, Scenario, ("scenarios",), data.get("scenarios"))
    rubric = data.get("rubric")
    listed = rubric.get("criteria") if isinstance(rubric, dict) else None
    criteria = _each(file, SuiteCriterion, ("rubric", "criteria"), listed)
    if mistake := next(_clashes(scenarios, criteria), None):
        raise file.error(mistake.keys, mistake.problem)
    return file.validate(Suite)


def as_suite(given: Suite | Mapping[str, Any]) -> Suite:
    try:
        return Suite.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ("suite", *first["loc"])))
        raise UsageError(f"{where}: {first['msg']}.") from None


def _each(file: Located, model: type[_Part], keys: Keys, items: Any) -> list[Any]:
    count = len(items) if isinstance(items, list) else 0
    return [file.validate(model, (*keys, index)) for index in range(count)]


def _clashes(scenarios: list[Scenario], criteria: list[SuiteCriterion]) -> Iterator[Mistake]:
    for keys, names in (
        (("scenarios",), [scenario.id for scenario in scenarios]),
        (("rubric", "criteria"), [criterion.name for criterion in criteria]),
    ):
        seen = set()
        for index, name in enumerate(names):
            if name in seen:
                yield Mistake((*keys, index), f"two {keys[-1]} are called {name!r}")
            seen.add(name)
    if criteria and not any(criterion.weight for criterion in criteria):
        yield Mistake(("rubric", "criteria"), "every weight is 0, so there is no mean")


def _read_lines(path: Path) -> list[Scenario]:
    text = read_text(path)
    if text.lstrip().startswith("["):
        raise UsageError(f"{path} is a JSON list, not JSON Lines.", _ONE_A_LINE)
    scenarios: dict[str, Scenario] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            where = f"{path}, line {number}"
            scenario = _read_line(line, where)
            if scenarios.setdefault(scenario.id, scenario) is not scenario:
                raise UsageError(f"{where}: two scenarios are called {scenario.id!r}")
    if not scenarios:
        raise UsageError(f"{path} holds no scenarios.", _ONE_A_LINE)
    return list(scenarios.values())


def _read_line(line: str, where: str) -> Scenario:
    def refuse(constant: str) -> NoReturn:
        raise UsageError(f"{where}: not JSON: it has {constant}", "Write null, or a number.")

    # It holds the line only to word a mistake as one in the suite itself would be.
    file = Located("", where)
    try:
        file.data = json.loads(line, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else "too large"
        raise UsageError(f"{where}: not JSON: {reason}", _ONE_A_LINE) from None
    if isinstance(file.data, dict) and type(file.data.get("id")) in (int, float):
        file.data["id"] = str(file.data["id"])
    if isinstance(fitted := file.fit(Scenario), Mistake):
        raise UsageError(f"{where}: {fitted.problem}")
    return fitted
