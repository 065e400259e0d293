"""`rubric report`, for a run of `rubric eval`."""

from pathlib import Path

import typer

from ..core.errors import UsageError
from ..core.evals import EvalRun
from ..core.text import plain
from ..reports.evals.junit import render_eval_junit
from ..reports.evals.store import render_eval
from ..reports.evals.terminal import print_eval
from ..storage.files import write_atomic
from .console import make_console


def report_eval(
    run: EvalRun, *, everything: bool, junit: Path | None, output: Path | None, **others: object
) -> None:
    """`others` are the flags that only a load test or a fuzz run has a use for."""
    if given := [name for name, value in others.items() if value]:
        raise UsageError(
            f"--{given[0]} is not available for evals.",
            "Use --junit or --output, or see the run's pages with `rubric serve`.",
        )
    if everything or not (junit or output):
        print_eval(run, make_console(), everything=everything)
    for path, render in ((junit, render_eval_junit), (output, render_eval)):
        if path == Path("-"):
            typer.echo(render(run).encode(), nl=False)
        elif path:
            write_atomic(path, render(run))
            typer.echo(f"Wrote {plain(str(path))}", err=True)
