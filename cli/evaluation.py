"""A scenario suite with the user's settings: the body of `rubric eval`, and `execute_run`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.errors import StoreError, UsageError
from ..core.evals import EvalRun, ScenarioResult
from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.settings import Settings, parse_settings
from ..evals.agents import import_agent, names_code
from ..evals.execute import CONCURRENCY, TIMEOUT_SECONDS, Evaluation
from ..evals.judge import GenerateFn
from ..evals.suite import Suite, as_suite, load_suite
from ..reports.evals.html import render_eval_html
from ..reports.evals.junit import render_eval_junit
from ..reports.evals.markdown import render_eval_markdown
from ..reports.evals.store import EvalHistory, render_eval
from ..reports.evals.terminal import LiveScores, print_eval
from ..reports.history import History
from ..runs.configure import build_options
from ..runs.stopping import run_stoppable
from ..storage.files import check_destinations, write_atomic
from .console import make_console, say, warn
from .flags import flag_name
from .recipients import announce
from .settings import llm_options, load_settings


def run_suite(
    path: Path,
    agent: str | None,
    own: Mapping[str, Any],
    flags: Mapping[str, Any],
    shared: tuple[str, ...],
    repeat: int,
    allow_code: bool,
) -> int:
    """`own` flags have no source but the command line. Returns the exit code."""
    suite = load_suite(path)
    given = {key: value for key, value in own.items() if value is not None}
    defaults = {"concurrency": CONCURRENCY, "timeout": TIMEOUT_SECONDS}
    typed = parse_settings(defaults | given, lambda spot: flag_name(str(spot[0])))
    loaded = load_settings(flags, only=shared)
    settings = loaded.settings
    formats = (
        ("JSON", typed.output, render_eval),
        ("JUnit", typed.junit, render_eval_junit),
        ("HTML", typed.html, render_eval_html),
        ("Markdown", typed.markdown, render_eval_markdown),
    )
    wanted = [(kind, Path(file).expanduser(), render) for kind, file, render in formats if file]
    check_destinations([file for _, file, _ in wanted], sources=[str(path)])

    console = make_console()
    live = LiveScores(console, [scenario.id for scenario in suite.scenarios], suite.names)
    called = _agent(agent, suite, settings.model_copy(update={"timeout": typed.timeout}))
    if isinstance(called, Options):
        announce(called, loaded.places)
    sends = "each scenario and trajectory, redacted"
    evaluation = Evaluation(
        suite,
        called,
        llm_options(flags["provider"], sends=sends) if suite.judged else None,
        typed.concurrency,
        typed.timeout,
        live.score if repeat == 1 else lambda scenario, score: None,
        live.scenario,
        repeat=repeat,
        allow_code=allow_code,
    )
    run = run_stoppable(evaluation.run, Watcher())
    try:
        run = EvalHistory().add(run) if settings.save else run
    except StoreError as error:
        warn(f"This run is not in the history. {error}")
    try:
        for _, file, render in wanted:
            write_atomic(file, render(run))
    finally:
        print_eval(run, console)
    for kind, file, _ in wanted:
        say(f"{kind} report: {file}", "dim")
    if run.id:
        say(f"Every justification: rubric report {run.id} --all", "dim")
        say(f"History: run {run.id}. `rubric serve` shows its trajectories.", "dim")
    return run.exit_code


async def execute_run(
    suite: Suite | Mapping[str, Any] | str | os.PathLike[str],
    *,
    agent: object = None,
    db_path: str | os.PathLike[str] | None = None,
    judge: GenerateFn | None = None,
    headers: Mapping[str, str] | None = None,
    concurrency: int = CONCURRENCY,
    timeout: float = TIMEOUT_SECONDS,
    on_scenario: Callable[[ScenarioResult], object] | None = None,
    repeat: int = 1,
    allow_code: bool = False,
) -> EvalRun:
    """Scores `agent`, a URL or an object with `async run(input)`, on a suite or a suite's file.

    Without `judge`, the judge is the LLM that the environment or `.env` configures. With `db_path`,
    the run is added to that history. A failed suite is in the result; RubricError means that it
    could not run.
    """
    suite = load_suite(suite) if isinstance(suite, str | os.PathLike) else as_suite(suite)
    history = EvalHistory(History(Path(db_path))) if db_path else None
    if history and db_path:
        check_destinations([Path(db_path)], sources=[])
        history.entries(1)  # a file that cannot take the run is refused before it is paid for
    lines = [f"{name}: {value}" for name, value in (headers or {}).items()]
    settings = parse_settings({"headers": lines, "timeout": timeout}, lambda spot: f"{spot[0]}=")
    agent = _agent(agent, suite, settings)
    source = (judge or llm_options()) if suite.judged else None
    evaluation = Evaluation(
        suite, agent, source, concurrency, timeout, repeat=repeat, allow_code=allow_code
    )
    if on_scenario:
        evaluation = replace(evaluation, on_scenario=on_scenario)
    run = await evaluation.run(Stop())
    return history.add(run) if history else run


def _agent(given: object, suite: Suite, settings: Settings) -> Options | object:
    agent = suite.agent if given is None else given
    if agent is None:
        raise UsageError(
            "No agent was given.",
            "Pass --agent URL or --agent FILE.py:NAME, or put `agent: URL` in the suite.",
        )
    if not isinstance(agent, str):
        return agent
    if "://" not in agent and names_code(agent):
        return import_agent(agent)
    return build_options(settings.model_copy(update={"url": agent, "provider": "none"}), "replay")
