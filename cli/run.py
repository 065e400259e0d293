"""`rubric run`"""

from typing import Any

import typer

from .flags import Flag, Url, all_but, with_flags

app = typer.Typer()

_BASELINE = Flag("FILE|ID", "Fail on a regression from this earlier run, and accept its findings.")


@app.command()
@with_flags(all_but("max_rate"), baseline=_BASELINE)
def run(url: Url = None, **flags: Any) -> None:
    """Load-test every operation and gate on thresholds.

    Exits 1 on a FAILED or DEGRADED endpoint, an error finding, or too little tested.
    """
    from ..runs.load import run_load
    from .workflow import run_and_report

    raise typer.Exit(run_and_report("run", run_load, {"url": url, **flags}))
