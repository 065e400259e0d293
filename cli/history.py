"""`rubric history`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def history(
    limit: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many runs to list.")
    ] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """List the runs saved in this folder, the newest first."""
    import json
    from dataclasses import asdict

    from ..reports.evals.store import EvalHistory
    from ..reports.evals.terminal import print_eval_history
    from ..reports.history import History
    from ..reports.terminal.history import print_history
    from .console import make_console

    entries, evals = History().entries(limit), EvalHistory().entries(limit)
    if as_json:
        typer.echo(json.dumps([*map(asdict, entries), *map(asdict, evals)], indent=2))
        return
    if entries or not evals:
        print_history(entries, make_console())
    if evals:
        print_eval_history(evals, make_console())
