"""`rubric compare`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

_RUN = "A history id, `latest`, `previous`, or a JSON report."


@app.command()
def compare(
    before: Annotated[str, typer.Argument(metavar="A", help=f"The baseline. {_RUN}")],
    after: Annotated[str, typer.Argument(metavar="B", help=f"The run to judge. {_RUN}")],
    tolerance: Annotated[
        float, typer.Option(metavar="SHARE", help="How much slower B may be: 0.1 is 10%.")
    ] = 0.1,
    everything: Annotated[bool, typer.Option("--all", help="Leave no row out.")] = False,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison as Markdown.")
    ] = None,
) -> None:
    """Show what changed between two runs. Exit 1 on a regression beyond noise and tolerance."""
    from ..core.errors import UsageError
    from ..reports.compare import compare as compare_runs
    from ..reports.files import write_atomic
    from ..reports.history import load_run
    from ..reports.markdown import render_comparison
    from ..reports.terminal import print_comparison
    from .console import make_console
    from .destinations import check_destinations

    if not 0 <= tolerance <= 1:
        raise UsageError(
            f"--tolerance {tolerance:g} is not a share from 0 to 1.", "For 10%, write 0.1."
        )
    check_destinations([markdown] if markdown else [], sources=[before, after])
    comparison = compare_runs(load_run(before), load_run(after), tolerance)
    print_comparison(comparison, make_console(), everything=everything)
    if markdown:
        write_atomic(markdown, render_comparison(comparison))
    raise typer.Exit(int(comparison.regressed))
