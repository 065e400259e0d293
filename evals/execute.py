"""Runs a suite. An agent's crash and a judge's failure are results, and stop nothing."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean
from typing import Literal

import anyio

from .. import __version__
from ..core.errors import UsageError
from ..core.evals import CriterionScore, EvalRun, ScenarioResult
from ..core.options import LlmOptions, Options
from ..core.progress import Stop
from ..core.redaction import Redactor
from ..core.text import some
from ..core.urls import public_url
from ..llm import Llm, open_llm
from .agents import Call, http_agent, python_agent
from .criteria import Rules
from .judge import GenerateFn, Judge
from .scoring import Scorer, together, total_cost
from .suite import RuleCriterion, Scenario, Suite
from .trajectories import AgentError, as_json, observe, recorded

CONCURRENCY = 4
MOST_REPEATS = 1000
TIMEOUT_SECONDS = 60.0
TOKENS_PER_SCORE = 20_000  # the budget, unless LLM_TOKEN_BUDGET sets one
_LONGEST_ERROR = 500


@dataclass(frozen=True)
class Evaluation:
    suite: Suite
    agent: Options | object  # an HTTP endpoint, or a Python object
    judge: LlmOptions | GenerateFn | None  # None if the suite needs none
    concurrency: int = CONCURRENCY
    timeout: float = TIMEOUT_SECONDS
    on_score: Callable[[str, CriterionScore], object] = lambda scenario, score: None
    on_scenario: Callable[[ScenarioResult], object] = lambda result: None
    redactor: Redactor = field(default_factory=Redactor)
    repeat: int = 1
    allow_code: bool = False

    async def run(self, stop: Stop) -> EvalRun:
        """On a Stop, the run holds the scenarios that were finished."""
        if self.concurrency < 1 or not self.timeout > 0:
            raise UsageError("The concurrency and the timeout must be above 0.")
        if not 1 <= self.repeat <= MOST_REPEATS:
            raise UsageError(f"A scenario can be repeated from 1 to {MOST_REPEATS:,} times.")
        rules = Rules(self.suite, self.allow_code, self.redactor)
        source = self._judge_source() if self.suite.judged else None
        judge = Judge(source, self.redactor) if source else None
        scorer = Scorer(self.suite, rules, judge, self.redactor, self.on_score)
        started_at, began = datetime.now(UTC), time.perf_counter()
        async with self._open_agent() as call:
            results = await self._run_all(call, scorer, stop)
        scores = [result.score for result in results if result.score is not None]
        llm = source if isinstance(source, Llm) else None
        usage, price = llm.usage() if llm else None, self.suite.prices.judge
        paid = price.of(usage.prompt_tokens, usage.completion_tokens) if price and usage else None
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
            judge=usage,
            repeat=self.repeat,
            currency=self.suite.prices.currency,
            agent_cost=total_cost([result.agent_cost for result in results]),
            judge_cost=paid,
            warnings=[*(llm.warnings if llm else []), *self._warnings(results)],
        )

    def _judge_source(self) -> Llm | GenerateFn | None:
        if not isinstance(self.judge, LlmOptions):
            return self.judge
        scores = len(self.suite.scenarios) * len(self.suite.judged) * self.repeat
        llm = open_llm(self.judge, self.redactor, TOKENS_PER_SCORE * (scores + 1))
        if llm is None:
            names = some([it.name for it in self.suite.judged], 3)
            raise UsageError(
                f"A criterion with no `type` is scored by an LLM, and none is configured: {names}.",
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

    async def _run_all(self, call: Call, scorer: Scorer, stop: Stop) -> list[ScenarioResult]:
        waiting = (it for it in self.suite.scenarios for _ in range(self.repeat))
        trials: dict[str, list[ScenarioResult]] = defaultdict(list)
        done: dict[str, ScenarioResult] = {}

        async def work() -> None:
            for scenario in waiting:
                result = await self._run_one(scenario, call, scorer)
                trials[scenario.id].append(result)
                if len(trials[scenario.id]) == self.repeat:
                    done[scenario.id] = together(trials.pop(scenario.id))
                    self.on_scenario(done[scenario.id])

        try:
            async with anyio.create_task_group() as group:
                for _ in range(min(self.concurrency, len(self.suite.scenarios) * self.repeat)):
                    group.start_soon(work)
                while len(done) < len(self.suite.scenarios) and not stop.requested:
                    await anyio.sleep(0.02)
                group.cancel_scope.cancel()
        except BaseExceptionGroup as failures:  # of a callback, which is the caller's own
            raise failures.exceptions[0] from None
        return [done[scenario.id] for scenario in self.suite.scenarios if scenario.id in done]

    async def _run_one(self, scenario: Scenario, call: Call, scorer: Scorer) -> ScenarioResult:
        await anyio.lowlevel.checkpoint()  # or Ctrl-C waits for an agent that never waits
        problem, seen = f"no answer in {self.timeout:g} s", None
        began = time.perf_counter()
        with anyio.move_on_after(self.timeout):
            try:
                answer = await call(scenario.input)
                seconds = time.perf_counter() - began
                seen = observe(answer, as_json(scenario.input), seconds, self.redactor)
            except AgentError as error:
                problem = str(error)
            except (Exception, SystemExit) as error:
                problem = f"{type(error).__name__}: {error}"
        if seen:
            return await scorer.scored(scenario, seen)
        problem = str(recorded(problem, self.redactor))[:_LONGEST_ERROR]
        return scorer.crashed(scenario, problem, time.perf_counter() - began)

    def _warnings(self, results: list[ScenarioResult]) -> Iterator[str]:
        answered = [it for it in results if it.status != "CRASHED"]
        for criterion in self.suite.rubric.criteria:
            left = [it.id for it in answered if it.criterion(criterion.name) is None]
            has_condition = isinstance(criterion, RuleCriterion) and criterion.data["when"]
            if left and (len(left) == len(answered) or not has_condition):
                yield f"{criterion.name} did not apply to {some(left, 5)}."
        if unchecked := [it.id for it in answered if not it.criteria]:
            yield f"No criterion applies to {some(unchecked, 5)}, so there is no verdict."
        free = [it.id for it in answered if it.agent_cost is None]
        if self.suite.prices.agent and free:
            yield f"The cost leaves out {some(free, 5)}, where a model call reported no tokens."


def _result(
    results: list[ScenarioResult], planned: int
) -> Literal["PASSED", "FAILED", "ERROR", "INTERRUPTED"]:
    statuses = {result.status for result in results}
    if len(results) < planned:
        return "INTERRUPTED"
    if statuses & {"FAILED", "CRASHED"}:
        return "FAILED"
    return "ERROR" if "ERROR" in statuses else "PASSED"
