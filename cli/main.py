"""The `rubric` command: lists the subcommands, loads the one that was typed, reports errors."""

import importlib
import io
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from .. import __version__
from ..core.errors import RubricError

# Each is the `app` of the module of that name, imported only when it is typed.
COMMANDS = {
    "run": "Load-test every operation and gate on thresholds.",
    "fuzz": "Spend a time budget reaching operations and finding faults.",
    "capacity": "Find the highest rate that still meets the thresholds.",
    "try": "Send one operation, and show each request and answer.",
    "inspect": "List operations, buckets and document problems.",
    "replay": "Send a report's findings again, to see if they are fixed.",
    "cleanup": "Delete the rows that a killed or cut-off run left.",
    "demo": "Start the sample API, test it, and stop it.",
    "init": "Write a commented rubric.toml for an API.",
    "history": "List past runs.",
    "compare": "Show what changed between two runs.",
    "report": "Turn a saved run into HTML, JUnit or Markdown.",
    "serve": "Serve the dashboard, the verify API and the pack registry.",
    "check": "Check any output against a rubric.",
    "eval": "Score an agent on a suite of scenarios.",
    "import": "Write a suite from a dataset in JSON Lines or CSV.",
    "pack": "Build, sign, share and run packs of rubrics.",
    "login": "Keep a pack registry's token in the system keyring.",
    "org": "Make the organisations that share packs on the server.",
    "keys": "Manage the server's keys.",
    "audit": "Read the server's audit log.",
}
_MODULES = {"try": "try_one", "import": "import_suite"}  # Python keeps these names for itself


class _LazyGroup(TyperGroup):
    """Holds a stand-in for each command, and swaps in the real one when it is chosen."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        if name is None:
            return None, None, rest
        module = _MODULES.get(name, name)
        command = typer.main.get_command(importlib.import_module(f".{module}", __package__).app)
        command.name = name
        # Completion belongs to `rubric` as a whole, but Typer offers it on every app.
        command.params = [p for p in command.params if not str(p.name).endswith("_completion")]
        for param in (*command.params, command.get_help_option(ctx)):
            if param and getattr(param, "is_flag", False):
                param.metavar = " "  # or Typer prints `<bool>`, as if it took a value
        return name, command, rest


app = typer.Typer(
    cls=_LazyGroup,
    rich_markup_mode=None,  # importing rich would double the time that --help takes
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 passed, 1 the gate failed, 2 could not run, 130 interrupted.",
)
for _name, _summary in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)


@app.callback(invoke_without_command=True)
def _root(
    ctx: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Load-test and fuzz an API from its OpenAPI document, with no script.

    Start with `rubric demo`, then `rubric run URL`.
    """
    if version or ctx.invoked_subcommand is None:
        typer.echo(f"rubric {__version__}" if version else ctx.get_help())
        raise typer.Exit


def main(args: list[str] | None = None) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a narrow locale must not end a run
    try:
        code = app(args, prog_name="rubric", standalone_mode=False)
    except RubricError as error:
        _fail(error.message, error.hint, error.exit_code)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        path = context.command_path if context else "rubric"
        _fail(error.format_message(), f"See `{path} --help`.", 2)
    except typer.Abort:
        sys.exit(130)
    sys.exit(code if isinstance(code, int) else 0)


def _fail(message: str, hint: str, code: int) -> NoReturn:
    from ..core.text import plain

    lines = [plain(line) for line in f"{message}\n{hint}".strip().split("\n")]
    typer.echo(typer.style("Error: ", fg="red", bold=True) + "\n".join(lines), err=True)
    sys.exit(code)
