"""`rubric init`"""

import re
from typing import Annotated, Any

import typer

from ..core.errors import UsageError
from .flags import CONNECTION, with_flags

app = typer.Typer()

_KEYS = ("spec", "allow_ref_origin", *CONNECTION)


@app.command()
@with_flags(_KEYS)
def init(
    source: Annotated[str, typer.Argument(metavar="URL|FILE", help="The API, or its document.")],
    force: Annotated[
        bool, typer.Option("--force", metavar=" ", help="Replace an existing rubric.toml.")
    ] = False,
    **flags: Any,
) -> None:
    """Write a commented rubric.toml for an API.

    Fetches the document and sends nothing else. No credential is written to the file.
    """
    from pathlib import Path

    import anyio

    from ..core.text import counted
    from ..fuzzer.spec.document import load_file
    from ..runs.configure import build_options
    from ..storage.files import check_writable, write_atomic
    from ..target.discover.address import names_file, parse_address
    from ..target.waiting import find_when_up
    from .console import say
    from .recipients import announce
    from .settings import load_settings
    from .settings.sources import PROJECT_FILE
    from .settings.starter import starter_file

    if PROJECT_FILE.exists() and not force:
        raise UsageError(f"{PROJECT_FILE} already exists.", "Give --force to replace it.")
    check_writable(PROJECT_FILE)
    if names_file(source):
        text = starter_file(api := load_file(Path(source).expanduser()), None, source)
    else:
        only = (*_KEYS, "url")
        loaded = load_settings({"url": source, **flags}, only=only, project=False)
        options = build_options(loaded.settings, "fuzz")
        announce(options, loaded.places)
        api = anyio.run(find_when_up, options).api
        url = parse_address(options.url).url.rstrip("/")
        text = starter_file(api, url, flags["spec"])
    write_atomic(PROJECT_FILE, text)
    say(f"Wrote {PROJECT_FILE} for {counted(len(api.operations), 'operation')}.")
    if variables := re.findall(r"=\$\{(RUBRIC_(?:URL|SPEC)_\w+)\}", text):
        say(f"A URL's query may hold a key, so the file has none. Set {', '.join(variables)}.")
    say("Set `url` in it, then: rubric run" if names_file(source) else "Next: rubric run", "dim")
