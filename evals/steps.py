"""Assertions on a trajectory: its tool calls, their order, and limits.

What the agent did not show cannot be checked, and gives no verdict. It is never a pass.
"""

import json
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..core.evals import SpanType
from ..core.operation import Json
from ..core.text import counted, some
from ..rules.model import CheckResult, Outcome
from .matching import holds
from .trajectories import Observed, counts_all_tokens, tokens_used

Call = dict[str, Json]


class ToolCall(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    tool: str = Field(min_length=1)
    arguments: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        return {"tool": value} if isinstance(value, str) else value

    def matches(self, call: Call) -> bool:
        fits = not self.arguments or holds(call["arguments"], self.arguments)
        return call["tool"] == self.tool and fits


class Steps(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    calls: list[ToolCall] | None = None  # an empty list: none at all
    order: Literal["any", "in_order", "exact"] = "any"
    never: list[ToolCall] = []
    max_steps: int | None = Field(None, ge=0)
    max_tool_calls: int | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    max_seconds: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _asserts_something(self) -> Self:
        if not self.needs_steps and self.max_seconds is None:
            raise ValueError("asserts nothing: give calls, never or a limit such as max_steps")
        return self

    @property
    def needs_steps(self) -> bool:
        stated = (self.calls, self.max_steps, self.max_tool_calls, self.max_tokens)
        return bool(self.never) or any(it is not None for it in stated)


def check_steps(steps: Steps, seen: Observed) -> CheckResult:
    calls = list(seen.calls.values())
    unknown = next(_unknowns(steps, seen), "")
    faults = list(_over_limits(steps, seen))
    if seen.shows_steps:
        barred = [call for call in calls if any(it.matches(call) for it in steps.never)]
        faults += [f"it called {_shown(call)}, which it never should" for call in barred[:3]]
        faults += [] if unknown and _any_unnamed(calls) else _missing(steps, calls)
    if faults:
        return CheckResult.failed("; ".join(faults))
    if unknown:
        return CheckResult(Outcome.ERROR, unknown)
    return CheckResult.passed(f"it called {_listed(calls)}" if seen.shows_steps else "in time")


def _any_unnamed(calls: list[Call]) -> bool:
    return any(call["tool"] is None for call in calls)


def _unknowns(steps: Steps, seen: Observed) -> Iterator[str]:
    if steps.needs_steps and not seen.shows_steps:
        yield "the agent gave only its answer. Return `spans` or its messages too"
    if steps.max_tokens and not counts_all_tokens(seen.trajectory):
        yield "the agent did not report all its tokens. Give each model call a `usage`"
    for span, call in seen.calls.items():
        if call["tool"] is None and (steps.calls or steps.never):
            yield f"span {span} does not name its tool. Give its data a `tool` and `arguments`"
        watched = any(it.tool == call["tool"] and it.arguments for it in steps.never)
        if watched and not isinstance(call["arguments"], dict):
            yield f"the arguments in span {span} are not an object"


def _over_limits(steps: Steps, seen: Observed) -> Iterator[str]:
    taken = [it.type in (SpanType.MODEL_CALL, SpanType.TOOL_CALL) for it in seen.trajectory.spans]
    for used, limit, noun in (
        (sum(taken), steps.max_steps, "step"),
        (len(seen.calls), steps.max_tool_calls, "tool call"),
        (tokens_used(seen.trajectory).total, steps.max_tokens, "token"),
    ):
        if limit is not None and used > limit:
            yield f"it took {counted(used, noun)}, and the limit is {limit:,}"
    if steps.max_seconds is not None and seen.seconds > steps.max_seconds:
        yield f"it took {seen.seconds:.3g} s, and the limit is {steps.max_seconds:g} s"


def _missing(steps: Steps, calls: list[Call]) -> list[str]:
    wanted = steps.calls
    if wanted is None:
        return []
    if steps.order == "exact" or not wanted:
        met = len(wanted) == len(calls) and all(map(ToolCall.matches, wanted, calls))
    elif steps.order == "in_order":
        later = iter(calls)
        met = all(any(map(it.matches, later)) for it in wanted)
    else:
        met = _each_has_its_own(wanted, calls)
    how = {"any": "", "in_order": ", in that order", "exact": " and nothing else, in that order"}
    expected = _listed([it.model_dump() for it in wanted]) + (how[steps.order] if wanted else "")
    return [] if met else [f"it should call {expected}, and it called {_listed(calls)}"]


def _each_has_its_own(wanted: list[ToolCall], calls: list[Call]) -> bool:
    """A bipartite matching, since a loose expectation must not use up a call that another needs."""
    taken: dict[int, ToolCall] = {}

    def place(expected: ToolCall, tried: set[int]) -> bool:
        for at, call in enumerate(calls):
            if at not in tried and expected.matches(call):
                tried.add(at)
                if at not in taken or place(taken[at], tried):
                    taken[at] = expected
                    return True
        return False

    return all(place(it, set()) for it in wanted)


def _listed(calls: list[Call]) -> str:
    return some(list(map(_shown, calls)), 6) if calls else "no tool"


def _shown(call: Call) -> str:
    arguments = json.dumps(call["arguments"], ensure_ascii=False) if call["arguments"] else ""
    return f"{call['tool'] or 'an unnamed tool'}({arguments})"
