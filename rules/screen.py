"""Counts the responses that plainly pass, at the least cost. The rest go to `responses`.

It serves an endpoint whose rules are all expressions over the names below. A response is counted
here only when the shortcut of every rule is sure that it holds or does not apply.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ..core.case import ABSENT
from ..core.operation import Json
from ..core.plan import Step
from ..core.rule_tally import RuleTally
from .model import Rule
from .names import parse_json, request_names, text_of

_NAMES = {"status", "body", "headers", "latency_ms", "tier", "request", "text"}


class HeadLike(Protocol):
    @property
    def status(self) -> int: ...
    def headers(self) -> Mapping[str, str]: ...


class Screen:
    def __init__(self, endpoint: str, rules: Mapping[tuple[int, int], Rule]) -> None:
        """`rules` are given by their rubric's position and their own. They must be `screenable`."""
        self._endpoint = endpoint
        self._places = list(rules)
        self._rules = [
            (
                1 << bit,
                rule.when and _expression(rule.when).shortcut,
                _expression(rule.check).shortcut,
            )
            for bit, rule in enumerate(rules.values())
        ]
        read = {name for rule in rules.values() for it in _expressions(rule) for name in it.roots}
        self._reads_body, self._reads_headers = "body" in read, bool(read & {"headers", "text"})
        self._reads_text, self._reads_step = "text" in read, bool(read & {"tier", "request"})
        self._requests: dict[int, dict[str, Json]] = {}  # of the steps that have no slots, by id
        self._head: HeadLike | None = None
        self._headers: Mapping[str, str] = {}
        self._counts: dict[int, int] = {}  # by the rules that applied, as bits

    def passes(
        self, head: HeadLike, body: bytes, seconds: float, step: Step, values: Mapping[str, Json]
    ) -> bool:
        """`values` filled the step's slots. On False, the response is yet to be counted."""
        if self._reads_headers and head is not self._head:  # like answers share one head
            self._head, self._headers = head, head.headers()
        names = {
            "status": head.status,
            "body": parse_json(body) if self._reads_body else None,
            "headers": self._headers,
            "latency_ms": seconds * 1000,
        }
        if names["body"] is ABSENT and body:
            return False  # it may be broken JSON, whose fields are not known to be absent
        if self._reads_text:
            names["text"] = text_of(body, self._headers)
        if self._reads_step:
            names["tier"] = str(step.tier)
            names["request"] = self._requests.get(id(step)) or self._request(step, values)
        applied = 0
        for bit, when, holds in self._rules:
            applies = when is None or when(names)
            if applies and holds(names):
                applied |= bit
            elif applies is not False:
                return False
        self._counts[applied] = self._counts.get(applied, 0) + 1
        return True

    def _request(self, step: Step, values: Mapping[str, Json]) -> dict[str, Json]:
        request = request_names(step.template.fill(values), step.params_with(values))
        if not values:
            self._requests[id(step)] = request
        return request

    def flush(self, tally: RuleTally) -> None:
        """Moves the counts so far into `tally`."""
        for applied, times in self._counts.items():
            counts = {rubric: tally.of(rubric, self._endpoint) for rubric, _ in self._places}
            held = [place for bit, place in enumerate(self._places) if applied >> bit & 1]
            for rubric in {rubric for rubric, _ in held}:
                counts[rubric].checked += times
            for rubric, position in held:
                counts[rubric].passed[position] += times
        self._counts.clear()


def screenable(rule: Rule) -> bool:
    return not rule.slow and all(it and it.roots <= _NAMES for it in _expressions(rule))


def _expressions(rule: Rule) -> Sequence[Any]:
    return [_expression(check) for check in (rule.when, rule.check) if check is not None]


def _expression(check: object) -> Any:
    return getattr(check, "expression", None)
