"""The base of every grader."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel

from .types import Criterion, EvaluationReport

GenerateFn: TypeAlias = Callable[[str, str], Awaitable[Any]]
Model = TypeVar("Model", bound=BaseModel)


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
