"""What `run`, `fuzz` and `capacity` all do: settings, the run itself, reports, the exit code."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

from ..core.errors import owning_faults
from ..core.options import Options
from ..core.progress import Stop, Watcher, Watchers
from ..core.run import Run
from ..core.settings import Settings
from ..reports.compare import DEFAULT_TOLERANCE, compare
from ..reports.live import watch
from ..reports.running import shown_as_running
from ..reports.terminal.comparison import print_comparison
from ..reports.terminal.run import print_run
from ..runs.configure import Command, build_options
from ..runs.exporting import exported
from ..runs.ledger.journal import FOLDER as JOURNALS
from ..runs.stopping import run_stoppable
from .baseline import read_baseline
from .console import make_console
from .outputs import Outputs
from .recipients import announce
from .settings import load_settings, ready_for_llm
from .stored_logins import stored_logins

Result = TypeVar("Result")
Work: TypeAlias = Callable[[Options, Watcher, Stop], Awaitable[Result]]


@contextmanager
def configured(command: Command, flags: Mapping[str, Any]) -> Iterator[tuple[Settings, Options]]:
    with stored_logins() as prompt:
        loaded = load_settings(flags, "run" if command == "try" else command)
        options = build_options(ready_for_llm(loaded.settings), command, loaded.where)
        announce(options, loaded.places, timed=command in ("run", "capacity"))
        login = replace(options.login, prompt=prompt)
        yield loaded.settings, replace(options, login=login, journal_folder=JOURNALS)


def watched(work: Work[Result], options: Options, *others: Watcher) -> Result:
    with watch(make_console()) as screen, owning_faults():
        watcher = Watchers(screen, *others)
        return run_stoppable(lambda stop: work(options, watcher, stop), watcher)


def run_and_report(command: Command, work: Work[Run], flags: Mapping[str, Any]) -> int:
    """Returns the exit code."""
    with configured(command, flags) as (settings, options):
        return execute(command, work, settings, options).exit_code


@owning_faults()
def execute(command: Command, work: Work[Run], settings: Settings, options: Options) -> Run:
    baseline = read_baseline(settings.baseline)
    outputs = Outputs(settings)
    earlier = baseline.run if command == "run" else None
    if earlier and options.seed is None:  # the same cases make a fair comparison
        options = replace(options, seed=earlier.seed)
    with (
        shown_as_running(command, options.url) if settings.save else nullcontext(Watcher()) as shown
    ):
        run = watched(partial(exported, work), replace(options, accepted=baseline.accepted), shown)
    comparison = None
    if earlier and not run.interrupted:
        tolerance = DEFAULT_TOLERANCE if settings.tolerance is None else settings.tolerance
        comparison = compare(earlier, run, tolerance)
        if comparison.regressed:
            reasons = run.reasons + [f"Against the baseline: {r}" for r in comparison.regressions]
            run = run.model_copy(update={"suite_result": "SUITE FAILED", "reasons": reasons})
    outputs.write(run, comparison)  # first, so that no display can cost the result
    if comparison:
        print_comparison(comparison, make_console())
    print_run(run, make_console(), source=outputs.source)
    outputs.announce()
    return run
