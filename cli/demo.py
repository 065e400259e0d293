"""`rubric demo`"""

import shlex
from typing import Any

import typer

from ..core.errors import TargetError
from .flags import PANELS, Flag, flag_name, with_flags

app = typer.Typer()

_DEFAULTS = {"tier": "all", "requests": 1500, "save": False}


@app.command()
@with_flags(
    ("seed", "requests", *PANELS["Reports"]),
    requests=Flag("N", "Measured requests in all.", str(_DEFAULTS["requests"])),
    save=Flag("", "Write the JSON report and the history entry.", "no-save"),
)
def demo(**flags: Any) -> None:
    """Start the sample API on a free loopback port, test it, and stop it.

    The API has planted faults, so its suite fails. The demo exits 0 when it ran to a result.
    """
    from ..core.settings import parse_settings
    from ..runs.configure import build_options
    from ..runs.load import run_load
    from ..sample_api import USERS_FILE
    from .console import say
    from .demo_server import sample_server
    from .workflow import execute

    # No other source of settings is read: they describe the user's API, and hold its credentials.
    given = _DEFAULTS | {key: value for key, value in flags.items() if value is not None}
    given |= {"users": str(USERS_FILE)}
    settings = parse_settings(given, lambda spot: flag_name(str(spot[0])))
    with sample_server() as url:
        users = shlex.quote(str(USERS_FILE))
        say(f"The sample API, a shop with planted faults, is at {url}. Running:")
        say(f"rubric run {url} --tier all --requests {settings.requests} --users {users}\n", "bold")
        options = build_options(settings.model_copy(update={"url": url}), "run")
        run = execute("run", run_load, settings, options)
    if run.interrupted or run.own_faults:
        raise typer.Exit(run.exit_code)
    if all(result.status in ("SKIPPED", "UNREACHED") for result in run.endpoints):
        raise TargetError("The demo reached nothing.", "Check that loopback traffic is allowed.")
    say("\nThe failures above are planted faults. `rubric fuzz` finds the rest of them.")
    if not settings.html:
        say("For their requests, responses and charts: rubric demo --html report.html")
    say("Now try your own API:")
    say("rubric run http://localhost:8000\nrubric fuzz http://localhost:8000", "bold")
