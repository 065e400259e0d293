"""`rubric demo`"""

import contextlib
import re
import shlex
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import TargetError
from .flags import PANELS, Flag, flag_name, with_flags

if TYPE_CHECKING:
    from ..core.run import Run

app = typer.Typer()

_DEFAULTS = {"tier": "all", "requests": 1500}


@app.command()
@with_flags(
    ("seed", "requests", *PANELS["Reports"]),
    requests=Flag("N", "Measured requests in all.", str(_DEFAULTS["requests"])),
    save=Flag("", "Write the JSON report and the history entry.", "only with --keep"),
)
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the API up until Ctrl-C, to try commands on it.")
    ] = False,
    **flags: Any,
) -> None:
    """Start the sample API on a free loopback port, test it, and stop it.

    The API has planted faults, so its suite fails. The demo exits 0 when it ran to a result.
    """
    from ..core.options import Options
    from ..core.progress import Stop, Watcher
    from ..core.settings import parse_settings
    from ..runs.configure import build_options
    from ..runs.load import run_load
    from ..sample_api import USERS_FILE
    from .console import say
    from .demo_server import sample_server, tokens_at
    from .workflow import execute

    async def work(options: Options, watcher: Watcher, stop: Stop) -> "Run":
        run = await run_load(options, watcher, stop)
        return _with_tokens(run, tokens_at(options.url)) if keep else _without_commands(run)

    # No other source of settings is read: they describe the user's API, and hold its credentials.
    given = _DEFAULTS | {"save": keep, "users": str(USERS_FILE)}
    given |= {key: value for key, value in flags.items() if value is not None}
    settings = parse_settings(given, lambda spot: flag_name(str(spot[0])))
    with sample_server() as url:
        say(f"The sample API, a shop with planted faults, is at {url}.")
        say(f"It gets {settings.requests:,} happy, edge and malformed requests, as three users.\n")
        options = build_options(settings.model_copy(update={"url": url}), "run")
        run = execute("run", work, settings, options)
        if run.interrupted or run.own_faults:
            raise typer.Exit(run.exit_code)
        if all(result.status in ("SKIPPED", "UNREACHED") for result in run.endpoints):
            raise TargetError(
                "The demo reached nothing.", "Check that loopback traffic is allowed."
            )
        say("\nThe failures above are planted faults.")
        if keep:
            _stay_up(url, f"--users {shlex.quote(str(USERS_FILE))}", is_saved=settings.save)
            return
    say("To keep the API up, with a command that shows each fault, and a page of charts:")
    say("rubric demo --keep --html report.html", "bold")
    say("To test your own API, give its URL to this:")
    say("rubric run --help", "bold")


def _with_tokens(run: "Run", tokens: Mapping[str, str]) -> "Run":
    """They open only this throwaway shop, so its commands can hold them."""

    def filled(command: str) -> str:
        return re.sub(r"\$(RUBRIC_\w+)", lambda found: tokens.get(found[1], found[0]), command)

    findings = [it.model_copy(update={"curl": filled(it.curl)}) for it in run.findings]
    return run.model_copy(update={"findings": findings})


def _without_commands(run: "Run") -> "Run":
    """They would go to a server that has stopped."""
    findings = [it.model_copy(update={"curl": "", "replay": None}) for it in run.findings]
    return run.model_copy(update={"findings": findings})


def _stay_up(url: str, users: str, *, is_saved: bool) -> None:
    from .console import say

    say("In another terminal, in this folder, try the commands above, and these:")
    if is_saved:
        say(f"rubric replay latest {users}", "bold")
    say(f"rubric try {url} 'POST /users/{{user_id}}/orders'", "bold")
    say(f"rubric fuzz {url} {users}", "bold")
    with contextlib.suppress(KeyboardInterrupt):
        say("The API stays up until Ctrl-C.")
        threading.Event().wait()
