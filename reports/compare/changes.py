"""What a comparison of two runs holds."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ...core.run import EndpointResult, Finding, Run

# "unclear" is larger than the tolerance, but noise could explain it.
Verdict: TypeAlias = Literal["worse", "better", "unclear", "same"]
VERDICTS: tuple[Verdict, ...] = ("worse", "better", "unclear", "same")


@dataclass(frozen=True)
class Change:
    before: float | None
    after: float | None
    verdict: Verdict = "same"
    noise: float | None = None  # as a share; None where there is too little to test

    @property
    def share(self) -> float | None:
        return self.after / self.before - 1 if self.before and self.after is not None else None

    @property
    def margin(self) -> str:
        return "" if self.noise is None else f"±{self.noise:,.0%}"


@dataclass(frozen=True)
class EndpointChange:
    before: EndpointResult
    after: EndpointResult
    p50: Change
    p95: Change
    errors: Change  # in percent of requests
    lost: bool  # it was reached, and with the same inputs no longer is

    @property
    def endpoint(self) -> str:
        return self.after.endpoint

    @property
    def verdict(self) -> Verdict:
        verdicts = {self.p50.verdict, self.p95.verdict, self.errors.verdict}
        return "worse" if self.lost else min(verdicts, key=VERDICTS.index)


@dataclass(frozen=True)
class Comparison:
    before: Run
    after: Run
    tolerance: float
    timed: bool  # whether their latencies can be compared
    endpoints: list[EndpointChange]  # those in both runs, the worst first
    overall: Change | None  # the geometric mean of their medians
    added: list[str]
    removed: list[str]
    new_findings: list[Finding]
    fixed_findings: list[Finding]
    regressions: list[str]
    warnings: list[str]

    @property
    def regressed(self) -> bool:
        return bool(self.regressions)

    @property
    def verdict(self) -> str:
        return "REGRESSION" if self.regressed else "NO REGRESSION"

    @property
    def outcome(self) -> str:
        """The counts that go beside the verdict."""
        counts = Counter(change.verdict for change in self.endpoints)
        parts = [f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict]]
        findings = f"findings: {len(self.new_findings):,} new, {len(self.fixed_findings):,} fixed"
        return f"endpoints: {', '.join(parts) or 'none in common'}; {findings}"

    @property
    def criterion(self) -> str:
        tolerance = f"{self.tolerance * 100:g}% tolerance"
        return f"A slowdown counts when it exceeds noise and the {tolerance} combined."
