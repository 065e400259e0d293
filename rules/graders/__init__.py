"""Graders: a model judges a text against weighted criteria, and the one scorer adds them up."""

from .graders import Autograder, PerCriterionGrader, PerCriterionOneShotGrader, RubricAsJudgeGrader
from .types import (
    Criterion,
    CriterionEvaluation,
    CriterionReport,
    EvaluationReport,
    OneShotOutput,
    PerCriterionOutput,
    RubricAsJudgeOutput,
)

__all__ = [
    "Autograder",
    "Criterion",
    "CriterionEvaluation",
    "CriterionReport",
    "EvaluationReport",
    "OneShotOutput",
    "PerCriterionGrader",
    "PerCriterionOneShotGrader",
    "PerCriterionOutput",
    "RubricAsJudgeGrader",
    "RubricAsJudgeOutput",
]
