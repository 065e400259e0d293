"""Rubrics on the responses of a run.

`check` runs for every response of the timed phase, so it waits for nothing. Slow rules only note
that they apply; `runs.rule_results` runs them afterwards, on the sample that the tally kept.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from inspect import iscoroutinefunction
from typing import Any

from ..core.exchange import Exchange
from ..core.operation import Json
from ..core.rule_tally import Response, RubricCount, RuleTally
from .evaluation import SKIPPED, run_quickly
from .files import build_rubric
from .model import CheckResult, Context, Outcome, Rubric
from .names import ResponseNames
from .scoring import UNMET, holds
from .screen import Screen, screenable

_PASSED = Outcome.PASSED  # an enum's attribute is slow to look up


def response_context(
    endpoint: str, exchange: Exchange, tier: str, params: Mapping[str, Json]
) -> Context:
    """For `evaluation.assess`, with `exchange.text` as the candidate."""
    names = ResponseNames(exchange, tier, params)
    return Context(names, names, endpoint, cut=exchange.cut)


class ResponseRules:
    def __init__(self, rubrics: Iterable[Mapping[str, Any]], *, allow_code: bool = True) -> None:
        """A plan's rubrics have been allowed already, when `load_rules` built them first."""
        built = (build_rubric(data, allow_code=allow_code, responses=True) for data in rubrics)
        self.rubrics = tuple(map(_with_async_rules_slow, built))

    def for_endpoint(self, endpoint: str) -> "EndpointRules | None":
        scoped = [_Scoped(index, rubric, endpoint) for index, rubric in enumerate(self.rubrics)]
        scoped = [rubric for rubric in scoped if rubric.rules]
        return EndpointRules(endpoint, scoped) if scoped else None


class EndpointRules:
    def __init__(self, endpoint: str, rubrics: Sequence["_Scoped"]) -> None:
        self._endpoint = endpoint
        self._rubrics = rubrics
        rules = {(scoped.index, at): rule for scoped in rubrics for at, rule in scoped.rules}
        self.screen = Screen(endpoint, rules) if all(map(screenable, rules.values())) else None

    def check(
        self, response: Response, tier: str, params: Mapping[str, Json], tally: RuleTally
    ) -> None:
        """Counts one response."""
        if not response.status:
            return  # no response came, which the error rate counts
        names = ResponseNames(response, tier, params)
        context = Context(names, names, self._endpoint, cut=response.cut)
        text = names["text"]
        for scoped in self._rubrics:
            count = tally.of(scoped.index, self._endpoint)
            results = {}
            all_passed = True
            for position, rule in scoped.rules:
                result = run_quickly(rule, text, context)
                if result is not SKIPPED:
                    results[position] = result
                    if result.outcome is _PASSED:
                        count.passed[position] += 1
                    else:
                        all_passed = False
            if results:
                count.checked += 1
            if not all_passed:
                scoped.settle(results, names, count)

    def failures(self, exchange: Exchange, tier: str, params: Mapping[str, Json]) -> dict[str, str]:
        """The evidence of each quick rule that makes this response miss a rubric, by rule id."""
        tally = RuleTally()
        self.check(exchange, tier, params, tally)
        return {
            scoped.rubric.rules[position].id: example.evidence
            for scoped in self._rubrics
            for position, example in tally.of(scoped.index, self._endpoint).examples.items()
            if example.missed
        }


class _Scoped:
    """One rubric on one endpoint."""

    def __init__(self, index: int, rubric: Rubric, endpoint: str) -> None:
        self.index = index
        self.rubric = rubric
        self.rules = [(at, rule) for at, rule in enumerate(rubric.rules) if rule.covers(endpoint)]
        # Few combinations of outcomes ever occur, so each is scored once.
        self._may_hold = lru_cache(1024)(lambda it: holds(rubric, it, {Outcome.PENDING}))

    def settle(
        self, results: Mapping[int, CheckResult], names: ResponseNames, count: RubricCount
    ) -> None:
        """Scores a response that did not simply pass every rule that applies."""
        everywhere = range(len(self.rubric.rules))
        outcomes = tuple([results.get(position, SKIPPED).outcome for position in everywhere])
        missed = not self._may_hold(outcomes)
        count.missed += missed
        for position, result in results.items():
            if result.outcome in UNMET:
                count.fail(position, result.evidence, result.hint, names.response, missed)
        if Outcome.PENDING in outcomes:
            count.group(outcomes).add(names.response, names["tier"], names.params)


def _with_async_rules_slow(rubric: Rubric) -> Rubric:
    rules = (replace(it, slow=it.slow or iscoroutinefunction(it.check)) for it in rubric.rules)
    return replace(rubric, rules=tuple(rules))
