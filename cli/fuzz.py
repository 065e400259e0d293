"""`rubric fuzz`"""

from typing import Any

import typer

from .flags import LOAD_SHAPE, Flag, Url, all_but, with_flags

app = typer.Typer()

_TIMED_PHASE = ("tier", "arrival", "warmup", "max_rate", "workers", "scheduler", "tolerance")
_REAL_LOAD = ("journey", "think", "threshold", "stream_time", "prompt_tokens", "max_tokens")
_DURATION = Flag("TIME", "The whole budget, set-up and shrinking included.", "60s")
_REQUESTS = Flag("N", "Stop sooner, after this many fuzzed requests.")


@app.command()
@with_flags(
    all_but(*LOAD_SHAPE[1:], *_TIMED_PHASE, *_REAL_LOAD), duration=_DURATION, requests=_REQUESTS
)
def fuzz(url: Url = None, **flags: Any) -> None:
    """Spend a time budget reaching operations and finding faults.

    Exits 1 on an error finding, a login or quota that is lost, or too little tested.
    """
    from ..runs.fuzz import run_fuzz
    from .workflow import run_and_report

    raise typer.Exit(run_and_report("fuzz", run_fuzz, {"url": url, **flags}))
