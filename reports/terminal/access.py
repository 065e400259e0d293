"""Who could do what."""

from rich.console import Console
from rich.text import Text

from ...core.run import Run
from .. import access
from .layout import grid, hanging, more, room, span


def access_table(run: Run, console: Console, most: int | None) -> list[Text]:
    roles, lines = access.roles(run), access.lines(run)
    if not lines:
        return []
    rows = [
        [span(line.endpoint, "red" if line.wrong else ""), *map(_cell, line.cells)]
        for line in lines[:most]
    ]
    table = grid(("Who could do what", *roles), rows, "~" + "<" * len(roles), room(console))
    rest = [more(0, len(lines) - len(rows))] if len(lines) > len(rows) else []
    return [*table, *rest, *hanging(console, "", span(access.LEGEND, "dim"))]


def _cell(text: str) -> Text:
    return span(text, "dim" if text == "no" else "")
