"""`rubric capacity`"""

from typing import Any

import typer

from .flags import LOAD_SHAPE, Flag, Url, all_but, with_flags

app = typer.Typer()

_DURATION = Flag("TIME", "The budget for the whole search.", "60s")


@app.command()
@with_flags(all_but(*LOAD_SHAPE, "races", "tolerance"), duration=_DURATION)
def capacity(url: Url = None, **flags: Any) -> None:
    """Find the highest rate that still meets the thresholds.

    Shows the curve, and the endpoint that gives way first.
    """
    from ..runs.capacity import run_capacity
    from .workflow import run_and_report

    raise typer.Exit(run_and_report("capacity", run_capacity, {"url": url, **flags}))
