"""The three ways to ask: a call for each criterion, one call for all, or one overall score."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import anyio
from pydantic import model_validator

from . import prompts
from .base import Autograder
from .types import (
    Criterion,
    CriterionEvaluation,
    CriterionReport,
    EvaluationReport,
    OneShotOutput,
    PerCriterionOutput,
    RubricAsJudgeOutput,
)

MAX_CALLS_AT_ONCE = 8


class PerCriterionGrader(Autograder):
    """One call for each criterion. `generate_fn` returns a `PerCriterionOutput`."""

    default_system_prompt = prompts.PER_CRITERION

    async def judge(
        self, text: str, criteria: Sequence[Criterion], query: str | None = None
    ) -> list[CriterionReport]:
        answers: dict[int, PerCriterionOutput] = {}
        turns = anyio.Semaphore(MAX_CALLS_AT_ONCE)

        async def ask(index: int) -> None:
            prompt = prompts.user_prompt(text, [criteria[index]], query)
            async with turns:
                answers[index] = await self.generate(prompt, PerCriterionOutput)

        try:
            async with anyio.create_task_group() as group:
                for index in range(len(criteria)):
                    group.start_soon(ask, index)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from failures.exceptions[0].__cause__
        return [_report(criterion, answers[index]) for index, criterion in enumerate(criteria)]

    async def aggregate(self, judged: list[CriterionReport]) -> EvaluationReport:
        return EvaluationReport.of(judged)


class PerCriterionOneShotGrader(Autograder):
    """One call for all criteria. `generate_fn` returns a `OneShotOutput`."""

    default_system_prompt = prompts.ONE_SHOT

    async def judge(
        self, text: str, criteria: Sequence[Criterion], query: str | None = None
    ) -> list[CriterionReport]:
        prompt = prompts.user_prompt(text, criteria, query)
        answer = await self.generate(prompt, _complete_output(len(criteria)))
        ordered = sorted(answer.criteria_evaluations, key=lambda it: it.criterion_number)
        return list(map(_report, criteria, ordered))

    async def aggregate(self, judged: list[CriterionReport]) -> EvaluationReport:
        return EvaluationReport.of(judged)


class RubricAsJudgeGrader(Autograder):
    """One call and one score. `generate_fn` returns a `RubricAsJudgeOutput`."""

    default_system_prompt = prompts.HOLISTIC

    async def judge(
        self, text: str, criteria: Sequence[Criterion], query: str | None = None
    ) -> tuple[RubricAsJudgeOutput, Sequence[Criterion]]:
        prompt = prompts.user_prompt(text, criteria, query, weights=True)
        return await self.generate(prompt, RubricAsJudgeOutput), criteria

    async def aggregate(
        self, judged: tuple[RubricAsJudgeOutput, Sequence[Criterion]]
    ) -> EvaluationReport:
        answer, criteria = judged
        score = answer.overall_score / 100
        weights = [criterion.weight for criterion in criteria]
        best = math.fsum(weight for weight in weights if weight > 0)
        # The raw score that would have given this score, had criteria been judged one by one.
        raw = score * best if best else (1 - score) * math.fsum(weights)
        return EvaluationReport(score=score, raw_score=raw, explanation=answer.explanation)


def _report(
    criterion: Criterion, answer: PerCriterionOutput | CriterionEvaluation
) -> CriterionReport:
    return CriterionReport(
        weight=criterion.weight,
        requirement=criterion.requirement,
        verdict=answer.criterion_status,
        reason=answer.explanation,
    )


@cache
def _complete_output(count: int) -> type[OneShotOutput]:
    class CompleteOutput(OneShotOutput):
        @model_validator(mode="after")
        def _each_once(self) -> Any:
            numbers = sorted(it.criterion_number for it in self.criteria_evaluations)
            if numbers != list(range(1, count + 1)):
                raise ValueError(f"expected criteria 1 to {count}, each once, and got {numbers}")
            return self

    return CompleteOutput
