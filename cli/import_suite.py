"""`rubric import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(rich_markup_mode=None)


@app.command()
def import_suite(
    file: Annotated[Path, typer.Argument(help="JSON Lines, a JSON list or CSV.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The suite. Default: NAME.yaml."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="COLUMN", help="The input. Several make an object."),
    ] = None,
    expected: Annotated[str | None, typer.Option(metavar="COLUMN", help="The answer.")] = None,
    key: Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The ID.")] = None,
    match: Annotated[
        Literal["contains", "exact"], typer.Option(help="How an output must match the answer.")
    ] = "contains",
    agent: Annotated[str | None, typer.Option(metavar="URL", help="The suite's agent.")] = None,
) -> None:
    """Write a suite for `rubric eval` from a dataset.

    Columns with the usual names, such as question, prompt, answer and expected, are found.
    """
    from ..core.errors import UsageError
    from ..core.text import counted, some
    from ..evals.importing import Columns, import_dataset
    from ..storage.files import write_atomic
    from .console import say

    if agent and not agent.startswith(("http://", "https://")):
        raise UsageError("--agent takes a URL here.", "Give a Python agent to `rubric eval`.")
    made = import_dataset(file, Columns(inputs or (), expected, key), match, agent)
    output = output or Path(f"{file.stem}.yaml")
    if output.suffix.lower() == ".json":
        raise UsageError("The suite is written as YAML.", "Give a name that ends in .yaml.")
    if output.is_file():
        raise UsageError(f"{output} exists already.", "Choose another with --output.")
    write_atomic(output, made.text)
    say(f"Wrote {counted(made.count, 'scenario')} to {output}")
    say(f"  Input: {', '.join(made.columns.inputs)}")
    say(f"  Ground truth: {made.columns.expected or 'none (see --expected), so an LLM must judge'}")
    if made.left_out:
        say(f"  Left out: {some(made.left_out, 12)}")
    say(f"Next: rubric eval {output}{'' if agent else ' --agent URL'}")
