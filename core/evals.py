"""An agent's trajectory, and the versioned, redacted record of a scenario suite's run."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Literal, TypeAlias

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from .run import LlmUsage, Record

FORMAT_VERSION = 1
BEST_SCORE = 5

# ERROR: the judge gave no verdict. CRASHED: the agent gave no trajectory.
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
    error: str = ""  # why the judge gave none

    @property
    def passed(self) -> bool:
        return self.score is not None and self.score >= self.pass_threshold


class ScenarioResult(Record):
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

    @property
    def passed(self) -> bool:
        return self.status == "PASSED"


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
    judge: LlmUsage | None = None  # None for a judge of the user's own
    warnings: list[str] = []

    @property
    def passed(self) -> bool:
        return self.result == "PASSED"

    @property
    def exit_code(self) -> int:
        return {"PASSED": 0, "FAILED": 1, "ERROR": 2, "INTERRUPTED": 130}[self.result]

    def count(self, status: ScenarioStatus) -> int:
        return sum(scenario.status == status for scenario in self.scenarios)
