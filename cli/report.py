"""`rubric report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()

_STDOUT = Path("-")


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
) -> None:
    """Show a saved run again, or write it in another format. Exit 0, whatever its result was."""
    from ..core.errors import UsageError
    from ..core.text import plain
    from ..reports.evals.store import find_eval
    from ..reports.history import load_run
    from ..reports.html import render_html
    from ..reports.json_report import render_json
    from ..reports.junit import render_junit
    from ..reports.markdown import render_markdown
    from ..reports.terminal import print_finding, print_run
    from ..storage.files import check_destinations, write_atomic
    from .console import make_console

    if curl and finding is None:
        raise UsageError("--curl needs a finding.", "Add --finding ID; --all lists the ids.")
    paths = (html, junit, markdown, output)
    renderers = (render_html, render_junit, render_markdown, render_json)
    wanted = [(path, render) for path, render in zip(paths, renderers, strict=True) if path]
    check_destinations([path for path, _ in wanted if path != _STDOUT], sources=[source])
    if scored := find_eval(source):
        from .eval_report import report_eval

        report_eval(
            scored,
            everything=everything,
            junit=junit,
            output=output,
            html=html,
            markdown=markdown,
            finding=finding,
        )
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
    elif everything or not wanted:
        print_run(run, make_console(), source=source, everything=everything)
    for path, render in wanted:
        if path == _STDOUT:
            typer.echo(render(run).encode(), nl=False)
        else:
            write_atomic(path, render(run))
            typer.echo(f"Wrote {plain(str(path))}", err=True)
