"""`rubric inspect`"""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.urls import public_url
from .flags import CONNECTION, Flag, with_flags

if TYPE_CHECKING:
    from ..core.options import Options

app = typer.Typer()

_CHOICE = ("include", "exclude", "tag", "exclude_tag")
_KEYS = ("spec", *_CHOICE, "tier", "seed", "allow_ref_origin", *CONNECTION)
_TIER = Flag("TIER", "For --samples: happy_path, edge_cases, malformed or all.", "all")
_SEED = Flag("N", "For --samples: the same seed gives the cases of a run.", "0")


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Output")


@app.command()
@with_flags(_KEYS, tier=_TIER, seed=_SEED)
def inspect(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="URL|FILE", help="The API or its document. Left out, it is in rubric.toml."
        ),
    ] = None,
    as_json: Annotated[bool, _switch("--json", "Print JSON, with every detail.")] = False,
    samples: Annotated[bool, _switch("--samples", "Show the requests that would be sent.")] = False,
    thorough: Annotated[
        bool, _switch("--thorough", "Run all of openapi-core's checks, however long they take.")
    ] = False,
    **flags: Any,
) -> None:
    """List operations, buckets and document problems.

    Fetches the document, logging in only if that needs it, and sends nothing else.
    """
    import anyio

    from ..fuzzer.spec.opinion import linter

    with linter(thorough=thorough) as second_reader:
        from ..runs.inspection import add_lint, describe_api
        from ..target.waiting import find_when_up

        options = _options(source, flags)
        found = anyio.run(find_when_up, options)
        report = describe_api(found, options, samples=samples)
        reviews = [second_reader.review(found.document)]
    for document in found.documents[1:]:
        with linter(thorough=thorough) as second_reader:
            reviews.append(second_reader.review(document))
    for document, review in zip(found.documents, reviews, strict=True):
        if len(reviews) > 1:
            name = public_url(document.root.address)
            review = replace(review, warnings=tuple(f"{name}, {text}" for text in review.warnings))
        add_lint(report, review)
    if as_json:
        typer.echo(json.dumps(report, indent=2))
    else:
        from ..reports.terminal.inspection import print_inspection
        from .console import make_console

        print_inspection(report, make_console())


def _options(source: str | None, flags: dict[str, Any]) -> "Options":
    from ..core.errors import UsageError
    from ..runs.configure import build_options
    from ..target.discover.address import names_file
    from .recipients import announce
    from .settings import load_settings

    is_file = source is not None and names_file(source)
    if is_file and flags["spec"]:
        raise UsageError(f"{source} and --spec both name a document.", "Give only one of them.")
    typed = {"spec": source} if is_file else {"url": source}
    only = (*_KEYS, "url")
    loaded = load_settings(flags | typed | {"tier": flags["tier"] or "all"}, only=only)
    settings = loaded.settings
    if is_file or (settings.spec and not settings.url):
        settings = settings.model_copy(update={"url": ""})
    elif not settings.url:
        raise UsageError("Nothing to inspect.", "Give the API's URL, or its OpenAPI file.")
    options = build_options(settings, "replay")
    announce(options, loaded.places)
    return options
