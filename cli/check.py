"""`rubric check`: any output against a rubric."""

from typing import Annotated

import typer

from .flags import AllowCode, ContextFile

app = typer.Typer()


@app.command()
def check(
    rubric: Annotated[str, typer.Argument(metavar="RUBRIC", help="A rubric file or a pack.")],
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="What to check; - is standard input.")
    ],
    context: ContextFile = None,
    allow_code: AllowCode = False,
    provider: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who judges: groq, openai, anthropic or none."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each verdict as one line of JSON.")
    ] = False,
) -> None:
    """Check any output against a rubric.

    Exits 0 when every file passes, and 1 when one does not.
    """
    import json

    from ..reports.terminal.rule_verdict import print_verdict
    from ..runs.check import Checker, read_context, read_output
    from .console import make_console
    from .settings import llm_options

    checker = Checker(
        rubric, allow_code, lambda: llm_options(provider, sends="each output, redacted")
    )
    data = None if context is None else read_context(context)
    outputs = [(name, read_output(name)) for name in files]
    console = make_console()
    passed = True
    for name, output in outputs:
        for verdict in checker.check(output, data):
            passed &= verdict.passed
            if as_json:
                typer.echo(json.dumps({"file": name, **verdict.to_dict()}))
            else:
                print_verdict(verdict, "standard input" if name == "-" else name, console)
    checker.raise_if_undecided()
    raise typer.Exit(0 if passed else 1)
