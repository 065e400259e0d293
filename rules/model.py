"""Rules and rubrics, whether written in Python or read from a file."""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from .graders import Autograder


@dataclass(slots=True)
class Context:
    """What a check is told besides the candidate."""

    data: Any  # the caller's; for a response, the same as `names`
    names: Mapping[str, Any]  # what expressions see
    endpoint: str | None = None
    sandbox: Any = None
    prompt: str | None = None  # what the candidate answers
    iteration: int = 1
    cut: bool = False  # the candidate is only the start of a large response
    notes: dict[str, Any] = field(default_factory=dict)  # for later rules on this candidate
    judge: "Autograder | None" = None
    values: str | None = None  # of a candidate that was given as an object: those, as text


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ESCALATED = "escalated"  # for a person to decide
    ERROR = "error"  # the check raised, or its judge could not answer
    SKIPPED = "skipped"  # the rule does not apply
    PENDING = "pending"  # a slow rule, put off until the timed phase is over


@dataclass(frozen=True, slots=True)
class CheckResult:
    outcome: Outcome
    evidence: str = ""  # what was seen
    hint: str = ""  # what to do about it
    count: int = 1  # the places at which it fails: the retry loop takes fewer for progress

    @classmethod
    def passed(cls, evidence: str = "") -> "CheckResult":
        return cls(Outcome.PASSED, str(evidence))

    @classmethod
    def failed(cls, evidence: str = "", hint: str = "", *, count: int = 1) -> "CheckResult":
        return cls(Outcome.FAILED, str(evidence), hint, count)

    @classmethod
    def escalated(cls, reason: str = "", hint: str = "") -> "CheckResult":
        return cls(Outcome.ESCALATED, str(reason), hint)


CUT_SHORT = CheckResult(Outcome.ERROR, "could not be checked: only the response's start was kept")


class UndecidedError(Exception):
    """Raised by a `when` that cannot tell whether its rule applies. The rule fails."""

    def __init__(self, evidence: str, hint: str) -> None:
        super().__init__(evidence)
        self.result = CheckResult.failed(evidence, hint)


Check: TypeAlias = Callable[[str, Context], CheckResult | bool | Awaitable[CheckResult | bool]]


@dataclass(frozen=True, slots=True)
class Rule:
    """`check(candidate, context)` may be a plain or an async function."""

    id: str
    name: str
    check: Check
    _: KW_ONLY
    weight: float = 1.0
    required: bool = False  # a hard rule: failing it fails the output whatever the score
    when: Callable[[str, Context], bool] | None = None
    endpoint: str | None = None  # a pattern, searched in `METHOD /path`
    slow: bool = False  # in a load test it sees a sample, after the timed phase
    escalates: bool = False  # a person decides its failures, so no score excuses it either

    def __post_init__(self) -> None:
        if not callable(self.check):
            raise TypeError(f"The check of rule {self.id!r} must be a function")
        if not 0 <= self.weight < math.inf:
            raise ValueError(f"The weight of rule {self.id!r} must be 0 or more")

    def covers(self, endpoint: str | None) -> bool:
        if self.endpoint is None:
            return True
        from .patterns import compile_pattern

        return endpoint is not None and compile_pattern(self.endpoint).search(endpoint) is not None


@dataclass(frozen=True, slots=True)
class Rubric:
    name: str
    rules: tuple[Rule, ...]
    threshold: float = 1.0  # the weighted share of the rules that must hold
    max_iterations: int = 3
    max_failure_rate: float = 0.0  # the share of an endpoint's responses that may miss it

    def __post_init__(self) -> None:
        if not self.rules:
            raise ValueError(f"Rubric {self.name!r} has no rules, so nothing could fail it")
        for rule in self.rules:
            if not isinstance(rule, Rule):
                raise TypeError(f"Rubric {self.name!r} takes Rule objects, not {rule!r}")
        [(commonest, uses)] = Counter(rule.id for rule in self.rules).most_common(1)
        if uses > 1:
            raise ValueError(f"Rubric {self.name!r} has two rules with the id {commonest!r}")
        if not (0 <= self.threshold <= 1 and 0 <= self.max_failure_rate <= 1):
            raise ValueError("threshold and max_failure_rate are shares, from 0 to 1")
        if self.max_iterations < 1:
            raise ValueError("max_iterations must be 1 or more")


def rubric(
    name: str,
    *rules: Rule,
    threshold: float = 1.0,
    max_iterations: int = 3,
    max_failure_rate: float = 0.0,
) -> Rubric:
    """A named set of rules. By default every one of them must hold."""
    return Rubric(name, rules, threshold, max_iterations, max_failure_rate)
