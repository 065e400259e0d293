"""The table of journeys."""

from rich.console import Console
from rich.text import Text

from ...core.run import Run
from .. import journeys
from .layout import COLOURS, grid, hanging, line, room, span


def journey_table(run: Run, console: Console) -> list[Text]:
    if not run.journeys:
        return []
    rows = [
        [span(it.status, COLOURS[it.status]), span(it.name), *map(span, journeys.figures(it))]
        for it in run.journeys
    ]
    lines = grid(journeys.HEADER, rows, "<~>>>>>>", room(console))
    for journey in run.journeys:
        if note := journeys.note(journey):
            lines += hanging(console, "  ", line(span(journey.name, "bold"), f": {note}"))
    return lines
