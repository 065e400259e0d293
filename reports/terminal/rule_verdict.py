"""One output's verdict against a rubric, rule by rule."""

from rich.console import Console
from rich.text import Text

from ...core.text import percent
from ...rules import Outcome, RuleVerdict, Verdict
from .layout import badge, hanging, line, show, span

_MARKS = {
    Outcome.PASSED: ("pass", "green"),
    Outcome.FAILED: ("FAIL", "bold red"),
    Outcome.ESCALATED: ("ASK", "bold yellow"),
    Outcome.ERROR: ("ERROR", "bold red"),
    Outcome.SKIPPED: ("n/a", "dim"),
}
_RESULTS = {
    "allow": ("PASSED", "green"),
    "approval": ("ESCALATED", "yellow"),
    "deny": ("FAILED", "red"),
}
_INDENT = 9


def print_verdict(verdict: Verdict, subject: str, console: Console) -> None:
    heading = line(badge(*_RESULTS[verdict.decision]), " ", span(subject, "bold"))
    lines = [line(heading, f" against {verdict.rubric}: {_summary(verdict)}")]
    for result in verdict.results:
        lines += _rule_lines(result, console)
    show(console, lines)


def _summary(verdict: Verdict) -> str:
    if all(result.outcome is Outcome.SKIPPED for result in verdict.results):
        return "no criterion applies, so nothing was checked"
    score = f"score {percent(100 * verdict.score)}, threshold {percent(100 * verdict.threshold)}"
    hard = any(it.required and it.outcome is not Outcome.ESCALATED for it in verdict.failures)
    return f"{score}, and a required rule is not met" if hard else score


def _rule_lines(result: RuleVerdict, console: Console) -> list[Text]:
    word, style = _MARKS[result.outcome]
    note = "" if result.name == result.id else f"  {result.name}"
    title = line(result.id, " (required)" if result.required else "", span(note, "dim"))
    lines = hanging(console, span(f"  {word}".ljust(_INDENT), style), title)
    if result.outcome not in (Outcome.PASSED, Outcome.SKIPPED):
        for text in [*result.evidence.splitlines(), *filter(None, [result.hint])]:
            lines += hanging(console, " " * _INDENT, text)
    return lines
