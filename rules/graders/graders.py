"""The base of every grader, and the three ways to ask.

Those are a call for each criterion, one call for all, and one overall score.
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

import anyio
from pydantic import BaseModel, model_validator

from . import prompts
from .types import (
    Criterion,
    CriterionEvaluation,
    CriterionReport,
    EvaluationReport,
    OneShotOutput,
    PerCriterionOutput,
    RubricAsJudgeOutput,
)

GenerateFn: TypeAlias = Callable[[str, str], Awaitable[Any]]
Model = TypeVar("Model", bound=BaseModel)

MAX_CALLS_AT_ONCE = 8


class Autograder(ABC):
    """A subclass writes `judge`, and `aggregate` to score whatever that returns."""

    default_system_prompt = ""

    def __init__(self, generate_fn: GenerateFn | None = None, system_prompt: str | None = None):
        self.generate_fn = generate_fn
        self.system_prompt = self.default_system_prompt if system_prompt is None else system_prompt

    async def grade(
        self, text: str, criteria: Sequence[Criterion], query: str | None = None
    ) -> EvaluationReport:
        """A judge's failure is raised. It is never turned into a score."""
        criteria = list(criteria)
        if not criteria:
            raise ValueError("There are no criteria to grade against")
        judged = await _settled(self.judge(text, criteria, query))
        report: EvaluationReport = await _settled(self.aggregate(judged))
        return report

    @abstractmethod
    async def judge(
        self, text: str, criteria: Sequence[Criterion], query: str | None = None
    ) -> Any:
        """Asks the model."""

    @abstractmethod
    async def aggregate(self, judged: Any) -> EvaluationReport:
        """Scores what `judge` returned."""

    async def generate(self, user_prompt: str, output: type[Model]) -> Model:
        """Calls `generate_fn`, and raises pydantic's error unless its answer fits `output`."""
        if self.generate_fn is None:
            raise TypeError(f"{type(self).__name__} needs a generate_fn")
        answer = await _settled(self.generate_fn(self.system_prompt, user_prompt))
        if isinstance(answer, str):
            return output.model_validate_json(answer)
        # Even the right class is checked again: `model_construct` and assignment check nothing.
        is_model = isinstance(answer, BaseModel)
        return output.model_validate(answer.model_dump(warnings=False) if is_model else answer)


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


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
