"""Joins the graders to the configured LLM. Neither layer knows of the other."""

from functools import partial
from typing import TYPE_CHECKING

from ..rules.graders import PerCriterionGrader, PerCriterionOutput

if TYPE_CHECKING:
    from ..llm import Llm

JUDGE_BUDGET = 200_000  # tokens, where judging is the whole job and LLM_TOKEN_BUDGET is not set


def judge_for(llm: "Llm | None") -> PerCriterionGrader | None:
    """The judge of `llm_judge` criteria."""
    return None if llm is None else PerCriterionGrader(partial(llm.ask, model=PerCriterionOutput))
