"""The one scorer, behind rubrics, gates and graders alike."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from .model import CheckResult, Outcome, Rubric, Rule
from .weights import weigh

UNMET = frozenset({Outcome.FAILED, Outcome.ESCALATED, Outcome.ERROR})


def score(
    rules: Sequence[Rule], outcomes: Sequence[str], granted: Collection[Outcome] = ()
) -> float:
    """The weighted share of the rules that apply which passed, or have a `granted` outcome."""
    return weigh(
        (rule.weight, outcome == Outcome.PASSED or outcome in granted)
        for rule, outcome in zip(rules, outcomes, strict=True)
        if outcome != Outcome.SKIPPED
    )[0]


def holds(rubric: Rubric, outcomes: Sequence[str], granted: Collection[Outcome] = ()) -> bool:
    """Whether the rubric is met, were the `granted` outcomes to turn out as passes."""
    for rule, outcome in zip(rubric.rules, outcomes, strict=True):
        if outcome in granted or outcome in (Outcome.PASSED, Outcome.SKIPPED):
            continue
        if rule.required or rule.escalates or outcome == Outcome.ESCALATED:
            return False
    return score(rubric.rules, outcomes, granted) >= rubric.threshold


@dataclass(frozen=True)
class RuleVerdict:
    id: str
    name: str
    outcome: Outcome
    evidence: str
    hint: str
    weight: float
    required: bool
    count: int = 1

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"outcome": self.outcome.value, "passed": self.passed}
        del fields["count"]  # only the retry loop needs it, and the evidence says it in words
        return fields


@dataclass(frozen=True)
class Verdict:
    """One output against one rubric."""

    rubric: str
    passed: bool
    score: float
    threshold: float
    decision: Literal["allow", "approval", "deny"]  # approval: only escalations stand in the way
    results: tuple[RuleVerdict, ...]

    @classmethod
    def of(cls, rubric: Rubric, results: Sequence[CheckResult]) -> "Verdict":
        outcomes = [result.outcome for result in results]
        passed = holds(rubric, outcomes)
        approvable = holds(rubric, outcomes, {Outcome.ESCALATED})
        return cls(
            rubric.name,
            passed,
            score(rubric.rules, outcomes),
            rubric.threshold,
            "allow" if passed else "approval" if approvable else "deny",
            tuple(
                RuleVerdict(
                    rule.id,
                    rule.name,
                    it.outcome,
                    it.evidence,
                    it.hint,
                    rule.weight,
                    rule.required,
                    it.count,
                )
                for rule, it in zip(rubric.rules, results, strict=True)
            ),
        )

    @property
    def failures(self) -> list[RuleVerdict]:
        """The rules that failed, raised or were escalated."""
        return [result for result in self.results if result.outcome in UNMET]

    @property
    def escalated(self) -> bool:
        """A rule asks for a person, and no hard rule has already denied the output."""
        asking = [it.outcome is Outcome.ESCALATED for it in self.failures]
        denying = [it.required and it.outcome is not Outcome.ESCALATED for it in self.failures]
        return any(asking) and not any(denying)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"results": [result.to_dict() for result in self.results]}


NO_ANSWER = "the judge gave no answer: "


def unanswered(result: CheckResult | RuleVerdict) -> bool:
    """Whether a judge failed, which says nothing about the candidate."""
    return result.outcome is Outcome.ERROR and result.evidence.startswith(NO_ANSWER)
