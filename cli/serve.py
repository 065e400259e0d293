"""`rubric serve`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[
        str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 picks a free one.")
    ] = 8700,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Also answer to this name in the Host header. Repeatable."
        ),
    ] = None,
) -> None:
    """Serve a read-only dashboard of the runs saved in this folder."""
    from ..reports.history import History
    from ..server.app import create_app
    from ..server.listener import address, listen, serve_forever

    history = History()
    history.entries(1)  # a damaged history stops the command now, not the first page
    application = create_app(history, hosts=[host, *(allow_host or [])])
    listener = listen(host, port)
    typer.echo(f"Rubric is at {address(listener)} (Ctrl-C stops it)")
    serve_forever(application, listener)
