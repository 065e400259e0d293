"""Suite files. A mistake is reported with its file and line, before the agent is called."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    InstanceOf,
    ValidationError,
    field_validator,
)

from ..core.case import dig
from ..core.errors import UsageError
from ..core.evals import BEST_SCORE
from ..rules.format import TYPES, Criterion, parse_criterion
from ..rules.yaml_source import Located, Mistake
from ..storage.text import read_text
from .steps import Steps

OWN_STEPS = "trajectory"  # the criterion under which a scenario's own assertions are scored
_LONGEST_NAME = 200
_Name = Annotated[str, Field(min_length=1, max_length=_LONGEST_NAME)]
_LEVELS = [str(level) for level in range(1, BEST_SCORE + 1)]
_ONE_A_LINE = 'Put one object on each line: {"id": "a", "input": "..."}'


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Scenario(_Part):
    id: str = Field(default="", max_length=_LONGEST_NAME)  # its place in the list, unless given
    input: Any
    description: str = ""
    ground_truth: Any = None
    trajectory: Steps | None = None

    @field_validator("ground_truth")
    @classmethod
    def _not_blank(cls, value: Any) -> Any:
        """Any output would contain a blank one."""
        return (
            None if value in ([], {}) or (isinstance(value, str) and not value.strip()) else value
        )

    @field_validator("input")
    @classmethod
    def _given(cls, value: Any) -> Any:
        if value is None:
            raise ValueError("is empty")
        return value


class SuiteCriterion(_Part):
    """One that the judge scores."""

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


class _Match(Criterion):
    match: Literal["contains", "exact"] = "contains"
    any_of: bool = False  # a list holds alternatives


class _Steps(Criterion, Steps):
    pass


_TYPES: dict[str, type[Criterion]] = {**TYPES, "ground_truth": _Match, "trajectory": _Steps}


@dataclass(frozen=True)
class RuleCriterion:
    """One with a `type`, as the rule engine has read it."""

    data: Mapping[str, Any]
    source: str

    @property
    def name(self) -> str:
        return str(self.data["id"])

    @property
    def weight(self) -> float:
        return float(self.data["weight"])

    @property
    def for_judge(self) -> SuiteCriterion | None:
        if self.data["type"] != "llm_judge":
            return None
        return SuiteCriterion(
            name=self.name,
            description=self.data["prompt"],
            weight=self.weight,
            descriptors={"1": "No, it does not hold.", "5": "Yes, it holds."},
            pass_threshold=4,
        )


class SuiteRubric(_Part):
    name: str = ""
    criteria: list[SuiteCriterion | InstanceOf[RuleCriterion]] = Field(min_length=1)


class Price(_Part):
    """For a million tokens."""

    input: float = Field(ge=0, le=1e9)
    output: float = Field(ge=0, le=1e9)

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return round((prompt_tokens * self.input + completion_tokens * self.output) / 1e6, 12)


class Prices(_Part):
    agent: Price | None = None
    judge: Price | None = None
    currency: str = Field(default="$", max_length=8)


class Suite(_Part):
    name: _Name
    description: str = ""
    agent: str | None = Field(default=None, pattern="^https?://")  # code is never named by a file
    scenarios: list[Scenario] = Field(min_length=1)
    rubric: SuiteRubric
    prices: Prices = Prices()

    @property
    def judged(self) -> list[SuiteCriterion]:
        found = (
            it.for_judge if isinstance(it, RuleCriterion) else it for it in self.rubric.criteria
        )
        return [it for it in found if it]

    @property
    def names(self) -> list[str]:
        """Of the criteria, with the one that stands for the scenarios' own `trajectory`."""
        own = [OWN_STEPS] if any(it.trajectory for it in self.scenarios) else []
        return [*(it.name for it in self.rubric.criteria), *own]


def load_suite(path: str | os.PathLike[str]) -> Suite:
    """Reads a YAML or JSON suite. Raises UsageError, naming the line, for a mistake."""
    file = Located(read_text(Path(path)), str(path))
    data, folder = file.data, Path(path).parent
    if not isinstance(data, dict):
        raise file.error((), "a suite needs `name`, `scenarios` and `rubric`")
    if isinstance(data.get("agent"), str) and not data["agent"].startswith(("http://", "https://")):
        hint = "Name a Python agent with --agent FILE.py:NAME."
        raise file.error(("agent",), "'agent' should be an http:// or https:// URL", hint)
    if isinstance(data.get("scenarios"), str):
        data["scenarios"] = _read_lines(folder / data["scenarios"])
    # Part by part, so that a misspelt key is compared with the keys of its own part.
    if isinstance(data.get("scenarios"), list):
        for index in range(len(data["scenarios"])):
            if isinstance(dig(data["scenarios"][index], ("trajectory",)), dict):
                file.validate(Steps, ("scenarios", index, "trajectory"))
            file.validate(Scenario, ("scenarios", index))
    _read_criteria(file, lambda name: read_text(folder / name))
    suite = _numbered(file.validate(Suite))
    if mistake := next(_clashes(suite), None):
        raise file.error(mistake.keys, mistake.problem)
    return suite


