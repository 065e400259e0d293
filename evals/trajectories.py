"""Whatever an agent gave, as a checked trajectory."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from ..core.case import dig
from ..core.evals import SpanType, Trajectory, TrajectorySpan
from ..core.operation import Json
from ..core.redaction import Redactor
from .messages import from_messages, named_call

MAX_SPANS = 1000
_TRAJECTORY = TypeAdapter(Trajectory)


class AgentError(Exception):
    """The agent gave no trajectory, for a reason that needs no exception's name."""


def as_json(value: object) -> Json:
    """Any Python value as JSON that every store and terminal can hold."""
    text = json.dumps(value, ensure_ascii=False, default=_jsonable, skipkeys=True)
    return json.loads(text.encode(errors="replace"), parse_constant=str)


def recorded(value: object, redactor: Redactor) -> Json:
    return redactor.value(as_json(value))


def redacted(trajectory: Trajectory, redactor: Redactor) -> Trajectory:
    spans = [replace(span, data=redactor.value(span.data)) for span in trajectory.spans]
    return Trajectory(spans, redactor.value(trajectory.final_output))


@dataclass(frozen=True)
class Tokens:
    prompt: int = 0
    completion: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.prompt + other.prompt, self.completion + other.completion)

    @property
    def total(self) -> int:
        return self.prompt + self.completion


@dataclass(frozen=True)
class Observed:
    """What an agent did on one scenario."""

    trajectory: Trajectory
    shows_steps: bool  # a bare answer does not say that no tool was called
    seconds: float

    @property
    def calls(self) -> dict[str, dict[str, Json]]:
        """Each call's `tool` and `arguments`, by its span."""
        spans = self.trajectory.spans
        return {it.id: named_call(it.data) for it in spans if it.type is SpanType.TOOL_CALL}


def observe(answer: object, given: Json, seconds: float, redactor: Redactor) -> Observed:
    """An answer without `spans`, `final_output` or messages is itself the final output.

    Only the spans' ids are redacted, so that the judge cites the ids that are stored.
    """
    if answer is None:
        raise AgentError("the agent returned nothing")
    data = as_json(answer.decode(errors="replace") if isinstance(answer, bytes) else answer)
    stated = data if isinstance(data, dict) else {}
    stated = {key: stated[key] for key in ("spans", "final_output") if key in stated}
    chat = None if "spans" in stated else from_messages(data, given)
    data = (chat or {}) | stated or {"final_output": data}
    try:
        trajectory = _TRAJECTORY.validate_python({"spans": [], **data})
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise AgentError(f"not a trajectory: {where}: {first['msg']}") from None
    spans = [replace(span, id=redactor.text(span.id)) for span in trajectory.spans]
    if len(spans) > MAX_SPANS:
        raise AgentError(f"the trajectory has {len(spans):,} spans, and the limit is {MAX_SPANS:,}")
    ids = Counter(span.id for span in spans)
    if repeated := [name for name, count in ids.items() if count > 1]:
        raise AgentError(f"two spans have the id {repeated[0]!r}, so neither can be cited")
    if not any(span.type is SpanType.FINAL_OUTPUT for span in spans):
        name = "final"
        while name in ids:
            name += "_"
        spans.append(TrajectorySpan(name, SpanType.FINAL_OUTPUT, trajectory.final_output))
    return Observed(Trajectory(spans, trajectory.final_output), "spans" in data, seconds)


def tokens_used(trajectory: Trajectory) -> Tokens:
    return sum(filter(None, _each_calls_tokens(trajectory)), Tokens())


def counts_all_tokens(trajectory: Trajectory) -> bool:
    return all(_each_calls_tokens(trajectory)) and tokens_used(trajectory).total > 0


def _each_calls_tokens(trajectory: Trajectory) -> list[Tokens | None]:
    """As the agent's model calls report them, at the top of their data or under `usage`."""
    calls = (span.data for span in trajectory.spans if span.type is SpanType.MODEL_CALL)
    return [_tokens(it["usage"] if isinstance(dig(it, ("usage",)), dict) else it) for it in calls]


def _tokens(usage: Json) -> Tokens | None:
    def count(*names: str) -> int | None:
        counts = (dig(usage, (name,)) for name in names)
        return next((n for n in counts if type(n) is int and 0 <= n < 10**12), None)

    prompt, total = count("prompt_tokens", "input_tokens"), count("total_tokens")
    completion = count("completion_tokens", "output_tokens")
    if prompt is None and completion is None and total is None:
        return None
    # Anthropic's count of the input leaves out what its cache gave or took.
    cached = (count(f"cache_{it}_input_tokens") or 0 for it in ("read", "creation"))
    prompt = (prompt or 0) + (0 if count("prompt_tokens") else sum(cached))
    return Tokens(max(prompt, (total or 0) - (completion or 0)), completion or 0)


def _jsonable(value: object) -> Json:
    if isinstance(value, Trajectory | TrajectorySpan):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, Mapping):
        return dict(value)
    return to_jsonable_python(value, fallback=repr, bytes_mode="base64")
