"""`rubric replay`"""

from typing import Annotated, Any

import typer

from ..core.errors import TargetError
from .flags import CONNECTION, with_flags

app = typer.Typer()

_STYLES = {"reproduced": "bold red", "fixed": "bold green", "inconclusive": "bold yellow"}
_FLAGS = ("spec", "allow_ref_origin", "allow_destructive", "reset_target", "rules", "allow_code")


@app.command()
@with_flags((*_FLAGS, *CONNECTION))
def replay(
    report: Annotated[str, typer.Argument(metavar="REPORT", help="A JSON report or a run's id.")],
    finding: Annotated[
        str | None, typer.Argument(metavar="FINDING", help="Its id. Left out: every error.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Send here, instead of to the report's URL."),
    ] = None,
    **flags: Any,
) -> None:
    """Rebuild a finding's parent resources and send it again.

    Exits 1 while a fault is still there, and 2 if that cannot be told.
    """
    from rich.text import Text

    from ..core.options import Options
    from ..core.progress import Stop, Watcher
    from ..core.text import plain
    from ..core.urls import public_url
    from ..reports.history import load_run
    from ..runs.replay import Replayed
    from ..runs.replay import replay as send_again
    from .console import make_console, say, warn
    from .workflow import configured, watched

    run = load_run(report)

    async def work(options: Options, watcher: Watcher, stop: Stop) -> tuple[list[Replayed], bool]:
        watcher.note(f"Replaying against {public_url(options.url)}")
        return await send_again(run, finding, options, watcher, stop), stop.requested

    given = {"url": url or run.url or None, "provider": "none", **flags}
    with configured("replay", given) as (_, options):
        results, interrupted = watched(work, options)
    for result in results:
        found = result.finding
        outcome = (f"{result.outcome.upper():<13}", _STYLES[result.outcome])
        line = Text.assemble(outcome, plain(f"{found.id}  {found.kind}  {found.endpoint}"))
        make_console().print(line, soft_wrap=True)
        if result.detail:
            say(f"{'':<13}{plain(result.detail)}", "dim")
        for warning in result.warnings:
            warn(warning)
    outcomes = [result.outcome for result in results]
    counts = [f"{outcomes.count(name)} {name}" for name in _STYLES if name in outcomes]
    say(", ".join(counts) or "Nothing to replay.", "bold")
    if interrupted or "reproduced" in outcomes:
        raise typer.Exit(130 if interrupted else 1)
    if "inconclusive" in outcomes:
        raise TargetError(
            "The replay could not tell whether every fault is fixed.",
            "See the reasons above. A login that the first run had must be given again.",
        )
