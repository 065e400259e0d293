"""The retry loop: ask an agent, check its answer, and tell it what was wrong."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from .evaluation import Caller, aassess, blocking, call_async, output_context
from .model import Rubric
from .scoring import RuleVerdict, Verdict

if TYPE_CHECKING:
    from .judging import Judge

StopReason: TypeAlias = Literal[
    "passed", "escalated", "cycle_rollback", "token_budget", "max_iterations"
]
OnEvent: TypeAlias = Callable[[dict[str, Any]], object]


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


Agent: TypeAlias = Callable[[AgentRequest], str | AgentResponse | Awaitable[str | AgentResponse]]


def verify(
    agent: Agent,
    prompt: str,
    rubric: Rubric,
    *,
    budget: Budget | None = None,
    sandbox: Any = None,
    context: Any = None,
    on_event: OnEvent | None = None,
    judge: "Judge | None" = None,
) -> Verification:
    """Asks `agent` until its answer meets `rubric`, is escalated, repeats itself or runs out.

    An exception from the agent or from `on_event` is the caller's, and is not caught.
    """
    loop = _Loop(agent, prompt, rubric, budget or Budget(), sandbox, context, on_event, judge)
    return blocking(loop.run)


async def averify(
    agent: Agent,
    prompt: str,
    rubric: Rubric,
    *,
    budget: Budget | None = None,
    sandbox: Any = None,
    context: Any = None,
    on_event: OnEvent | None = None,
    judge: "Judge | None" = None,
) -> Verification:
    """The async form of `verify`. An agent that is a plain function runs in a thread."""
    loop = _Loop(agent, prompt, rubric, budget or Budget(), sandbox, context, on_event, judge)
    return await loop.run(call_async)


@dataclass(frozen=True)
class _Loop:
    agent: Agent
    prompt: str
    rubric: Rubric
    budget: Budget
    sandbox: Any
    data: Any
    on_event: OnEvent | None
    judge: "Judge | None"

    def __post_init__(self) -> None:
        if not isinstance(self.rubric, Rubric):
            raise TypeError("Pass a rubric, made with rubric(name, *rules) or load_rubric(path)")

    async def run(self, call: Caller) -> Verification:
        attempts: list[Attempt] = []
        feedback = ""
        while True:
            attempt = await self._attempt(len(attempts) + 1, feedback, call)
            attempts.append(attempt)
            if self.on_event is not None:
                await call(self.on_event, _event(attempt))
            reason = self._stop_reason(attempts)
            if reason is not None:
                final = reason in ("passed", "escalated")
                chosen = attempt if final else max(attempts, key=_merit)
                return Verification(reason, chosen, tuple(attempts))
            feedback = _feedback(attempt) + await self._guidance(attempts, call)

    async def _attempt(self, index: int, feedback: str, call: Caller) -> Attempt:
        answer = await call(self.agent, AgentRequest(self.prompt, feedback, index), slow=True)
        if not isinstance(answer, AgentResponse):
            answer = AgentResponse(answer)
        if not isinstance(answer.content, str):
            found = type(answer.content).__name__
            raise TypeError(f"An agent returns a string or an AgentResponse, not {found}")
        context = output_context(answer.content, self.data, self.sandbox, self.judge, self.prompt)
        context.iteration = index
        verdict = await aassess(self.rubric, answer.content, context, call)
        tokens = answer.prompt_tokens + answer.completion_tokens
        return Attempt(index, feedback, answer.content, tokens, verdict)

    def _stop_reason(self, attempts: Sequence[Attempt]) -> StopReason | None:
        *earlier, last = attempts
        if last.verdict.passed:
            return "passed"
        if last.verdict.escalated:
            return "escalated"
        if _evidence(last) in map(_evidence, earlier):
            return "cycle_rollback"
        limit = self.budget.max_tokens
        if limit is not None and sum(attempt.tokens for attempt in attempts) >= limit:
            return "token_budget"
        if len(attempts) >= (self.budget.max_iterations or self.rubric.max_iterations):
            return "max_iterations"
        return None

    async def _guidance(self, attempts: Sequence[Attempt], call: Caller) -> str:
        """A judge's advice on the rules that two attempts in a row have failed."""
        if self.judge is None or len(attempts) < 2:
            return ""
        before, last = attempts[-2:]
        stuck = [failure for failure in last.verdict.failures if failure.id in _evidence(before)]
        if not stuck:
            return ""
        from .judging import advise

        try:
            advice = await call(advise, self.judge, last.output, self.prompt, stuck)
        except Exception as error:
            # Advice decides nothing, so the loop can go on without it.
            logging.getLogger(__name__).warning("The judge gave no guidance: %s", error)
            return ""
        return f"\nGuidance:\n{advice}" if advice else ""


def _event(attempt: Attempt) -> dict[str, Any]:
    return {
        "type": "iteration",
        "index": attempt.index,
        "passed": attempt.verdict.passed,
        "failures": list(_evidence(attempt)),
    }


def _evidence(attempt: Attempt) -> dict[str, str]:
    return {failure.id: failure.evidence for failure in attempt.verdict.failures}


def _merit(attempt: Attempt) -> tuple[int, float]:
    """Hard rules come before the score. `max` keeps the earliest of equals."""
    return -sum(failure.required for failure in attempt.verdict.failures), attempt.verdict.score


def _feedback(attempt: Attempt) -> str:
    lines = ["The last answer did not meet these rules:"]
    for failure in attempt.verdict.failures:
        label = failure.id if failure.name == failure.id else f"{failure.id} ({failure.name})"
        lines.append(f"- {label}: {failure.evidence}")
        if failure.hint:
            lines.append(f"  Fix: {failure.hint}")
    return "\n".join(lines)
