"""Graders at work in the rule engine: `llm_judge` criteria, and advice for a stuck agent."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from pydantic_core import to_jsonable_python

from ..core.case import ABSENT
from .graders.graders import Autograder, GenerateFn, PerCriterionGrader
from .graders.types import Criterion, EvaluationReport
from .model import Check, CheckResult, Context, Outcome
from .scoring import NO_ANSWER, RuleVerdict

Judge: TypeAlias = Autograder | GenerateFn


def as_grader(judge: Judge) -> Autograder:
    return judge if isinstance(judge, Autograder) else PerCriterionGrader(judge)


def judge_check(question: str, max_chars: int | None) -> Check:
    """The judge sees the whole candidate or none of it: the fault may be in any part."""
    criteria = [Criterion(1.0, question)]

    async def check(candidate: str, context: Context) -> CheckResult:
        if context.judge is None:
            return CheckResult(Outcome.ERROR, f"{NO_ANSWER}none is configured")
        if context.cut:
            return CheckResult(Outcome.ERROR, f"{NO_ANSWER}the response is too long to be kept")
        if max_chars is not None and len(candidate) > max_chars:
            size = f"{len(candidate):,} characters, and max_chars is {max_chars:,}"
            return CheckResult(Outcome.ERROR, f"{NO_ANSWER}the text is too long: {size}")
        try:
            query = _query(context.prompt, context.names["context"])
            graded = await context.judge.grade(candidate, criteria, query)
        except Exception as error:
            said = " ".join(str(error).split()) or type(error).__name__
            return CheckResult(Outcome.ERROR, NO_ANSWER + said)
        reason = _reasons(graded) or f"the judge's score is {graded.score:g}"
        # A score for one criterion is 0 or 1, unless the grader is holistic.
        return CheckResult.passed(reason) if graded.score > 0.5 else CheckResult.failed(reason)

    return check


def _query(prompt: str | None, data: Any) -> str | None:
    """The caller's data goes in the query, which every grader takes, a user's own too."""
    if data is ABSENT or data is None:
        return prompt
    shown = json.dumps(
        to_jsonable_python(data, fallback=_plain, bytes_mode="base64"), ensure_ascii=False
    )
    return f"{prompt or ''}\n\nContext: {shown}".lstrip()


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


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
