"""What a comparison of two runs holds."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ...core.faults import count_causes
from ...core.run import EndpointResult, Finding, Run
from ..content import UNTESTED

# "unclear" is larger than the tolerance, but noise could explain it.
Verdict: TypeAlias = Literal["worse", "better", "unclear", "same", "not compared"]
VERDICTS: tuple[Verdict, ...] = ("worse", "better", "unclear", "same", "not compared")


@dataclass(frozen=True)
class Movement:
    before: float | None
    after: float | None
    verdict: Verdict = "not compared"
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
    p50: Movement
    p95: Movement
    errors: Movement  # in percent of requests
    breakdown: str  # how it stopped working, if it did
    has_new_error: bool
    streams: dict[str, Movement]  # by figure, such as `ttft_p50`

    @property
    def endpoint(self) -> str:
        return self.after.endpoint

    @property
    def verdict(self) -> Verdict:
        verdicts = {self.p50.verdict, self.p95.verdict, self.errors.verdict}
        slower = any(it.verdict == "worse" for it in self.streams.values())
        if self.breakdown or self.has_new_error or slower:
            return "worse"
        worst = min(verdicts, key=VERDICTS.index)
        # The same errors, with latencies that were not judged, do not make it the same.
        return self.p50.verdict if worst == "same" else worst


@dataclass(frozen=True)
class Comparison:
    before: Run
    after: Run
    tolerance: float
    timed: bool  # whether their latencies can be compared
    endpoints: list[EndpointChange]  # those in both runs, the worst first
    overall: Movement | None  # the geometric mean of their medians
    added: list[str]
    removed: list[str]
    new_findings: list[Finding]
    fixed_findings: list[Finding]
    only_before: list[Finding]  # not compared: the later run did not send their inputs
    only_after: list[Finding]  # not compared: the earlier run did not
    regressions: list[str]
    warnings: list[str]

    @property
    def regressed(self) -> bool:
        return bool(self.regressions)

    @property
    def verdict(self) -> str:
        if self.regressed:
            return "REGRESSION"
        return "NO REGRESSION" if self.overlaps else "NOT COMPARED"

    @property
    def overlaps(self) -> bool:
        """Whether both runs tested any one thing."""
        both = ({c.before.status, c.after.status}.isdisjoint(UNTESTED) for c in self.endpoints)
        return any(both) or bool(self.before.capacity and self.after.capacity)

    @property
    def not_compared(self) -> list[tuple[str, Run, list[Finding]]]:
        """Under a heading, each run's findings of which the other can say nothing."""
        title = "Not compared: the {} run is not known to have tried these".format
        sides = [
            (title("later"), self.before, self.only_before),
            (title("earlier"), self.after, self.only_after),
        ]
        return [side for side in sides if side[2]]

    @property
    def findings_outcome(self) -> str:
        new, fixed = count_causes(self.new_findings), count_causes(self.fixed_findings)
        judged = f"{new:,} new, {fixed:,} fixed"
        rest = count_causes(self.only_before) + count_causes(self.only_after)
        return f"{judged}, {rest:,} not compared" if rest else judged

    @property
    def outcome(self) -> str:
        """The counts that go beside the verdict."""
        counts = Counter(change.verdict for change in self.endpoints)
        parts = [f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict]]
        endpoints = ", ".join(parts) or "none in common"
        return f"endpoints: {endpoints}; findings: {self.findings_outcome}"

    @property
    def criterion(self) -> str:
        if not self.timed:
            return "Latency is compared only between two load tests, or two capacity searches."
        if self.after.command == "capacity":
            return "A slowdown counts when even the fastest answers are slower than the old median."
        tolerance = f"{self.tolerance * 100:g}% tolerance"
        return f"A slowdown counts when it exceeds noise and the {tolerance} combined."
