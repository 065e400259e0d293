"""Commands that have commands of their own."""

import typer


def help_if_bare(ctx: typer.Context) -> None:
    """Typer's own `no_args_is_help` raises the help as an error."""
    if ctx.invoked_subcommand is None:
        typer.echo(ctx.get_help())
