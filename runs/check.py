"""Checks outputs against the rubrics of a file or a pack."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.errors import RubricError
from ..core.options import LlmOptions
from ..core.redaction import Redactor
from ..packs.rubrics import judged_criteria, read_rubrics
from ..rules import Outcome, Rubric, Verdict
from ..rules.evaluation import Caller, aassess, blocking, output_context
from ..rules.files import build_rubric
from ..rules.scoring import holds, unanswered
from ..rules.yaml_source import Located
from ..storage.text import as_text, read_text
from .assist.grader import JUDGE_BUDGET, judge_for


class Checker:
    def __init__(self, name: str, allow_code: bool, llm_options: Callable[[], LlmOptions]) -> None:
        """A rubric with no judge works whatever the LLM settings are, so it does not read them."""
        data = read_rubrics(name)
        self._rubrics = [build_rubric(rubric, allow_code=allow_code) for rubric in data]
        self._judge = None
        self._undecided = ""
        if judged_criteria(data):
            from ..llm import open_llm

            self._judge = judge_for(open_llm(llm_options(), Redactor(), JUDGE_BUDGET))

    def check(self, output: str, data: Any) -> list[Verdict]:
        context = output_context(output, data, None, self._judge, None)

        async def each(call: Caller) -> list[Verdict]:
            return [await aassess(rubric, output, context, call) for rubric in self._rubrics]

        verdicts = blocking(each)
        for rubric, verdict in zip(self._rubrics, verdicts, strict=True):
            self._undecided = self._undecided or _why_undecided(rubric, verdict)
        return verdicts

    def raise_if_undecided(self) -> None:
        """A verdict that hung on a judge who gave no answer is neither a pass nor a failure."""
        if self._undecided:
            hint = "" if self._judge else "Set LLM_PROVIDER and its key, or pass --provider."
            raise RubricError(self._undecided, hint)


def _why_undecided(rubric: Rubric, verdict: Verdict) -> str:
    outcomes = [Outcome.PENDING if unanswered(it) else it.outcome for it in verdict.results]
    if verdict.passed or not holds(rubric, outcomes, {Outcome.PENDING}):
        return ""
    silent = next(filter(unanswered, verdict.results))
    return f"Criterion {silent.id!r} could not be checked, as {silent.evidence}"


def read_output(name: str) -> str:
    return as_text(sys.stdin.buffer.read(), "Standard input") if name == "-" else read_text(name)


def read_context(path: Path) -> Any:
    return Located(read_text(path), str(path)).data
