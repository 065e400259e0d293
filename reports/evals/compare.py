"""Two runs of a suite, scenario by scenario and criterion by criterion.

A judge's score moves by a point from run to run, so a lower score alone is no regression. A
threshold that held and is now missed is one, and so is a fall of the mean beyond the tolerance.
Where scenarios were repeated, their trials show the noise, and a fall must stand out from it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from ...core.errors import UsageError
from ...core.evals import EvalRun, ScenarioResult
from ...core.text import counted, some
from .rates import Rates
from .words import criteria, judge_name, passes

_LEVEL = 0.05  # the chance of taking noise for a regression
_SIGMAS = 2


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

    @property
    def passes(self) -> str:
        return f"{passes(self.before)} → {passes(self.after)}"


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
    def is_repeated(self) -> bool:
        return max(self.before.repeat, self.after.repeat) > 1

    @property
    def digits(self) -> int:
        """Of a criterion's mark, which is a mean where there are trials."""
        return int(self.is_repeated)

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
    regressions, noise = _falls(pairs)
    beyond_noise = score.before - score.after > _SIGMAS * _error_of_the_mean(changes)
    if round(score.after - score.before * (1 - tolerance), 6) < 0 and beyond_noise:
        regressions.append(f"The score fell by more than {tolerance:.0%}: {score.text(2)}")
    means = {name: _mean([it.marks[at] for it in changes]) for at, name in enumerate(names)}
    warnings = _warnings(before, after, changes)
    if noise:
        warnings.append(f"Passes less often, which may be chance: {some(noise, 8)}")
    return EvalComparison(before, after, means, changes, score, regressions, warnings)


def _criteria(run: EvalRun) -> dict[str, tuple[float, float]]:
    return {it.name: (it.weight, it.pass_threshold) for it in criteria(run)}


def _marks(scenario: ScenarioResult, name: str) -> list[int]:
    return [mark for trial in scenario.each_trial if (mark := trial.marks.get(name))]


def _mark(scenario: ScenarioResult, name: str) -> float | None:
    marks = _marks(scenario, name)
    return fmean(marks) if marks else None


def _mean(shifts: list[Shift]) -> Shift:
    both = [
        (it.before, it.after) for it in shifts if it.before is not None and it.after is not None
    ]
    return Shift(*map(fmean, zip(*both, strict=True))) if both else Shift(None, None)


def _falls(pairs: list[tuple[ScenarioResult, ScenarioResult]]) -> tuple[list[str], list[str]]:
    """The regressions, and the scenarios whose fall is within the noise."""
    rates = [Rates(_passed(old), _passed(new)) for old, new in pairs]
    # The more scenarios vary, the likelier it is that one falls by chance.
    level = _LEVEL / max(1, sum(it.varies for it in rates))
    regressions, noise = [], []
    for (old, new), rate in zip(pairs, rates, strict=True):
        found = list(_regressions(old, new, level))
        if not found and rate.varies and rate.has_fallen(level):
            found = [f"{new.id} passed {passes(old)} trials, and now {passes(new)}"]
        regressions += found
        if not found and rate.varies and rate.fall > 0:
            noise.append(new.id)
    varying = [it for it in rates if it.varies]
    deviation = math.sqrt(sum(it.variance for it in varying))
    if len(noise) > 1 and sum(it.fall for it in varying) > _SIGMAS * deviation:
        return [*regressions, f"Taken together, these pass less often: {some(noise, 8)}"], []
    return regressions, noise


def _passed(scenario: ScenarioResult) -> list[bool]:
    return [it.status == "PASSED" for it in scenario.each_trial if it.status != "ERROR"]


def _regressions(old: ScenarioResult, new: ScenarioResult, level: float) -> Iterator[str]:
    if new.status == "CRASHED" and old.status != "CRASHED":
        yield f"{new.id} now crashes: {new.error}"
        return
    for now in new.criteria:
        marks = _marks(old, now.name), _marks(new, now.name)
        held = Rates(*([it >= now.pass_threshold for it in each] for each in marks))
        if not held.has_fallen(level):
            continue
        if old.trials or new.trials:
            was, is_now = (f"{sum(it)}/{len(it)}" for it in (held.before, held.after))
            yield f"{new.id}: {now.name} held in {was} trials, and now in {is_now}"
        elif now.decided_by == "rule":
            yield f"{new.id}: {now.name} now fails: {now.justification}"
        else:
            fall = f"from {marks[0][0]} to {now.score}, below {now.pass_threshold:g}"
            yield f"{new.id}: {now.name} fell {fall}"


def _error_of_the_mean(changes: list[ScenarioChange]) -> float:
    """The standard error of the change in the suite's score. Without repeats, 0."""
    compared = [it for it in changes if it.score.verdict != "unclear"]
    sides = [side for it in compared for side in (it.before, it.after)]
    return math.sqrt(sum((it.spread or 0) ** 2 / len(it.each_trial) for it in sides)) / len(
        compared
    )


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
