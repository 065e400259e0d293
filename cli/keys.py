"""`rubric keys`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from .flags import help_if_bare

if TYPE_CHECKING:
    from ..server.verify.store import Key, Keys

app = typer.Typer(
    help="Manage the keys of the verify API and the dashboard, for `rubric serve` in this folder.",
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
) -> None:
    """Make a key and print it, once."""
    key, secret = _keys().create(name, pack or [], dashboard)
    typer.echo(secret)
    typer.echo(f"Made key {key.id}. Copy it now: only its hash is stored.", err=True)


@app.command("list")
def list_keys(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show each key's scope and state."""
    from ..core.text import NOTHING, moment
    from ..reports.terminal.layout import grid, room, show, span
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
                span(key.name),
                span(_scope(key)),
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


def _scope(key: "Key") -> str:
    return ", ".join([*key.packs, *(["dashboard"] if key.dashboard else [])])


def _keys() -> "Keys":
    from ..server.verify.store import Keys, open_store

    return Keys(open_store())
