"""Joins the graders to the configured LLM. Neither layer knows of the other."""

from functools import partial
from typing import TYPE_CHECKING

from ...core.operation import Json
from ...rules.graders import PerCriterionGrader, PerCriterionOutput

if TYPE_CHECKING:
    from ...llm import Llm

JUDGE_BUDGET = 200_000  # tokens, for judging, where LLM_TOKEN_BUDGET is not set


def judge_for(llm: "Llm | None", known: Json = None) -> PerCriterionGrader | None:
    """The judge of `llm_judge` criteria. The secrets in `known` are hidden from it by value."""
    if llm is None:
        return None
    return PerCriterionGrader(partial(llm.ask, model=PerCriterionOutput, known=known))
