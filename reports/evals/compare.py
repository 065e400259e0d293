"""Two runs of a suite, scenario by scenario and criterion by criterion.

A judge's score moves by a point from run to run, so a lower score alone is no regression. A
threshold that held and is now missed is one, and so is a fall of the mean beyond the tolerance.
"""

from dataclasses import dataclass
from statistics import fmean

from ...core.errors import UsageError
from ...core.evals import EvalRun, ScenarioResult
from ...core.text import counted
from .words import judge_name


@dataclass(frozen=True)
class Shift:
    before: float | None
    after: float | None

    @property
    def verdict(self) -> str:
        if self.before is None or self.after is None:
            return "unclear"
        change = round(self.after - self.before, 6)
        return "better" if change > 0 else "worse" if change < 0 else "same"

    def text(self, digits: int) -> str:
        old, new = ("-" if it is None else f"{it:.{digits}f}" for it in (self.before, self.after))
        return new if old == new else f"{old} → {new}"


@dataclass(frozen=True)
class ScenarioChange:
    before: ScenarioResult
    after: ScenarioResult
    score: Shift
    marks: list[Shift]  # one for each of the comparison's criteria


@dataclass(frozen=True)
class EvalComparison:
    before: EvalRun
    after: EvalRun
    criteria: dict[str, Shift]  # the mean of each, over the scenarios where both runs have it
    scenarios: list[ScenarioChange]
    score: Shift
    regressions: list[str]
    warnings: list[str]

    @property
    def verdict(self) -> str:
        return "REGRESSION" if self.regressions else "NO REGRESSION"

    @property
    def outcome(self) -> str:
        verdicts = [change.score.verdict for change in self.scenarios]
        counts = [
            f"{verdicts.count(it)} {it}"
            for it in ("worse", "better", "same", "unclear")
            if it in verdicts
        ]
        scenarios = counted(len(verdicts), "scenario")
        return f"Score {self.score.text(2)}; of {scenarios}, {', '.join(counts)}"


def compare_evals(before: EvalRun, after: EvalRun, tolerance: float) -> EvalComparison:
    earlier = {scenario.id: scenario for scenario in before.scenarios}
    pairs = [(earlier[it.id], it) for it in after.scenarios if it.id in earlier]
    names = [name for name in _criteria(after) if name in _criteria(before)]
    changes = [
        ScenarioChange(
            old,
            new,
            Shift(old.score, new.score),
            [Shift(_mark(old, name), _mark(new, name)) for name in names],
        )
        for old, new in pairs
    ]
    score = _mean([change.score for change in changes])
    if score.before is None or score.after is None:
        raise UsageError(
            "No scenario has a score in both runs.", "Compare two finished runs of one suite."
        )
    regressions = [text for old, new in pairs for text in _regressions(old, new)]
    if round(score.after - score.before * (1 - tolerance), 6) < 0:
        regressions.append(f"The score fell by more than {tolerance:.0%}: {score.text(2)}")
    means = {name: _mean([it.marks[at] for it in changes]) for at, name in enumerate(names)}
    warnings = _warnings(before, after, changes)
    return EvalComparison(before, after, means, changes, score, regressions, warnings)


def _criteria(run: EvalRun) -> dict[str, tuple[float, float]]:
    scores = run.scenarios[0].criteria if run.scenarios else []
    return {it.name: (it.weight, it.pass_threshold) for it in scores}


def _mark(scenario: ScenarioResult, name: str) -> int | None:
    return next((it.score for it in scenario.criteria if it.name == name), None)


def _mean(shifts: list[Shift]) -> Shift:
    both = [
        (it.before, it.after) for it in shifts if it.before is not None and it.after is not None
    ]
    return Shift(*map(fmean, zip(*both, strict=True))) if both else Shift(None, None)


def _regressions(old: ScenarioResult, new: ScenarioResult) -> list[str]:
    if new.status == "CRASHED" and old.status != "CRASHED":
        return [f"{new.id} now crashes: {new.error}"]
    return [
        f"{new.id}: {now.name} fell from {was} to {now.score}, below {now.pass_threshold:g}"
        for now in new.criteria
        if (was := _mark(old, now.name)) and now.score and now.score < now.pass_threshold <= was
    ]


def _warnings(before: EvalRun, after: EvalRun, changes: list[ScenarioChange]) -> list[str]:
    shared = {change.after.id for change in changes}
    listed = {
        "Only in the first run": [it.id for it in before.scenarios if it.id not in shared],
        "Only in the second run": [it.id for it in after.scenarios if it.id not in shared],
        "Not compared, for lack of a verdict": [
            it.after.id for it in changes if it.score.verdict == "unclear"
        ],
        "The input differs": [it.after.id for it in changes if it.before.input != it.after.input],
    }
    warnings = [f"{label}: {', '.join(ids)}" for label, ids in listed.items() if ids]
    if before.suite != after.suite:
        warnings.append(f"The suites differ: {before.suite} and {after.suite}")
    if _criteria(before) != _criteria(after):
        warnings.append("The criteria, their weights or their thresholds differ")
    if judge_name(before) != judge_name(after):
        warnings.append(f"The judges differ: {judge_name(before)} and {judge_name(after)}")
    return warnings
