"""The rubrics in a pack, and their test cases."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from ...core.case import Tier
from ...core.errors import UsageError
from ...core.exchange import Exchange, Request
from ...rules.evaluation import assess
from ...rules.files import build_rubric, parse_rubric
from ...rules.gate import Gate, strictest
from ...rules.model import Outcome
from ...rules.responses import response_context
from ...rules.scoring import Verdict
from ...rules.yaml_source import Keys, Located, suggest
from . import SUFFIXES
from .model import FILES, RUBRICS, TESTS, Pack, PackError, PackRecord

if TYPE_CHECKING:
    from ...rules.graders import Autograder

_CODE = ("shell", "python")
_DECISIONS = {"pass": ("allow",), "fail": ("deny", "approval")}


def rubric_data(pack: Pack) -> list[dict[str, Any]]:
    """Each rubric as plain data. Runs nothing."""
    rubrics = [
        parse_rubric(pack.text(path), f"{pack.source}/{path}", partial(_neighbour, pack, path))
        for path in data_files(pack, RUBRICS)
    ]
    if not rubrics:
        raise PackError(f"{pack.source} has no rubric.", f"Put a YAML or JSON one in {RUBRICS}.")
    sources: dict[str, str] = {}
    for rubric in rubrics:
        for criterion in rubric["criteria"]:
            if (other := sources.setdefault(criterion["id"], rubric["source"])) != rubric["source"]:
                raise PackError(
                    f"{other} and {rubric['source']} both have a criterion {criterion['id']!r}.",
                    "Rename one: results and test cases name a criterion by its id alone.",
                )
    return rubrics


def data_files(pack: Pack, folder: str) -> list[str]:
    paths = pack.paths(folder)
    for path in paths:
        if not path.lower().endswith(SUFFIXES):
            raise PackError(
                f"{pack.source}/{path} is not a .yaml or .json file.",
                f"Rename it, or move it to {FILES}, where rubrics can refer to it.",
            )
    return paths


def ids_of(rubrics: Iterable[Mapping[str, Any]], *types: str) -> list[str]:
    """The ids of the criteria of these types, or of all."""
    criteria = (criterion for rubric in rubrics for criterion in rubric["criteria"])
    return [it["id"] for it in criteria if not types or it["type"] in types]


def code_ids(rubrics: Iterable[Mapping[str, Any]]) -> list[str]:
    return ids_of(rubrics, *_CODE)


def compile_without_code(rubrics: Iterable[Mapping[str, Any]]) -> None:
    """Raises for a bad pattern, expression or schema. A pattern stands in for any code."""
    stand_in = {"type": "regex", "pattern": "."}
    for rubric in rubrics:
        criteria = [it | stand_in if it["type"] in _CODE else it for it in rubric["criteria"]]
        build_rubric({**rubric, "criteria": criteria})


def gate_of(pack: Pack, allow_code: bool) -> Gate:
    rubrics = (build_rubric(data, allow_code=allow_code) for data in rubric_data(pack))
    return Gate(*rubrics, name=pack.manifest.name)


def _neighbour(pack: Pack, path: str, name: str) -> str:
    wanted = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
    if wanted not in pack.files:
        raise UsageError(f"{name} is not in the pack. Put it in {FILES} and name it ../{FILES}NAME")
    return pack.text(wanted)


class _Response(PackRecord):
    status: int = Field(200, ge=100, le=599)
    headers: dict[str, str] = {}
    body: Any = ""
    latency_ms: float = Field(0.0, ge=0)
    endpoint: str = "GET /"
    tier: Tier = Tier.HAPPY
    params: dict[str, Any] = {}
    request_body: Any = None


class PackCase(PackRecord):
    """An output or a response, with the decision that it must get."""

    name: str
    output: Any = None
    context: dict[str, Any] | None = None
    response: _Response | None = None
    expect: Literal["pass", "fail", "allow", "approval", "deny"]
    failing: list[str] | None = None


class _CaseFile(PackRecord):
    cases: list[Any] = Field(min_length=1)


@dataclass(frozen=True)
class CaseResult:
    name: str
    place: str
    problem: str | None
    verdict: Verdict


def read_cases(pack: Pack) -> list[tuple[str, PackCase]]:
    """Each case after its file and line."""
    ids = ids_of(rubric_data(pack))
    cases = []
    for path in data_files(pack, TESTS):
        file = Located(pack.text(path), f"{pack.source}/{path}")
        for index in range(len(file.validate(_CaseFile).cases)):
            keys = ("cases", index)
            cases.append((f"{path}, line {file.line(keys)}", _case(file, keys, ids)))
    return cases


def run_cases(pack: Pack, allow_code: bool, judge: "Autograder | None") -> Iterator[CaseResult]:
    """An output is decided as `pack run` would, and a response as `run --rules` would."""
    cases = read_cases(pack)
    gate = gate_of(pack, allow_code)
    for_responses = [
        build_rubric(data, allow_code=allow_code, responses=True)
        for data in rubric_data(pack)
        if any(case.response for _, case in cases)
    ]
    for place, case in cases:
        if given := case.response:
            exchange = _exchange(given)
            context = response_context(given.endpoint, exchange, given.tier, given.params)
            context.judge = judge
            verdicts = [assess(rubric, exchange.text, context) for rubric in for_responses]
            verdict = strictest(gate.name, verdicts)
        else:
            verdict = gate.check(case.output, context=case.context, judge=judge)
        yield CaseResult(case.name, place, _problem(case, verdict), verdict)


def _case(file: Located, keys: Keys, ids: list[str]) -> PackCase:
    case = file.validate(PackCase, keys)
    if (case.output is None) == (case.response is None):
        raise file.error(keys, "give either 'output' or 'response'")
    for name in case.failing or ():
        if name not in ids:
            raise file.error((*keys, "failing"), f"no criterion is {name!r}. {suggest(name, ids)}")
    return case


def _exchange(given: _Response) -> Exchange:
    def encoded(body: Any) -> bytes:
        return (body if isinstance(body, str) else json.dumps(body)).encode()

    method, _, path = given.endpoint.partition(" ")
    sent = None if given.request_body is None else encoded(given.request_body)
    headers = {name.lower(): value for name, value in given.headers.items()}
    request = Request(method, path, (), sent)
    return Exchange(
        request, given.status, headers, encoded(given.body), done=given.latency_ms / 1000
    )


def _problem(case: PackCase, verdict: Verdict) -> str | None:
    # Otherwise a missing judge would satisfy every case that expects a failure.
    if errors := [it.id for it in verdict.results if it.outcome is Outcome.ERROR]:
        return f"{', '.join(errors)} could not be checked"
    if verdict.decision not in _DECISIONS.get(case.expect, (case.expect,)):
        return f"expected {case.expect}, and got {verdict.decision}"
    failing = [it.id for it in verdict.failures]
    if case.failing is not None and set(failing) != set(case.failing):
        return f"expected [{', '.join(case.failing)}] to fail, and [{', '.join(failing)}] did"
    return None
