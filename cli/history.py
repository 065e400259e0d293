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

    from ..reports.history import History
    from ..reports.terminal import print_history
    from .console import make_console

    entries = History().entries(limit)
    if as_json:
        typer.echo(json.dumps([asdict(entry) for entry in entries], indent=2))
    else:
        print_history(entries, make_console())
