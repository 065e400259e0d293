"""`rubric try`"""

from typing import Annotated, Any

import typer

from ..core.errors import UsageError
from .flags import CONNECTION, with_flags

app = typer.Typer()

_KEYS = ("spec", "examples", "seed", "allow_ref_origin", "allow_destructive", "rules", "allow_code")


@app.command()
@with_flags((*_KEYS, "har", *CONNECTION))
def try_one(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="The API. Left out, it is `url` in rubric.toml.")
    ],
    operation: Annotated[
        str | None,
        typer.Argument(metavar="OPERATION", help="Such as 'POST /orders', or its operationId."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Send no write: show what would be sent.")
    ] = False,
    **flags: Any,
) -> None:
    """Send one operation with its parents, show each request and answer, and clean up.

    Exits 1 if it does not succeed.
    """
    from functools import partial

    from ..reports.terminal.one_try import print_try
    from ..runs.attempt import try_operation
    from .console import make_console
    from .outputs import Outputs
    from .workflow import configured, watched

    if operation is None and "://" in url:
        raise UsageError(
            "No operation was given.", f"Add one, as in: rubric try {url} 'GET /users'"
        )
    given = {"url": url if operation else None, "provider": "none", **flags}
    with configured("try", given) as (settings, options):
        Outputs(settings.model_copy(update={"save": False}))  # refuses a place that it cannot write
        tried = watched(partial(try_operation, operation or url, dry_run=dry_run), options)
    print_try(tried, make_console())
    raise typer.Exit(0 if tried.is_fine else 1)
