"""From what an agent did to a scenario's result, and from its trials to one."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from ..core.evals import BEST_SCORE, WORST_SCORE, CriterionScore, ScenarioResult, ScenarioStatus
from ..core.redaction import Redactor
from ..rules.model import Outcome
from ..rules.weights import weigh
from .criteria import Rules, unchecked
from .judge import Judge, unscored
from .suite import OWN_STEPS, Price, RuleCriterion, Scenario, Suite, SuiteCriterion
from .trajectories import (
    Observed,
    Tokens,
    as_json,
    counts_all_tokens,
    recorded,
    redacted,
    tokens_used,
)

_WORST_FIRST = ("CRASHED", "FAILED", "ERROR", "PASSED")


@dataclass(frozen=True)
class Scorer:
    suite: Suite
    rules: Rules
    judge: Judge | None
    redactor: Redactor
    on_score: Callable[[str, CriterionScore], object]

    def crashed(self, scenario: Scenario, problem: str, seconds: float) -> ScenarioResult:
        criteria = [
            unscored(it)
            if isinstance(it, SuiteCriterion)
            else unchecked(it.name, it.weight, it.data["required"])
            for it in self.suite.rubric.criteria
        ]
        shown = self._shown(scenario, seconds)
        return ScenarioResult(**shown, status="CRASHED", score=0, error=problem, criteria=criteria)

    async def scored(self, scenario: Scenario, seen: Observed) -> ScenarioResult:
        shown = self._shown(scenario, seen.seconds)
        # The judge's copy is redacted with its whole question, so that values can be compared.
        scenario = scenario.model_copy(update=_as_given(scenario))
        by_name = {it.name: it for it in self.suite.rubric.criteria}
        scores, judged, judge_seconds = [], Tokens(), 0.0
        for name in [*by_name, *([OWN_STEPS] if scenario.trajectory else [])]:
            criterion = by_name.get(name)
            question = criterion.for_judge if isinstance(criterion, RuleCriterion) else criterion
            score: CriterionScore | Outcome = Outcome.PENDING
            if not isinstance(criterion, SuiteCriterion):
                score = await self.rules.score(name, scenario, seen)
            if score is Outcome.PENDING and self.judge and question:
                began = time.perf_counter()
                score, tokens = await self.judge.score(question, scenario, seen.trajectory)
                judged, judge_seconds = judged + tokens, judge_seconds + time.perf_counter() - began
            if isinstance(score, CriterionScore):
                scores.append(score)
                self.on_score(scenario.id, score)
        trajectory, used = redacted(seen.trajectory, self.redactor), tokens_used(seen.trajectory)
        price = self.suite.prices.agent if counts_all_tokens(seen.trajectory) else None
        return ScenarioResult(
            **shown,
            status=_status(scores),
            score=weighted_mean(scores),
            criteria=scores,
            spans=list(trajectory.spans),
            final_output=trajectory.final_output,
            agent_tokens=used.total,
            agent_cost=_cost(price, used),
            judge_ms=round(judge_seconds * 1000, 1),
            judge_tokens=judged.total,
            judge_cost=_cost(self.suite.prices.judge, judged),
        )

    def _shown(self, scenario: Scenario, seconds: float) -> dict[str, Any]:
        shown: dict[str, Any] = recorded(_as_given(scenario), self.redactor)
        return shown | {"id": scenario.id, "agent_ms": round(seconds * 1000, 1)}


def _as_given(scenario: Scenario) -> dict[str, Any]:
    given: dict[str, Any] = as_json(scenario.model_dump(exclude={"id", "trajectory"}))
    return given


def _cost(price: Price | None, tokens: Tokens) -> float | None:
    return price.of(tokens.prompt, tokens.completion) if price and tokens.total else None


def total_cost(costs: list[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 12) if known else None


def weighted_mean(scores: list[CriterionScore]) -> float | None:
    """None unless every criterion has a verdict: a judge's failure is not a zero."""
    if any(it.required and it.score == WORST_SCORE for it in scores):
        return WORST_SCORE  # no judge outweighs a hard rule
    marks = [(it.weight, it.score / BEST_SCORE) for it in scores if it.score is not None]
    if not any(weight for weight, _ in marks) or len(marks) < len(scores):
        return None
    return round(weigh(marks)[0] * BEST_SCORE, 9)


def _status(scores: list[CriterionScore]) -> ScenarioStatus:
    if any(score.score is not None and not score.passed for score in scores):
        return "FAILED"
    return "PASSED" if scores and all(score.passed for score in scores) else "ERROR"


def together(results: list[ScenarioResult]) -> ScenarioResult:
    """The trials of one scenario. It passes only if each does."""
    if len(results) == 1:
        return results[0]
    worst = min(results, key=lambda it: (_WORST_FIRST.index(it.status), it.score or 0))
    scores = [it.score for it in results if it.score is not None]
    return worst.model_copy(
        update={
            "trials": [trial for it in results for trial in it.each_trial],
            "score": round(fmean(scores), 9) if scores else None,
            "pass_rate": fmean(it.passed for it in results),
            "spread": round(stdev(scores), 9) if len(scores) > 1 else None,
            "agent_tokens": sum(it.agent_tokens for it in results),
            "judge_tokens": sum(it.judge_tokens for it in results),
            "agent_cost": total_cost([it.agent_cost for it in results]),
            "judge_cost": total_cost([it.judge_cost for it in results]),
        }
    )
