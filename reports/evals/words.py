"""What the terminal and the dashboard both say about a suite's run."""

from dataclasses import dataclass
from statistics import fmean, median

from ...core.evals import BEST_SCORE, CriterionScore, EvalRun, ScenarioStatus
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


def mean_text(score: float | None) -> str:
    return NOTHING if score is None else f"{score:.2f}"


def mark_text(score: CriterionScore | None) -> str:
    if score is None or score.score is None:
        return "error" if score and score.error else NOTHING
    return str(score.score)


def mark_tone(score: CriterionScore) -> str:
    if score.score is None:
        return "warning" if score.error else "SKIPPED"
    return "PASSED" if score.passed else "FAILED"


def justified(score: CriterionScore) -> str:
    if score.score is None:
        return f"{score.name}: {score.error or 'not judged'}"
    said = " ".join(score.justification.split())
    return f"{score.name} {score.score}/{BEST_SCORE}: {said} [{', '.join(score.span_ids)}]"


def outcome(run: EvalRun) -> str:
    parts = [f"{run.count('PASSED')} of {counted(run.planned, 'scenario')} passed"]
    parts += [f"{n} {word}" for it, word in _COUNTED_AS.items() if (n := run.count(it))]
    if unfinished := run.planned - len(run.scenarios):
        parts.append(f"{unfinished} not finished")
    return ", ".join(parts)


def criteria(run: EvalRun) -> list[CriterionSummary]:
    summaries = []
    for column in zip(*(scenario.criteria for scenario in run.scenarios), strict=False):
        scores = [it.score for it in column if it.score is not None]
        first, passed = column[0], sum(it.passed for it in column)
        mean = fmean(scores) if scores else None
        summaries.append(
            CriterionSummary(first.name, first.weight, first.pass_threshold, mean, passed)
        )
    return summaries


def agent_cost(run: EvalRun) -> str:
    times = [scenario.agent_ms for scenario in run.scenarios]
    tokens = sum(scenario.agent_tokens for scenario in run.scenarios)
    speed = f"median {millis(median(times))}, slowest {millis(max(times))}" if times else NOTHING
    return f"{speed}, {counted(tokens, 'token')}" if tokens else speed


def judge_name(run: EvalRun) -> str:
    return f"{run.judge.provider} {run.judge.model}" if run.judge else "a function of the caller's"


def judge_cost(run: EvalRun) -> str:
    if run.judge is None:
        return judge_name(run)
    tokens = counted(run.judge.prompt_tokens + run.judge.completion_tokens, "token")
    cached = f", {run.judge.cached_calls:,} from the cache" if run.judge.cached_calls else ""
    return f"{judge_name(run)}, {tokens} in {counted(run.judge.calls, 'call')}{cached}"
