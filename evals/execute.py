"""Runs a suite. An agent's crash and a judge's failure are results, and stop nothing."""

import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean
from typing import Any, Literal

import anyio

from .. import __version__
from ..core.errors import UsageError
from ..core.evals import BEST_SCORE, CriterionScore, EvalRun, ScenarioResult, Trajectory
from ..core.options import LlmOptions, Options
from ..core.progress import Stop
from ..core.redaction import Redactor
from ..core.urls import public_url
from ..llm import Llm, open_llm
from ..rules.weights import weigh
from .agents import Call, http_agent, python_agent
from .judge import GenerateFn, Judge, unscored
from .suite import Scenario, Suite
from .trajectories import AgentError, as_json, read_trajectory, recorded, redacted, tokens_used

CONCURRENCY = 4
TIMEOUT_SECONDS = 60.0
TOKENS_PER_SCORE = 20_000  # the budget, unless LLM_TOKEN_BUDGET sets one
_LONGEST_ERROR = 500


@dataclass(frozen=True)
class Evaluation:
    suite: Suite
    agent: Options | object  # an HTTP endpoint, or a Python object
    judge: LlmOptions | GenerateFn
    concurrency: int = CONCURRENCY
    timeout: float = TIMEOUT_SECONDS
    on_score: Callable[[str, CriterionScore], object] = lambda scenario, score: None
    on_scenario: Callable[[ScenarioResult], object] = lambda result: None
    redactor: Redactor = field(default_factory=Redactor)

    async def run(self, stop: Stop) -> EvalRun:
        """On a Stop, the run holds the scenarios that were finished."""
        if self.concurrency < 1 or not self.timeout > 0:
            raise UsageError("The concurrency and the timeout must be above 0.")
        judge = Judge(self._judge_source(), self.redactor)
        started_at, began = datetime.now(UTC), time.perf_counter()
        async with self._open_agent() as call:
            results = await self._run_all(call, judge, stop)
        scores = [result.score for result in results if result.score is not None]
        llm = judge.source if isinstance(judge.source, Llm) else None
        return EvalRun(
            suite=self.suite.name,
            agent=self._agent_name(),
            result=_result(results, len(self.suite.scenarios)),
            score=fmean(scores) if scores else None,
            planned=len(self.suite.scenarios),
            scenarios=results,
            started_at=started_at.isoformat(timespec="seconds"),
            duration_seconds=round(time.perf_counter() - began, 3),
            rubric_version=__version__,
            judge=llm.usage() if llm else None,
            warnings=llm.warnings if llm else [],
        )

    def _judge_source(self) -> Llm | GenerateFn:
        if not isinstance(self.judge, LlmOptions):
            return self.judge
        scores = len(self.suite.scenarios) * len(self.suite.rubric.criteria)
        llm = open_llm(self.judge, self.redactor, TOKENS_PER_SCORE * (scores + 1))
        if llm is None:
            raise UsageError(
                "A suite is scored by an LLM, and none is configured.",
                "Set LLM_PROVIDER (groq, openai or anthropic) and its API key, or pass --provider.",
            )
        return llm

    def _open_agent(self) -> AbstractAsyncContextManager[Call]:
        if isinstance(self.agent, Options):
            return http_agent(self.agent, self.concurrency, self.redactor)
        return nullcontext(python_agent(self.agent))

    def _agent_name(self) -> str:
        if isinstance(self.agent, Options):
            return self.redactor.secrets(public_url(self.agent.url))
        return str(getattr(self.agent, "__name__", type(self.agent).__name__))

    async def _run_all(self, call: Call, judge: Judge, stop: Stop) -> list[ScenarioResult]:
        waiting = iter(self.suite.scenarios)
        done: dict[str, ScenarioResult] = {}

        async def work() -> None:
            for scenario in waiting:
                done[scenario.id] = await self._run_one(scenario, call, judge)
                self.on_scenario(done[scenario.id])

        try:
            async with anyio.create_task_group() as group:
                for _ in self.suite.scenarios[: self.concurrency]:
                    group.start_soon(work)
                while len(done) < len(self.suite.scenarios) and not stop.requested:
                    await anyio.sleep(0.02)
                group.cancel_scope.cancel()
        except BaseExceptionGroup as failures:  # of a callback, which is the caller's own
            raise failures.exceptions[0] from None
        return [done[scenario.id] for scenario in self.suite.scenarios if scenario.id in done]

    async def _run_one(self, scenario: Scenario, call: Call, judge: Judge) -> ScenarioResult:
        trajectory, seconds = await self._attempt(scenario, call)
        answered = time.perf_counter()
        shown: dict[str, Any] = recorded(scenario.model_dump(), self.redactor) | {"id": scenario.id}
        # The judge's copy is redacted with its whole question, so that values can be compared.
        scenario = scenario.model_copy(update=as_json(scenario.model_dump()))
        shown["agent_ms"] = round(seconds * 1000, 1)
        criteria = self.suite.rubric.criteria
        if isinstance(trajectory, str):
            unjudged = [unscored(criterion) for criterion in criteria]
            return ScenarioResult(
                **shown, status="CRASHED", score=0, error=trajectory, criteria=unjudged
            )
        scores, judge_tokens = [], 0
        for criterion in criteria:
            score, tokens = await judge.score(criterion, scenario, trajectory)
            scores.append(score)
            judge_tokens += tokens
            self.on_score(scenario.id, score)
        trajectory = redacted(trajectory, self.redactor)
        return ScenarioResult(
            **shown,
            status=_status(scores),
            score=weighted_mean(scores),
            criteria=scores,
            spans=list(trajectory.spans),
            final_output=trajectory.final_output,
            agent_tokens=tokens_used(trajectory),
            judge_ms=round((time.perf_counter() - answered) * 1000, 1),
            judge_tokens=judge_tokens,
        )

    async def _attempt(self, scenario: Scenario, call: Call) -> tuple[Trajectory | str, float]:
        """The trajectory, or how the agent crashed; and the seconds that the agent took."""
        problem = f"no answer in {self.timeout:g} s"
        began = time.perf_counter()
        with anyio.move_on_after(self.timeout):
            try:
                answer = await call(scenario.input)
                seconds = time.perf_counter() - began
                return read_trajectory(answer, self.redactor), seconds
            except AgentError as error:
                problem = str(error)
            except (Exception, SystemExit) as error:
                problem = f"{type(error).__name__}: {error}"
        seconds = time.perf_counter() - began
        return str(recorded(problem, self.redactor))[:_LONGEST_ERROR], seconds


def weighted_mean(scores: list[CriterionScore]) -> float | None:
    """None unless every criterion has a verdict: a judge's failure is not a zero."""
    marks = [(it.weight, it.score / BEST_SCORE) for it in scores if it.score is not None]
    return round(weigh(marks)[0] * BEST_SCORE, 9) if len(marks) == len(scores) else None


def _status(scores: list[CriterionScore]) -> Literal["PASSED", "FAILED", "ERROR"]:
    if any(score.score is not None and not score.passed for score in scores):
        return "FAILED"
    return "PASSED" if all(score.passed for score in scores) else "ERROR"


def _result(
    results: list[ScenarioResult], planned: int
) -> Literal["PASSED", "FAILED", "ERROR", "INTERRUPTED"]:
    statuses = {result.status for result in results}
    if len(results) < planned:
        return "INTERRUPTED"
    if statuses & {"FAILED", "CRASHED"}:
        return "FAILED"
    return "ERROR" if "ERROR" in statuses else "PASSED"