def as_suite(given: Suite | Mapping[str, Any]) -> Suite:
    if isinstance(given, Suite):
        return given
    file = Located("", "suite")
    file.data = dict(given) if isinstance(given, Mapping) else given
    if isinstance(dig(file.data, ("rubric",)), dict):
        file.data["rubric"] = deepcopy(file.data["rubric"])
        _read_criteria(file, read_text)
    try:
        suite = _numbered(Suite.model_validate(file.data))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ("suite", *first["loc"])))
        raise UsageError(f"{where}: {first['msg']}.") from None
    if mistake := next(_clashes(suite), None):
        raise UsageError(f"suite: {mistake.problem}.")
    return suite


def _read_criteria(file: Located, read: Callable[[str], str]) -> None:
    """Puts each criterion, read, in the place of what was written."""
    listed = dig(file.data, ("rubric", "criteria"))
    for index, written in enumerate(listed if isinstance(listed, list) else ()):
        at = ("rubric", "criteria", index)
        if not isinstance(written, dict) or "type" not in written:
            listed[index] = file.validate(SuiteCriterion, at)
            continue
        name = written.pop("name", written.get("id"))
        if not isinstance(name, str | int) or not 0 < len(str(name)) <= _LONGEST_NAME:
            raise file.error(at, "a criterion needs a 'name'")
        if "endpoint" in written:
            raise file.error((*at, "endpoint"), "a scenario has no endpoint", "Use `when`.")
        written["id"] = str(name)
        listed[index] = RuleCriterion(parse_criterion(file, at, read, _TYPES), file.source)


def _numbered(suite: Suite) -> Suite:
    scenarios = [
        it if it.id else it.model_copy(update={"id": str(place)})
        for place, it in enumerate(suite.scenarios, 1)
    ]
    return suite.model_copy(update={"scenarios": scenarios})


def _clashes(suite: Suite) -> Iterator[Mistake]:
    criteria = suite.rubric.criteria
    for keys, names in (
        (("scenarios",), [scenario.id for scenario in suite.scenarios]),
        (("rubric", "criteria"), suite.names),
    ):
        seen = set()
        for index, name in enumerate(names):
            if name in seen:
                own = ", as the scenarios' own `trajectory` is" if name == OWN_STEPS else ""
                yield Mistake((*keys, index), f"two {keys[-1]} are called {name!r}{own}")
            seen.add(name)
    if not any(criterion.weight for criterion in criteria):
        yield Mistake(("rubric", "criteria"), "every weight is 0, so there is no mean")
    kinds = {it.data["type"] if isinstance(it, RuleCriterion) else "" for it in criteria}
    for index, it in enumerate(suite.scenarios if kinds == {"ground_truth"} else ()):
        if it.ground_truth is None and not it.trajectory:
            problem = f"scenario {it.id!r} has no 'ground_truth', so nothing would check it"
            yield Mistake(("scenarios", index), problem)


def _read_lines(path: Path) -> list[Scenario]:
    scenarios: dict[str, Scenario] = {}
    for place, (number, value) in enumerate(json_lines(path), 1):
        scenario = read_scenario(value, f"{path}, line {number}", str(place))
        if scenarios.setdefault(scenario.id, scenario) is not scenario:
            raise UsageError(f"{path}, line {number}: two scenarios are called {scenario.id!r}")
    if not scenarios:
        raise UsageError(f"{path} holds no scenarios.", _ONE_A_LINE)
    return list(scenarios.values())


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value after the number of its line."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        raise UsageError(f"{path} is a JSON list, not JSON Lines.", _ONE_A_LINE)
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield number, _parse_line(line, f"{path}, line {number}")


def _parse_line(line: str, where: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise UsageError(f"{where}: not JSON: it has {constant}", "Write null, or a number.")

    try:
        return json.loads(line, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else "too large"
        raise UsageError(f"{where}: not JSON: {reason}", _ONE_A_LINE) from None


def read_scenario(value: Any, where: str, default_id: str) -> Scenario:
    # It holds the value only to word a mistake as one in the suite itself would be.
    file = Located("", where)
    file.data = value
    if isinstance(value, dict) and type(value.get("id")) in (int, float):
        value["id"] = str(value["id"])
    if isinstance(fitted := file.fit(Scenario), Mistake):
        raise UsageError(f"{where}: {fitted.problem}")
    return fitted if fitted.id else fitted.model_copy(update={"id": default_id})
