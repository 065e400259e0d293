"""`rubric cleanup`"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import TargetError
from .flags import CONNECTION, Flag, with_flags

if TYPE_CHECKING:
    from ..runs.cleanup import Cleaned

app = typer.Typer()

_FLAGS = ("spec", "allow_ref_origin", "allow_destructive")
_TRUST = Flag("", "Delete every key in the journal, even if its row lacks the run's mark.")
_SPEC = Flag("FILE|URL", "The OpenAPI document, for the login.", "the run's own")


@app.command()
@with_flags((*_FLAGS, *CONNECTION), allow_destructive=_TRUST, spec=_SPEC)
def cleanup(
    url: Annotated[
        str | None,
        typer.Argument(
            metavar="URL", help="The API. Left out, it is `url` in rubric.toml, or the journals'."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be deleted, and change nothing.")
    ] = False,
    **flags: Any,
) -> None:
    """Delete the rows that a killed or cut-off run left, from the folder that it ran in.

    Exits 1 if some could not be deleted. Their journal stays, for another try.
    """
    from ..core.options import Options
    from ..core.progress import Stop, Watcher
    from ..runs.cleanup import Result, choose_url, clean, open_journals
    from ..runs.ledger.journal import FOLDER
    from ..target.discover.address import parse_address
    from .console import say
    from .workflow import configured, watched

    with open_journals(FOLDER, dry_run=dry_run) as found:
        for path in found.running:
            say(f"Skipped {path}: its run is still going.")
        if not found.ended:
            say(f"Nothing to clean up: no run that has ended left a journal in {FOLDER}.")
            return

        async def work(options: Options, watcher: Watcher, stop: Stop) -> tuple[Result, bool]:
            watcher.note(f"{'Looking' if dry_run else 'Cleaning up'} at {origin}")
            return await clean(found, options, watcher, stop, dry_run=dry_run), stop.requested

        given = {**flags, "url": choose_url(found, _given_urls(url)), "provider": "none"}
        with configured("cleanup", given) as (_, options):
            origin = parse_address(options.url).origin
            result, interrupted = watched(work, options)

    for cleaned in result.journals:
        _show(cleaned, dry_run=dry_run)
    for other in found.origins:
        if other != origin:
            say(f"Rows may be left at {other} too: `rubric cleanup {other}` deletes them.")
    if interrupted:
        raise typer.Exit(130)
    if result.abort_reason:
        raise TargetError(result.abort_reason, "Run `rubric cleanup` again when it is back.")
    if not all(cleaned.done for cleaned in result.journals):
        say(
            "Not all is cleaned up. Run `rubric cleanup` again once the cause is gone, with the "
            "login that the run had. To give those rows up, delete their journal.",
            "bold red",
        )
        raise typer.Exit(1)


def _given_urls(typed: str | None) -> list[str]:
    """The typed URL, or else those that the settings give to the commands that write."""
    from .settings import load_settings
    from .settings.sources import SECTIONS

    loaded = (load_settings({"url": typed}, command, only=("url",)) for command in SECTIONS)
    return [each.settings.url for each in loaded if each.settings.url]


def _show(cleaned: "Cleaned", *, dry_run: bool) -> None:
    from ..core.text import counted, plain
    from .console import say

    say(plain(f"{cleaned.path}, from a run that began at {cleaned.started_at}"), "bold")
    verb = "Would delete" if dry_run else "Deleted"
    lines = [f"{verb} {counted(n, 'row')} from {create}" for create, n in cleaned.deleted.items()]
    if dry_run:
        lines += [f"  {request}" for request in cleaned.requests]
    lines += [f"{'Would leave' if dry_run else 'Left'} {left}" for left in cleaned.left]
    if not lines:
        lines = ["None of its rows is left" if cleaned.done else "Its clean-up was cut short"]
    for line in lines:
        say(f"  {plain(line)}")
