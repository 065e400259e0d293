"""`rubric audit`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

_COLOURS = {"allow": "green", "approval": "yellow", "deny": "red"}

app = typer.Typer(rich_markup_mode=None)


@app.command()
def audit(
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many calls.")] = 20,
    pack: Annotated[str | None, typer.Option(metavar="ID", help="Only this pack's calls.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with any stored outputs.")
    ] = False,
    prune: Annotated[
        int | None,
        typer.Option(min=0, max=36500, metavar="DAYS", help="Delete all calls older than this."),
    ] = None,
    changes: Annotated[
        bool, typer.Option("--changes", help="Show changes to keys, members and packs instead.")
    ] = False,
) -> None:
    """Show the latest calls to the verify API of `rubric serve` in this folder."""
    from ..core.errors import UsageError
    from ..core.text import NOTHING, counted, moment, plain
    from ..reports.terminal.layout import grid, room, show, span
    from ..server.keys import Keys
    from ..server.store import open_store
    from ..server.verify.calls import AuditLog
    from .console import make_console, say

    if changes:
        if pack or prune is not None:
            raise UsageError("--pack and --prune are for calls.", "Leave --changes out.")
        _show_changes(limit, as_json)
        return
    log = AuditLog(open_store())
    if prune is not None:
        if pack:
            raise UsageError("--prune deletes the calls of every pack.", "Leave --pack out.")
        say(f"Deleted {counted(log.prune(prune), 'call')}.")
        return
    calls = log.calls(None, limit, pack_id=pack and plain(pack), every=True)
    if as_json:
        typer.echo(json.dumps([asdict(call) for call in calls], indent=2))
    elif not calls:
        say("No calls yet.")
    else:
        names = {key.id: key.name for key in Keys(open_store()).all()}
        rows = [
            [
                span(str(call.id)),
                span(moment(call.at)),
                span(names.get(call.key_id or "", NOTHING)),
                span(call.pack_id or NOTHING),
                span(
                    call.decision or f"refused {call.status}",
                    _COLOURS.get(call.decision or "", "dim"),
                ),
            ]
            for call in calls
        ]
        console = make_console()
        show(console, grid(["Call", "Time", "Key", "Pack", "Result"], rows, "><<~<", room(console)))


def _show_changes(limit: int, as_json: bool) -> None:
    from ..core.text import moment
    from ..server.changes import changes_in
    from ..server.store import open_store
    from .console import say

    changes = changes_in(open_store(), None, limit, every=True)
    if as_json:
        typer.echo(json.dumps([asdict(change) for change in changes], indent=2))
        return
    for it in changes:
        who = f"{it.actor}@{it.org}" if it.key_id else it.actor
        say(f"{moment(it.at)}  {who}  {it.action}  {it.subject}  {it.detail}".strip())
    if not changes:
        say("No changes yet.")
