"""`rubric pack test` and `run`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .shared import PackName

if TYPE_CHECKING:
    from ...packs.format.model import Pack
    from ...rules.graders import Autograder

AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Let shell criteria and Python rules run.")
]
Provider = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who judges: groq, openai or anthropic.")
]


def test(name: PackName = ".", allow_code: AllowCode = False, provider: Provider = None) -> None:
    """Run a pack's test cases. Exits 1 if one fails."""
    from ...core.text import counted
    from ...packs.find import find_pack
    from ...packs.format.cases import run_cases
    from ...packs.format.model import TESTS, PackError
    from ...reports.terminal.layout import hanging, span
    from ..console import make_console, say

    pack = find_pack(name)
    console = make_console()
    passed = total = 0
    for result in run_cases(pack, allow_code, _judge(pack, provider)):
        total += 1
        passed += result.problem is None
        mark = span("FAIL  ", "bold red") if result.problem else span("pass  ", "green")
        lines = hanging(console, mark, result.name)
        if result.problem:
            evidence = [f"{it.id}: {it.evidence}" for it in result.verdict.failures]
            for text in [f"{result.place}: {result.problem}", *evidence]:
                lines += hanging(console, " " * len(mark), text)
        console.print(*lines, sep="\n", soft_wrap=True)
    if not total:
        raise PackError(f"{pack.label} has no test case.", f"Put a file of `cases` in {TESTS}.")
    say(
        f"\n{pack.label}: {passed} of {counted(total, 'case')} passed",
        "green" if passed == total else "red",
    )
    raise typer.Exit(0 if passed == total else 1)


def run(
    name: PackName,
    file: Annotated[str, typer.Argument(help="The output to check; - is standard input.")],
    context: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON or YAML that rules see as `context`.")
    ] = None,
    allow_code: AllowCode = False,
    provider: Provider = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
) -> None:
    """Decide on one output, as POST /v1/verify would.

    Exits 0 for allow, and 1 for approval or deny. To check an API's responses with a pack, use
    `rubric run URL --rules PACK`.
    """
    from ...core.errors import RubricError
    from ...packs.find import find_pack
    from ...packs.format.contents import gate_of
    from ...reports.terminal.rule_verdict import print_verdict
    from ...rules.judging import unanswered
    from ...rules.packs.refund import REFUND_GATE
    from ...runs.check import read_context, read_output
    from ..console import make_console

    gate, judge = REFUND_GATE, None
    if name != REFUND_GATE.name:
        pack = find_pack(name)
        gate, judge = gate_of(pack, allow_code), _judge(pack, provider)
    verdict = gate.check(read_output(file), context=context and read_context(context), judge=judge)
    if as_json:
        typer.echo(json.dumps(verdict.to_dict(), indent=2))
    else:
        print_verdict(verdict, "standard input" if file == "-" else file, make_console())
    if not verdict.passed and all(map(unanswered, verdict.failures)):
        silent = verdict.failures[0]
        raise RubricError(f"Criterion {silent.id!r} could not be checked, as {silent.evidence}")
    raise typer.Exit(0 if verdict.passed else 1)


def _judge(pack: "Pack", provider: str | None) -> "Autograder | None":
    """A pack with no judge works whatever the LLM settings are, so it does not read them."""
    from ...packs.format.contents import ids_of, rubric_data

    judged = ids_of(rubric_data(pack), "llm_judge")
    if not judged:
        return None
    from ...core.errors import UsageError
    from ...core.redaction import Redactor
    from ...llm import open_llm
    from ...runs.assist.grader import JUDGE_BUDGET, judge_for
    from ..settings import llm_options

    llm = open_llm(llm_options(provider, sends="each output, redacted"), Redactor(), JUDGE_BUDGET)
    if llm is None:
        raise UsageError(
            f"{pack.label} needs an LLM to judge {', '.join(judged)}.",
            "Set LLM_PROVIDER and its key, or pass --provider.",
        )
    return judge_for(llm)
