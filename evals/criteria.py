"""A suite's criteria that code decides. They are rubric criteria, run by the one rule engine."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from ..core.evals import BEST_SCORE, WORST_SCORE, CriterionScore
from ..core.operation import Json
from ..core.redaction import Redactor
from ..rules.evaluation import PENDING, SKIPPED, output_context, run
from ..rules.files import build_rules
from ..rules.model import Check, CheckResult, Context, Outcome, Rule
from ..rules.names import values_text
from .matching import agrees
from .steps import Steps, check_steps
from .suite import OWN_STEPS, RuleCriterion, Scenario, Suite
from .trajectories import Observed, recorded

_LONGEST_EVIDENCE = 600
_SEEN, _SCENARIO = "evals.seen", "evals.scenario"


class Rules:
    def __init__(self, suite: Suite, allow_code: bool, redactor: Redactor) -> None:
        """Raises UsageError for a bad pattern, expression or schema, and for code not allowed."""
        self._redactor = redactor
        own = {
            "ground_truth": _truth_check,
            "trajectory": _steps_check,
            "llm_judge": _left_to_judge,
        }
        typed = [it for it in suite.rubric.criteria if isinstance(it, RuleCriterion)]
        source = typed[0].source if typed else ""
        rules = build_rules([it.data for it in typed], source, allow_code=allow_code, own=own)
        self._rules = {rule.id: rule for rule in rules}
        self._rules.setdefault(OWN_STEPS, Rule(OWN_STEPS, OWN_STEPS, _own_steps))

    async def score(
        self, name: str, scenario: Scenario, seen: Observed
    ) -> CriterionScore | Literal[Outcome.SKIPPED, Outcome.PENDING]:
        """SKIPPED if it does not apply, and PENDING if it is for the judge."""
        rule, output = self._rules[name], seen.trajectory.final_output
        text = _as_text(output)
        data = {"input": scenario.input, "calls": list(seen.calls.values())}
        if not seen.shows_steps:
            del data["calls"]
        if scenario.ground_truth is not None:
            data["ground_truth"] = scenario.ground_truth
        context = output_context(text, data, None, None, _as_text(scenario.input))
        context.values = None if isinstance(output, str) else values_text(output)
        context.notes |= {_SEEN: seen, _SCENARIO: scenario}
        result = await run(rule, text, context)
        if result.outcome is Outcome.SKIPPED or result.outcome is Outcome.PENDING:
            return result.outcome
        hint = f". {result.hint}" if result.hint else ""
        said = str(recorded(result.evidence + hint, self._redactor))[:_LONGEST_EVIDENCE]
        verdict: dict[str, Any] = {"error": said}
        if result.outcome is not Outcome.ERROR:
            mark = BEST_SCORE if result.outcome is Outcome.PASSED else WORST_SCORE
            cited = context.notes.get("cited") or [seen.trajectory.spans[-1].id]
            verdict = {"score": mark, "justification": said, "span_ids": cited}
        return unchecked(name, rule.weight, rule.required).model_copy(update=verdict)


def unchecked(name: str, weight: float, required: bool) -> CriterionScore:
    return CriterionScore(
        name=name, weight=weight, pass_threshold=BEST_SCORE, decided_by="rule", required=required
    )


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _truth_check(criterion: Mapping[str, Any]) -> Check:
    exactly = criterion["match"] == "exact"

    def check(candidate: str, context: Context) -> CheckResult:
        truth = context.notes[_SCENARIO].ground_truth
        if truth is None:
            return SKIPPED
        output = context.notes[_SEEN].trajectory.final_output
        right = truth if criterion["any_of"] and isinstance(truth, list) else [truth]
        if any(agrees(output, it, exactly=exactly) for it in right):
            return CheckResult.passed(f"it says {_as_text(truth)}")
        return CheckResult.failed(f'it should say {_as_text(truth)}, and it says "{candidate}"')

    return check


def _steps_check(criterion: Mapping[str, Any]) -> Check:
    steps = Steps.model_validate({key: criterion[key] for key in Steps.model_fields})
    return lambda _, context: _checked(steps, context)


def _own_steps(candidate: str, context: Context) -> CheckResult:
    return _checked(context.notes[_SCENARIO].trajectory, context)


def _checked(steps: Steps, context: Context) -> CheckResult:
    context.notes["cited"] = list(context.notes[_SEEN].calls)[:10]
    return check_steps(steps, context.notes[_SEEN])


def _left_to_judge(criterion: Mapping[str, Any]) -> Check:
    most = criterion["max_chars"]

    def check(candidate: str, context: Context) -> CheckResult:
        if most is not None and len(candidate) > most:
            return CheckResult(Outcome.ERROR, f"the output is longer than max_chars, {most:,}")
        return PENDING

    return check
