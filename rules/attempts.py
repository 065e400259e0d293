"""What goes into the retry loop, and what comes out."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from .scoring import RuleVerdict, Verdict

StopReason: TypeAlias = Literal[
    "passed", "escalated", "cycle_rollback", "token_budget", "max_iterations"
]


@dataclass(frozen=True)
class AgentRequest:
    prompt: str
    feedback: str = ""  # what the last attempt got wrong; empty the first time
    iteration: int = 1


@dataclass(frozen=True)
class AgentResponse:
    content: str
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True)
class Budget:
    max_iterations: int | None = None  # the rubric's, unless given
    max_tokens: int | None = None  # as the agent reports them

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and limit < 1:
                raise ValueError(f"{name} must be 1 or more")


@dataclass(frozen=True)
class Attempt:
    index: int  # from 1
    feedback: str  # what the agent was told before it
    output: str
    tokens: int
    verdict: Verdict

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"verdict": self.verdict.to_dict()}


@dataclass(frozen=True)
class Verification:
    stop_reason: StopReason
    chosen: Attempt
    attempts: tuple[Attempt, ...]

    @property
    def passed(self) -> bool:
        return self.stop_reason == "passed"

    @property
    def output(self) -> str:
        return self.chosen.output

    @property
    def score(self) -> float:
        return self.chosen.verdict.score

    @property
    def residuals(self) -> list[RuleVerdict]:
        """The rules that `output` does not meet."""
        return self.chosen.verdict.failures

    @property
    def iterations(self) -> int:
        return len(self.attempts)

    @property
    def total_tokens(self) -> int:
        return sum(attempt.tokens for attempt in self.attempts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rubric": self.chosen.verdict.rubric,
            "passed": self.passed,
            "output": self.output,
            "score": self.score,
            "stop_reason": self.stop_reason,
            "residuals": [residual.to_dict() for residual in self.residuals],
            "iterations": self.iterations,
            "total_tokens": self.total_tokens,
            "attempts": [attempt.to_dict() for attempt in self.attempts],
        }
