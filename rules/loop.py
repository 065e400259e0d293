"""The retry loop: ask an agent, check its answer, and tell it what was wrong."""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from .evaluation import Caller, aassess, blocking, call_async, output_context
from .model import Outcome, Rubric
from .names import json_text, parse_json, values_text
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
    previous: Any = None  # the agent's last answer, as it gave it


@dataclass(frozen=True)
class AgentResponse:
    content: Any  # text, a dict, a list or a pydantic model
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
    prompt: str
    feedback: str  # what the agent was told before it
    output: Any  # as the agent gave it
    text: str  # as the rules saw it
    tokens: int
    verdict: Verdict

    @property
    def passed(self) -> bool:
        return self.verdict.passed

    @property
    def failures(self) -> list[RuleVerdict]:
        return self.verdict.failures

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "output": self.output if isinstance(self.output, str) else parse_json(self.text),
            "failures": [failure.to_dict() for failure in self.failures],
            "verdict": self.verdict.to_dict(),
        }


@dataclass(frozen=True)
class Verification:
    stop_reason: StopReason
    chosen: Attempt
    iterations: tuple[Attempt, ...]

    @property
    def passed(self) -> bool:
        return self.stop_reason == "passed"

    @property
    def output(self) -> Any:
        return self.chosen.output

    @property
    def score(self) -> float:
        return self.chosen.verdict.score

    @property
    def residuals(self) -> list[RuleVerdict]:
        """The rules that `output` does not meet."""
        return self.chosen.verdict.failures

    @property
    def total_tokens(self) -> int:
        return sum(attempt.tokens for attempt in self.iterations)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rubric": self.chosen.verdict.rubric,
            "passed": self.passed,
            "output": self.chosen.to_dict()["output"],
            "score": self.score,
            "stop_reason": self.stop_reason,
            "residuals": [residual.to_dict() for residual in self.residuals],
            "total_tokens": self.total_tokens,
            "iterations": [attempt.to_dict() for attempt in self.iterations],
        }


# It gives an AgentResponse or its content, awaitable or not.
Agent: TypeAlias = Callable[[AgentRequest], object]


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
    """Asks `agent` until its answer meets `rubric`, is escalated, stops improving or runs out.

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
            attempt = await self._attempt(attempts, feedback, call)
            attempts.append(attempt)
            if self.on_event is not None:
                await call(self.on_event, _event(attempt))
            reason = self._stop_reason(attempts)
            if reason is not None:
                final = reason in ("passed", "escalated")
                chosen = attempt if final else max(attempts, key=_merit)
                return Verification(reason, chosen, tuple(attempts))
            feedback = _feedback(attempt) + await self._guidance(attempts, call)

    async def _attempt(self, earlier: Sequence[Attempt], feedback: str, call: Caller) -> Attempt:
        # Copies, since an agent that mends its last answer in place would rewrite the history.
        index, previous = len(earlier) + 1, deepcopy(earlier[-1].output) if earlier else None
        request = AgentRequest(self.prompt, feedback, index, previous)
        answer = await call(self.agent, request, slow=True)
        if not isinstance(answer, AgentResponse):
            answer = AgentResponse(answer)
        text, output = _as_text(answer.content), deepcopy(answer.content)
        context = output_context(text, self.data, self.sandbox, self.judge, self.prompt)
        context.iteration = index
        context.values = None if isinstance(output, str) else values_text(parse_json(text))
        verdict = await aassess(self.rubric, text, context, call)
        # An SDK may give None for either.
        tokens = (answer.prompt_tokens or 0) + (answer.completion_tokens or 0)
        return Attempt(index, self.prompt, feedback, output, text, tokens, verdict)

    def _stop_reason(self, attempts: Sequence[Attempt]) -> StopReason | None:
        *earlier, last = attempts
        if last.verdict.passed:
            return "passed"
        if last.verdict.escalated:
            return "escalated"
        if _has_stopped_improving(earlier, last):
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
        stuck = [failure for failure in _to_mend(last) if failure.id in _evidence(before)]
        if not stuck:
            return ""
        from .judging import advise

        try:
            advice = await call(advise, self.judge, last.text, self.prompt, stuck)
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


def _as_text(content: object) -> str:
    if isinstance(content, str):
        return content
    expected = "An agent returns text, a dict, a list or a pydantic model"
    if not isinstance(content, dict | list) and not hasattr(content, "model_dump"):
        raise TypeError(f"{expected}, not {type(content).__name__}")
    try:
        return json_text(content)
    except ValueError as error:
        raise TypeError(f"{expected}. It gave a {type(content).__name__}, and {error}") from None


def _evidence(attempt: Attempt) -> dict[str, tuple[str, int]]:
    return {failure.id: (failure.evidence, failure.count) for failure in attempt.failures}


def _has_stopped_improving(earlier: Sequence[Attempt], last: Attempt) -> bool:
    """It has repeated an answer, or is where it was two or more attempts ago.

    A new answer that fails as the one before it did may yet be nearer: a pattern cannot tell.
    """
    alike = [it for it in earlier if _evidence(it) == _evidence(last)]
    return any(it.text.split() == last.text.split() or it is not earlier[-1] for it in alike)


def _merit(attempt: Attempt) -> tuple[int, float, int, int]:
    """Hard rules come before the score. `max` keeps the earliest of equals."""
    hard = [failure.count for failure in attempt.failures if failure.required]
    places = sum(failure.count for failure in attempt.failures)
    return -len(hard), attempt.verdict.score, -sum(hard), -places


def _to_mend(attempt: Attempt) -> list[RuleVerdict]:
    """An agent that heard of an escalation could learn to slip beneath it."""
    return [it for it in attempt.failures if it.outcome is not Outcome.ESCALATED]


def _feedback(attempt: Attempt) -> str:
    lines = ["The last answer did not meet these rules:"]
    for failure in _to_mend(attempt):
        label = failure.id if failure.name == failure.id else f"{failure.id} ({failure.name})"
        lines.append(f"- {label}: {failure.evidence}")
        if failure.hint:
            lines.append(f"  Fix: {failure.hint}")
    return "\n".join(lines)
