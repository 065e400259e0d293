"""What was there before the run, and read differently after it."""

from rich.console import Console
from rich.text import Text

from ...core.run import Run
from ...core.text import cut, some
from .. import content
from .layout import badge, hanging, line, more, span

_MOST_CHANGES = 5
_MOST_REQUESTS = 3
_LONGEST_TEXT = 120


def change_list(run: Run, console: Console, *, everything: bool) -> list[Text]:
    if not run.changed:
        return []

    def fit(text: str) -> str:
        return text if everything else cut(text, _LONGEST_TEXT)

    lead = line(badge("CHANGED", "red"), " ")
    lines = hanging(console, lead, span(content.changes_in_words(run), "bold"))
    shown = run.changed if everything else run.changed[:_MOST_CHANGES]
    for change in shown:
        where = span(f"  GET {fit(change.target)}", "dim")
        lines += hanging(console, "  ", line(span(fit(change.what), "bold"), where))
        lines += hanging(console, span("    Before:  ", "dim"), fit(change.before))
        lines += hanging(console, span("    After:   ", "dim"), fit(change.after))
        requests = [fit(request) for request in change.requests]
        causes = some(requests, len(requests) if everything else _MOST_REQUESTS)
        lines += hanging(console, span("    Perhaps: ", "dim"), causes or content.NO_SUSPECT)
    if len(run.changed) > len(shown):
        lines.append(more(2, len(run.changed) - len(shown)))
    return lines
