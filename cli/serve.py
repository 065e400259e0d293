"""`rubric serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..core.options import LlmOptions
    from ..server.service import Service
    from ..server.verify.local import LocalPacks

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
        bool, typer.Option("--store-outputs", help="Keep the outputs of the server's own keys.")
    ] = False,
    require_key: Annotated[
        bool,
        typer.Option(
            "--require-key", help="Ask for a key on every page, also on loopback: for a proxy."
        ),
    ] = False,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")] = None,
    rate: Annotated[
        int | None,
        typer.Option(
            min=1, max=10**9, metavar="N", help="Requests a minute for each key, at most."
        ),
    ] = None,
    storage: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For pushed packs. Default: .rubric/registry."),
    ] = None,
) -> None:
    """Serve POST /v1/verify, a registry of packs, and a dashboard of this folder's runs.

    Beyond loopback, the dashboard needs a key from `rubric keys create NAME --dashboard`.
    """
    from ..core.errors import UsageError
    from ..core.loopback import is_loopback
    from ..reports.history import History
    from ..server.app import Tls, address, create_app, listen, serve_forever
    from ..server.service import Service
    from ..server.store import open_store
    from ..server.verify.local import load_local_packs
    from ..server.workspace.blobs import DEFAULT_FOLDER

    if tls_key and not tls_cert:
        raise UsageError("--tls-key needs its certificate.", "Add --tls-cert FILE.")
    tls = Tls(tls_cert, tls_key) if tls_cert else None
    history, local = History(), load_local_packs(pack or [])
    history.entries(1)  # a damaged history stops the command now, not the first page
    service = Service(
        open_store(),
        local.gates,
        llm=_llm(is_needed=bool(local.judged)),
        store_outputs=store_outputs,
        pages_need_key=require_key or not is_loopback(host),
        rate=rate,
        storage=storage or DEFAULT_FOLDER,
    )
    _warn_of(service, local)
    service.blobs.sweep()
    application = create_app(history, hosts=[host, *(allow_host or [])], verify=service)
    listener = listen(host, port)
    typer.echo(f"Rubric is at {address(listener, tls)} (Ctrl-C stops it)")
    serve_forever(application, listener, tls)


def _llm(is_needed: bool) -> "LlmOptions | None":
    """A pack that is pushed later may need one too, but a bad setting must not stop the rest."""
    from ..core.errors import UsageError
    from .console import warn
    from .settings import llm_options

    try:
        return llm_options(sends="each output that a pack has judged, redacted")
    except UsageError as error:
        if is_needed:
            raise
        warn(f"No pack can have a judge. {error.message}")
        return None


def _warn_of(service: "Service", local: "LocalPacks") -> None:
    from .console import warn

    for warning in local.warnings:
        warn(warning)
    if local.judged and service.judge() is None:
        warn(
            f"No LLM is configured to judge for {', '.join(local.judged)}, and what is not"
            " judged does not pass. Set LLM_PROVIDER and its key."
        )
    readers = [key for key in service.keys.all() if key.dashboard and not key.revoked_at]
    if service.pages_need_key and not readers:
        warn("The dashboard needs a key here. Make one: rubric keys create NAME --dashboard")
