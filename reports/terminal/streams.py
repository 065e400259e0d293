"""The table of streams, and the traces to follow."""

from rich.console import Console
from rich.text import Text

from ...core.run import Run
from .. import content, streams
from .layout import grid, hanging, label, line, listing, room, span


def stream_table(run: Run, console: Console) -> list[Text]:
    rows = [
        [span("" if index else name), *map(span, row)]
        for name, stream in streams.of(run)
        for index, row in enumerate(streams.rows(stream))
    ]
    lines = grid(streams.HEADER, rows, "~<>>>", room(console)) if rows else []
    for name, stream in streams.of(run):
        lines += hanging(console, "  ", line(span(name, "bold"), f": {streams.summary(stream)}"))
    return lines


def trace_list(run: Run, console: Console, most: int | None) -> list[Text]:
    traced = ((it.endpoint, streams.traces(it)) for it in content.worst_first(run))
    texts = [f"{name}: {', '.join(ids[:1] if most else ids)}" for name, ids in traced if ids]
    return listing(console, label("Trace", "dim"), texts, most)
