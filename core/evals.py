"""An agent's trajectory, and the versioned, redacted record of a scenario suite's run."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Literal, TypeAlias

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from .run import LlmUsage, Record

FORMAT_VERSION = 1
WORST_SCORE, BEST_SCORE = 1, 5

# ERROR: a criterion got no verdict. CRASHED: the agent gave no trajectory.
ScenarioStatus: TypeAlias = Literal["PASSED", "FAILED", "CRASHED", "ERROR"]


class SpanType(StrEnum):
    MODEL_CALL = "model_call"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    FINAL_OUTPUT = "final_output"


@dataclass(frozen=True, config=ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False))
class TrajectorySpan:
    """One step. `prompt_tokens` and `completion_tokens` in `data` count as the agent's."""

    id: str = Field(min_length=1, max_length=200)
    type: SpanType = Field()
    data: Any = None
    duration_ms: float | None = Field(default=None, ge=0)


@dataclass(frozen=True)
class Trajectory:
    spans: Sequence[TrajectorySpan]
    final_output: Any


class CriterionScore(Record):
    name: str
    weight: float
    pass_threshold: float
    score: int | None = None  # from 1 to 5; None when there is no verdict
    justification: str = ""
    span_ids: list[str] = []
    error: str = ""  # why there is none
    decided_by: Literal["judge", "rule"] = "judge"  # a rule gives 5 or 1
    required: bool = False  # a hard rule: failing it gives the scenario the lowest score

    @property
    def passed(self) -> bool:
        return self.score is not None and self.score >= self.pass_threshold


class Trial(Record):
    """One of a scenario's repeats."""

    status: ScenarioStatus
    score: float | None
    marks: dict[str, int | None]  # by criterion
    agent_ms: float
    judge_ms: float = 0.0


class ScenarioResult(Record):
    """Of a repeated scenario: its worst trial, with the mean score and the tokens of all."""

    id: str
    description: str = ""
    input: Any
    ground_truth: Any = None
    status: ScenarioStatus
    score: float | None  # the weighted mean; 0 when crashed, None when a verdict is missing
    error: str = ""  # how the agent crashed
    criteria: list[CriterionScore]
    spans: list[TrajectorySpan] = []
    final_output: Any = None
    agent_ms: float
    agent_tokens: int = 0
    judge_ms: float = 0.0
    judge_tokens: int = 0
    agent_cost: float | None = None  # None without prices, or if the agent reported no tokens
    judge_cost: float | None = None
    trials: list[Trial] = []  # of a repeated scenario
    pass_rate: float | None = None  # of those trials, from 0 to 1
    spread: float | None = None  # the standard deviation of their scores

    @property
    def passed(self) -> bool:
        return self.status == "PASSED"

    @property
    def each_trial(self) -> list[Trial]:
        marks = {it.name: it.score for it in self.criteria}
        fields = self.model_dump(include={"status", "score", "agent_ms", "judge_ms"})
        return self.trials or [Trial(marks=marks, **fields)]

    def criterion(self, name: str) -> CriterionScore | None:
        """None if it did not apply to this scenario."""
        return next((it for it in self.criteria if it.name == name), None)


class EvalRun(Record):
    """The result of `rubric eval`. Its JSON form is the report."""

    command: Literal["eval"] = "eval"
    format_version: int = FORMAT_VERSION
    id: str | None = None  # in the history, such as "e3"
    suite: str
    agent: str
    result: Literal["PASSED", "FAILED", "ERROR", "INTERRUPTED"]
    score: float | None  # the mean over the scenarios that have one
    planned: int  # an interrupted run holds fewer scenarios
    scenarios: list[ScenarioResult]
    started_at: str
    duration_seconds: float
    rubric_version: str
    judge: LlmUsage | None = None  # None for a judge of the user's own, and if none was needed
    repeat: int = 1
    currency: str = "$"
    agent_cost: float | None = None
    judge_cost: float | None = None  # an answer from the cache costs nothing
    warnings: list[str] = []

    @property
    def passed(self) -> bool:
        return self.result == "PASSED"

    @property
    def exit_code(self) -> int:
        return {"PASSED": 0, "FAILED": 1, "ERROR": 2, "INTERRUPTED": 130}[self.result]

    def count(self, status: ScenarioStatus) -> int:
        return sum(scenario.status == status for scenario in self.scenarios)
