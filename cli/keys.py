"""`rubric keys`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from .flags import help_if_bare

if TYPE_CHECKING:
    from ..server.keys import Keys

app = typer.Typer(
    help="Manage the keys of `rubric serve` in this folder.",
    callback=help_if_bare,
    invoke_without_command=True,
    rich_markup_mode=None,
)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will use the key.")],
    pack: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="A pack that it may use; * stands for anything. Repeatable."
        ),
    ] = None,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Let it open the dashboard's pages.")
    ] = False,
    org: Annotated[str | None, typer.Option(metavar="NAME", help="For a member of this.")] = None,
    member: Annotated[str | None, typer.Option(metavar="NAME", help="That member.")] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(
            "--scope",
            metavar="SCOPE",
            help="Of a member's key: registry:pull, registry:push, vetting:run, verify:run or"
            " org:manage. Repeatable.",
        ),
    ] = None,
    rate: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Requests a minute, at most.")
    ] = None,
) -> None:
    """Make a key and print it, once."""
    from ..core.errors import UsageError
    from ..server.access import SCOPES
    from ..server.keys import Wanted

    if odd := [it for it in scope or () if it not in SCOPES]:
        raise UsageError(f"There is no scope {odd[0]!r}.", f"Use {', '.join(SCOPES)}.")
    scopes = [it for it in SCOPES if it in (scope or ())]
    key, secret = _keys().create(Wanted(name, pack or [], dashboard, org, member, scopes, rate))
    typer.echo(secret)
    typer.echo(f"Made key {key.id}. Copy it now: only its hash is stored.", err=True)


@app.command("list")
def list_keys(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show each key's scope and state."""
    from ..core.text import NOTHING, moment
    from ..reports.terminal.layout import grid, room, show, span
    from ..server.keys import scope_text
    from .console import make_console, say

    keys = _keys().all()
    if as_json:
        typer.echo(json.dumps([asdict(key) for key in keys], indent=2))
    elif not keys:
        say("No keys yet. `rubric keys create NAME --pack ID` makes one.")
    else:
        rows = [
            [
                span(key.id),
                span(f"{key.name} ({key.member}@{key.org})" if key.org else key.name),
                span(scope_text(key)),
                span(moment(key.last_call_at) if key.last_call_at else NOTHING),
                span("revoked", "red") if key.revoked_at else span("active", "green"),
            ]
            for key in keys
        ]
        console = make_console()
        header = ["Id", "Name", "Scope", "Last call", "State"]
        show(console, grid(header, rows, "<<~<<", room(console)))


@app.command()
def revoke(key: Annotated[str, typer.Argument(help="The key's id or name.")]) -> None:
    """Stop a key from working, also on a server that is running."""
    from .console import say

    revoked = _keys().revoke(key)
    say(f"Key {revoked.id} ({revoked.name}) is revoked.")


def _keys() -> "Keys":
    from ..server.keys import Keys
    from ..server.store import open_store

    return Keys(open_store())
