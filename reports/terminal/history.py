"""The list of past runs."""

from rich.console import Console

from ...core.text import NOTHING, moment, number
from ..history import HistoryRow
from .layout import COLOURS, grid, room, show, span, tally

_WIDE = 130


def print_history(entries: list[HistoryRow], console: Console) -> None:
    if not entries:
        show(console, [span("No runs are saved in this folder yet. `rubric run URL` adds one.")])
        return
    wide = (room(console) or _WIDE) >= _WIDE
    header = ["Id", "Started (UTC)", "Kind", "Result", "Commit", "Target"]
    rows = []
    for entry in entries:
        row = [
            span(str(entry.id), "bold"),
            span(moment(entry.started_at).removesuffix(" UTC")),
            span(entry.command),
            span(entry.result, COLOURS.get(entry.result, "yellow")),
            span(entry.git_commit or NOTHING, "dim"),
            span(entry.url),
        ]
        if wide:
            row += [tally(entry.requests), span(number(entry.rps)), span(entry.outcome)]
        rows.append(row)
    if wide:
        header += ["Reqs", "RPS", "Outcome"]
    show(console, grid(header, rows, "><<<<<>>~" if wide else "><<<<~", room(console)))
