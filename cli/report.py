"""`rubric report`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from ..core.text import plain

if TYPE_CHECKING:
    from ..core.run import Run

app = typer.Typer()

_STDOUT = Path("-")
Saved = TypeVar("Saved")


def _file(what: str) -> Any:
    return typer.Option(metavar="FILE", help=f"Write {what}; `-` prints it.")


@app.command()
def report(
    source: Annotated[
        str,
        typer.Argument(metavar="RUN", help="A history id, `latest`, `previous`, or a JSON report."),
    ] = "latest",
    everything: Annotated[
        bool, typer.Option("--all", help="Show every endpoint, finding and warning.")
    ] = False,
    finding: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Show one finding, with its request and response."),
    ] = None,
    curl: Annotated[
        bool, typer.Option("--curl", help="With --finding: print only its curl command.")
    ] = False,
    html: Annotated[Path | None, _file("the HTML report")] = None,
    junit: Annotated[Path | None, _file("JUnit XML")] = None,
    markdown: Annotated[Path | None, _file("a Markdown summary")] = None,
    output: Annotated[Path | None, _file("the JSON report")] = None,
    pytest: Annotated[Path | None, _file("a test for each error and warning")] = None,
) -> None:
    """Show a saved run again, or write it in another format. Exit 0, whatever its result was."""
    from ..core.errors import UsageError
    from ..reports.evals.store import find_eval, render_eval
    from ..reports.history import load_run
    from ..reports.html.pages import render_html
    from ..reports.json_report import render_json
    from ..reports.junit import render_junit
    from ..reports.markdown import render_markdown
    from ..reports.terminal.run import print_finding, print_run
    from ..storage.files import check_destinations
    from .console import make_console

    if curl and finding is None:
        raise UsageError("--curl needs a finding.", "Add --finding ID; --all lists the ids.")
    paths = [path for path in (html, junit, markdown, output, pytest) if path]
    check_destinations([path for path in paths if path != _STDOUT], sources=[source])
    if scored := find_eval(source, recent=not (finding or pytest)):
        from ..reports.evals.html import render_eval_html
        from ..reports.evals.junit import render_eval_junit
        from ..reports.evals.markdown import render_eval_markdown
        from ..reports.evals.terminal import print_eval

        others = {"finding": finding, "pytest": pytest}
        for name, given in others.items():
            if given:
                raise UsageError(
                    f"--{name} is not available for evals.",
                    "An eval has no findings. --all shows every verdict.",
                )
        if everything or not paths:
            print_eval(scored, make_console(), everything=everything)
        _write(html, render_eval_html, scored)
        _write(markdown, render_eval_markdown, scored)
        _write(junit, render_eval_junit, scored)
        _write(output, render_eval, scored)
        return
    run = load_run(source)

    if finding is not None:
        found = {one.id: one for one in run.findings}.get(finding)
        if not found:
            raise UsageError(
                f"{source} has no finding {finding}.", "--all lists those that it has."
            )
        if curl:
            typer.echo(plain(found.curl, lines=True))
        else:
            print_finding(run, found, make_console())
    elif everything or not paths:
        print_run(run, make_console(), source=source, everything=everything)
    _write(html, render_html, run)
    _write(junit, render_junit, run)
    _write(markdown, render_markdown, run)
    _write(output, render_json, run)
    _write(pytest, _tests_of, run.model_copy(update={"findings": [found]}) if finding else run)


def _tests_of(run: "Run") -> str:
    from ..runs.pytest_file.writer import write_tests
    from .console import notify

    written = write_tests(run)
    if not written.tests:
        notify("The run has no error and no warning, so the file has no test.")
    for why in written.skipped:
        notify(f"A test will be skipped, for finding {why}.")
    return written.text


def _write(path: Path | None, render: Callable[[Saved], str], run: Saved) -> None:
    from ..storage.files import write_atomic

    if path == _STDOUT:
        typer.echo(render(run).encode(), nl=False)
    elif path:
        write_atomic(path, render(run))
        typer.echo(f"Wrote {plain(str(path))}", err=True)
