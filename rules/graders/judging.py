"""Graders at work in the rule engine: `llm_judge` criteria, and advice for a stuck agent."""

from collections.abc import Sequence
from typing import TypeAlias

from ..context import Context
from ..model import Check, CheckResult, Outcome
from ..scoring import RuleVerdict
from .base import Autograder, GenerateFn
from .graders import PerCriterionGrader
from .types import Criterion, EvaluationReport

Judge: TypeAlias = Autograder | GenerateFn

_NO_ANSWER = "the judge gave no answer: "


def unanswered(result: CheckResult | RuleVerdict) -> bool:
    """Whether a judge failed, which says nothing about the candidate."""
    return result.outcome is Outcome.ERROR and result.evidence.startswith(_NO_ANSWER)


def as_grader(judge: Judge) -> Autograder:
    return judge if isinstance(judge, Autograder) else PerCriterionGrader(judge)


def judge_check(question: str, max_chars: int) -> Check:
    criteria = [Criterion(1.0, question)]

    async def check(candidate: str, context: Context) -> CheckResult:
        if context.judge is None:
            return CheckResult(Outcome.ERROR, f"{_NO_ANSWER}none is configured")
        if context.excerpt is not None:
            candidate = context.excerpt(candidate, max_chars)
        try:
            graded = await context.judge.grade(candidate, criteria, context.prompt)
        except Exception as error:
            said = " ".join(str(error).split()) or type(error).__name__
            return CheckResult(Outcome.ERROR, _NO_ANSWER + said)
        reason = _reasons(graded) or f"the judge's score is {graded.score:g}"
        # A score for one criterion is 0 or 1, unless the grader is holistic.
        return CheckResult.passed(reason) if graded.score > 0.5 else CheckResult.failed(reason)

    return check


async def advise(judge: Judge, output: str, prompt: str, stuck: Sequence[RuleVerdict]) -> str:
    """Only the judge's words are used. Its verdict changes nothing."""
    criteria = [
        Criterion(
            1.0,
            f"The response meets the rule {rule.name!r}. An automatic check found that it does "
            f"not, twice in a row: {rule.evidence}. {rule.hint}".strip(),
        )
        for rule in stuck
    ]
    return _reasons(await as_grader(judge).grade(output, criteria, prompt))


def _reasons(graded: EvaluationReport) -> str:
    reasons = dict.fromkeys(line.reason for line in graded.report or ())
    return "\n".join(reasons) or graded.explanation
