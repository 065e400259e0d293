"""What graders take and give, and what they ask of a model."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, Field, FiniteFloat
from pydantic.dataclasses import dataclass

from ..weights import weigh

Status: TypeAlias = Literal["MET", "UNMET"]


@dataclass(frozen=True)
class Criterion:
    """A negative weight names an error, which is MET when the text makes it."""

    weight: FiniteFloat
    requirement: Annotated[str, Field(min_length=1)]


class CriterionReport(BaseModel):
    weight: float
    requirement: str
    verdict: Status
    reason: str = ""


class EvaluationReport(BaseModel):
    score: float  # from 0 to 1
    raw_score: float | None = None  # on the scale of the weights
    report: list[CriterionReport] | None = None  # None when criteria were not judged one by one
    explanation: str = ""  # of a holistic score

    @classmethod
    def of(cls, report: Sequence[CriterionReport]) -> "EvaluationReport":
        score, raw = weigh((line.weight, line.verdict == "MET") for line in report)
        return cls(score=score, raw_score=raw, report=list(report))


# The explanation comes first in each, so that a model has reasoned before it decides.


class PerCriterionOutput(BaseModel):
    explanation: str
    criterion_status: Status


class CriterionEvaluation(BaseModel):
    criterion_number: int  # from 1
    explanation: str
    criterion_status: Status


class OneShotOutput(BaseModel):
    criteria_evaluations: list[CriterionEvaluation] = Field(min_length=1)


class RubricAsJudgeOutput(BaseModel):
    explanation: str = ""
    overall_score: float = Field(ge=0, le=100)
