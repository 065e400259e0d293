"""`rubric org`."""

from typing import Annotated

import typer

from .flags import help_if_bare

app = typer.Typer(
    help="""Make the organisations of `rubric serve` in this folder.

    Their owners and admins do the rest, on the server's pages or through its API.
    """,
    callback=help_if_bare,
    invoke_without_command=True,
    rich_markup_mode=None,
)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Its packs will be named NAME/….")],
    owner: Annotated[str, typer.Option(metavar="NAME", help="Its first member.")],
) -> None:
    """Make an organisation, and print its owner's key, once."""
    from ..server.store import open_store
    from ..server.workspace.orgs import Orgs

    typer.echo(Orgs(open_store()).create(name, owner))
    typer.echo(
        f"Made {name}. That is {owner}'s key: copy it now, as only its hash is stored.", err=True
    )


@app.command("list")
def list_orgs() -> None:
    """Show each organisation and its members."""
    from ..server.store import open_store
    from ..server.workspace.orgs import Orgs
    from .console import say

    orgs = Orgs(open_store()).all()
    for name, members in orgs.items():
        say(f"{name}: {', '.join(f'{it.name} ({it.role})' for it in members)}")
    if not orgs:
        say("No organisations yet. `rubric org create NAME --owner MEMBER` makes one.")
