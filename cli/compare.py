"""`rubric compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..core.evals import EvalRun

app = typer.Typer()

_RUN = "A history id, `latest`, `previous`, or a JSON report."


@app.command()
def compare(
    before: Annotated[str, typer.Argument(metavar="A", help=f"The baseline. {_RUN}")],
    after: Annotated[str, typer.Argument(metavar="B", help=f"The run to judge. {_RUN}")],
    share: Annotated[
        str,
        typer.Option("--tolerance", metavar="SHARE", help="How much slower B may be: 0.1 or 10%."),
    ] = "0.1",
    threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="LIMIT", help="B must meet this if A did, as 'p99<500'. Repeatable."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Leave no row out.")] = False,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison as Markdown.")
    ] = None,
) -> None:
    """Show what changed between two runs. Exit 1 on a regression beyond noise and tolerance."""
    from ..core.settings import parse_settings
    from ..reports.compare import compare as compare_runs
    from ..reports.evals.store import find_evals
    from ..reports.history import load_run
    from ..reports.markdown import render_comparison
    from ..reports.terminal.comparison import print_comparison
    from ..storage.files import check_destinations, write_atomic
    from .console import make_console

    given = parse_settings(
        {"tolerance": share, "threshold": threshold or []}, lambda spot: f"--{spot[0]}"
    )
    tolerance = given.tolerance or 0
    check_destinations([markdown] if markdown else [], sources=[before, after])
    old, new = find_evals(before, after)
    if old or new:
        raise typer.Exit(_compare_evals(old, new, tolerance, markdown))
    comparison = compare_runs(load_run(before), load_run(after), tolerance, given.threshold)
    print_comparison(comparison, make_console(), everything=everything)
    if markdown:
        write_atomic(markdown, render_comparison(comparison))
    if comparison.regressed:
        raise typer.Exit(1)
    raise typer.Exit(0 if comparison.overlaps else 2)


def _compare_evals(
    before: "EvalRun | None", after: "EvalRun | None", tolerance: float, markdown: Path | None
) -> int:
    from ..core.errors import UsageError
    from ..reports.evals.compare import compare_evals
    from ..reports.evals.markdown import render_eval_comparison
    from ..reports.evals.terminal import print_eval_comparison
    from ..storage.files import write_atomic
    from .console import make_console

    if before is None or after is None:
        raise UsageError(
            "Only one of the two is a run of `rubric eval`.", "Give two of them, such as e1 e2."
        )
    comparison = compare_evals(before, after, tolerance)
    print_eval_comparison(comparison, make_console())
    if markdown:
        write_atomic(markdown, render_eval_comparison(comparison))
    return int(bool(comparison.regressions))
