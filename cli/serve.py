"""`rubric serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..server.verify.service import Service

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
    pack: Annotated[
        list[str] | None,
        typer.Option(
            "--pack",
            metavar="PACK",
            help="Serve it besides the built-in and pulled packs. Repeatable.",
        ),
    ] = None,
    store_outputs: Annotated[
        bool, typer.Option("--store-outputs", help="Keep each verified output in the audit log.")
    ] = False,
    require_key: Annotated[
        bool,
        typer.Option(
            "--require-key", help="Ask for a key on every page, also on loopback: for a proxy."
        ),
    ] = False,
) -> None:
    """Serve POST /v1/verify, and a read-only dashboard of the runs saved in this folder.

    Beyond loopback, every page needs a key from `rubric keys create NAME --dashboard`.
    """
    from ..core.loopback import is_loopback
    from ..reports.history import History
    from ..server.app import address, create_app, listen, serve_forever

    history = History()
    history.entries(1)  # a damaged history stops the command now, not the first page
    service = _verify_service(pack or [], store_outputs, require_key or not is_loopback(host))
    application = create_app(history, hosts=[host, *(allow_host or [])], verify=service)
    listener = listen(host, port)
    typer.echo(f"Rubric is at {address(listener)} (Ctrl-C stops it)")
    serve_forever(application, listener)


def _verify_service(packs: list[str], store_outputs: bool, pages_need_key: bool) -> "Service":
    from ..server.verify.service import Service, load_catalog
    from ..server.verify.store import open_store
    from .console import warn
    from .settings import llm_options

    catalog = load_catalog(packs)
    for warning in catalog.warnings:
        warn(warning)
    llm = llm_options(sends="each output to verify, redacted") if catalog.judged else None
    service = Service(
        open_store(),
        catalog.gates,
        llm=llm,
        store_outputs=store_outputs,
        pages_need_key=pages_need_key,
    )
    if catalog.judged and service.judge() is None:
        warn(
            f"No LLM is configured to judge for {', '.join(catalog.judged)}, and what is not"
            " judged does not pass. Set LLM_PROVIDER and its key."
        )
    readers = [key for key in service.keys.all() if key.dashboard and not key.revoked_at]
    if pages_need_key and not readers:
        warn("Every page needs a key here. Make one: rubric keys create NAME --dashboard")
    return service
