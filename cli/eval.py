"""`rubric eval`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from .flags import CONNECTION, AllowCode, Flag, with_flags

app = typer.Typer()

_SHARED = (*CONNECTION, "provider", "save")
# The settings of these names are for load tests, so here they come from flags alone.
_OWN = ("concurrency", "timeout", "output", "junit", "html", "markdown")
_AGENT = "A URL, FILE.py:NAME or MODULE:NAME. Left out, it is the suite's `agent`."


@app.command("eval")
@with_flags(
    (*_SHARED, *_OWN),
    concurrency=Flag("N", "Scenarios at once.", "4"),
    timeout=Flag("SECONDS", "For the agent to finish one scenario.", "60"),
    provider=Flag("NAME", "The judge: groq, openai or anthropic.", "LLM_PROVIDER"),
    save=Flag("", "Add the run to the history.", "save"),
)
def evaluate(
    suite: Annotated[Path, typer.Argument(metavar="SUITE", help="A YAML or JSON suite.")],
    agent: Annotated[str | None, typer.Option(metavar="URL|CODE", help=_AGENT)] = None,
    repeat: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Run each scenario this many times.")
    ] = 1,
    allow_code: AllowCode = False,
    **flags: Any,
) -> None:
    """Score an agent on a suite of scenarios.

    Exits 1 if a scenario misses a threshold or crashes, and 2 if one gets no verdict.
    """
    from .evaluation import run_suite

    own = {key: flags.pop(key) for key in _OWN}
    raise typer.Exit(run_suite(suite, agent, own, flags, _SHARED, repeat, allow_code))
