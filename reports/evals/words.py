"""What every format says about a suite's run."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, median

from ...core.evals import BEST_SCORE, CriterionScore, EvalRun, ScenarioResult, ScenarioStatus
from ...core.text import NOTHING, counted, millis

# Each status, as the outcome whose colour it takes.
TONES = {
    "PASSED": "PASSED",
    "FAILED": "FAILED",
    "CRASHED": "FAILED",
    "ERROR": "warning",
    "INTERRUPTED": "warning",
}
_COUNTED_AS: dict[ScenarioStatus, str] = {
    "FAILED": "failed",
    "CRASHED": "crashed",
    "ERROR": "without a verdict",
}


@dataclass(frozen=True)
class CriterionSummary:
    name: str
    weight: float
    pass_threshold: float
    mean: float | None  # over the scenarios where it has a verdict
    passed: int
    applied: int  # the scenarios that it applies to
    is_rule: bool


def mean_text(score: float | None) -> str:
    return NOTHING if score is None else f"{score:.2f}"


def mark_text(score: CriterionScore | None) -> str:
    if score is None or score.score is None:
        return "error" if score and score.error else NOTHING
    if score.decided_by == "rule":
        return "pass" if score.passed else "fail"
    return str(score.score)


def mark_in_full(score: CriterionScore) -> str:
    is_graded = score.decided_by == "judge" and score.score is not None
    return mark_text(score) + (f"/{BEST_SCORE}" if is_graded else "")


def mark_tone(score: CriterionScore | None) -> str:
    if score is None or score.score is None:
        return "warning" if score and score.error else "SKIPPED"
    return "PASSED" if score.passed else "FAILED"


def justified(score: CriterionScore) -> str:
    if score.score is None:
        return f"{score.name}: {score.error or 'not judged'}"
    said = " ".join(score.justification.split())
    return f"{score.name} {mark_in_full(score)}: {said} [{', '.join(score.span_ids)}]"


def outcome(run: EvalRun) -> str:
    parts = [f"{run.count('PASSED')} of {counted(run.planned, 'scenario')} passed"]
    parts += [f"{n} {word}" for it, word in _COUNTED_AS.items() if (n := run.count(it))]
    if unfinished := run.planned - len(run.scenarios):
        parts.append(f"{unfinished} not finished")
    return ", ".join(parts) + (f", in {run.repeat:,} trials each" if run.repeat > 1 else "")


def passes(scenario: ScenarioResult) -> str:
    trials = scenario.each_trial
    return f"{sum(it.status == 'PASSED' for it in trials)}/{len(trials)}"


def spread(scenario: ScenarioResult) -> str:
    return NOTHING if scenario.spread is None else f"±{scenario.spread:.2f}"


def latency(scenario: ScenarioResult) -> str:
    return millis(median(it.agent_ms for it in scenario.each_trial))


def money(run: EvalRun, amount: float | None) -> str:
    if amount is None:
        return NOTHING
    # A scenario may cost a thousandth of a cent.
    digits = 2 if amount >= 1 or not amount else 2 - math.floor(math.log10(amount))
    figure = f"{amount:,.{digits}f}"
    return run.currency + figure if len(run.currency) == 1 else f"{figure} {run.currency}".strip()


def reasons(run: EvalRun, everything: bool = False) -> list[str]:
    """Why each scenario did not pass; with `everything`, why the others did."""
    said = []
    errors: dict[str, list[str]] = {}
    for scenario in run.scenarios:
        if scenario.error:
            said.append(f"{scenario.id} crashed: {scenario.error}")
        for it in scenario.criteria:
            if it.error:
                errors.setdefault(it.error, []).append(f"{scenario.id}, {it.name}")
            elif it.score is not None and (everything or not it.passed):
                said.append(f"{scenario.id}, {justified(it)}")
    for error, places in errors.items():
        if not any(warning.startswith(error) for warning in run.warnings):
            more = f" and {len(places) - 1} more" if len(places) > 1 else ""
            said.append(f"{places[0]}{more}: {error}")
    return said


def criteria(run: EvalRun) -> list[CriterionSummary]:
    columns: dict[str, list[CriterionScore]] = defaultdict(list)
    marks: dict[str, list[int]] = defaultdict(list)
    for scenario in sorted(run.scenarios, key=lambda it: -len(it.criteria)):  # for their order
        for score in scenario.criteria:
            columns[score.name].append(score)
        for trial in scenario.each_trial:
            for name, mark in trial.marks.items():
                marks[name] += [mark] if mark else []
    return [
        CriterionSummary(
            name,
            column[0].weight,
            column[0].pass_threshold,
            fmean(marks[name]) if marks[name] else None,
            sum(it.passed for it in column),
            len(column),
            column[0].decided_by == "rule",
        )
        for name, column in columns.items()
    ]


def _speed(times: list[float]) -> str:
    return f"median {millis(median(times))}, slowest {millis(max(times))}" if times else NOTHING


def agent_cost(run: EvalRun) -> str:
    parts = [_speed([trial.agent_ms for it in run.scenarios for trial in it.each_trial])]
    if tokens := sum(scenario.agent_tokens for scenario in run.scenarios):
        parts.append(counted(tokens, "token"))
    if run.agent_cost is not None:
        parts.append(money(run, run.agent_cost))
    return ", ".join(parts)


def is_judged(run: EvalRun) -> bool:
    return run.judge is not None or any(not it.is_rule for it in criteria(run))


def judge_name(run: EvalRun) -> str:
    if run.judge:
        return f"{run.judge.provider} {run.judge.model}"
    return "a function of the caller's" if is_judged(run) else "none: rules decided"


def judge_cost(run: EvalRun) -> str:
    parts = [judge_name(run)]
    if times := [it.judge_ms for each in run.scenarios for it in each.each_trial if it.judge_ms]:
        parts.append(_speed(times))
    if run.judge:
        tokens = counted(run.judge.prompt_tokens + run.judge.completion_tokens, "token")
        parts.append(f"{tokens} in {counted(run.judge.calls, 'call')}")
        parts += [f"{run.judge.cached_calls:,} from the cache"] if run.judge.cached_calls else []
    if run.judge_cost is not None:
        parts.append(money(run, run.judge_cost))
    return ", ".join(parts)


def figures(run: EvalRun) -> dict[str, Callable[[ScenarioResult], str]]:
    """The columns that follow the criteria in a table of scenarios."""
    columns: dict[str, Callable[[ScenarioResult], str]] = {"Score": lambda it: mean_text(it.score)}
    if run.repeat > 1:
        columns |= {"Spread": spread, "Passed": passes}
    columns["Latency"] = latency
    if run.agent_cost is not None:
        columns["Cost"] = lambda it: money(run, it.agent_cost)
    return columns
