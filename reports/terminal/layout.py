"""Lines and columns for the terminal. Foreign text enters through `span`, never as markup."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from ...core.text import plain

# The terminal's own palette, which its theme has made readable on light and on dark.
COLOURS = {
    "PASSED": "green",
    "DEGRADED": "yellow",
    "FAILED": "red",
    "UNREACHED": "magenta",
    "SKIPPED": "dim",
    "error": "red",
    "warning": "yellow",
    "note": "cyan",
    "accepted": "dim",
    "worse": "bold red",
    "better": "green",
    "unclear": "yellow",
    "same": "dim",
}
GAP = 2
LOG_WIDTH = 160  # what a log is laid out for, though its lines are never cut
_NARROWEST = 16
_BAR_WIDTH = 24


def span(text: str, style: str = "") -> Text:
    return Text(plain(text), style)


def line(*parts: Text | str) -> Text:
    return Text.assemble(*(span(part) if isinstance(part, str) else part for part in parts))


def tally(count: int, style: str = "") -> Text:
    return span(f"{count:,}", style if count else "dim")


def badge(text: str, colour: str) -> Text:
    return span(f" {text} ", f"bold reverse {colour}")


def bar(share: float, colour: str) -> Text:
    filled = int(_BAR_WIDTH * min(max(share, 0), 1))
    return line(span("━" * filled, colour), span("─" * (_BAR_WIDTH - filled), "dim"))


def room(console: Console) -> int | None:
    """The width to fit. A log has none: there a line stays whole, for grep."""
    return console.width if console.is_terminal else None


def rows_taken(console: Console, lines: Iterable[Text]) -> int:
    """With the terminal's own wrapping."""
    width = room(console) or LOG_WIDTH
    return sum(1 + max(text.cell_len - 1, 0) // width for text in lines)


def show(console: Console, lines: Iterable[Text]) -> None:
    """Prints a block and a blank line before it. The terminal wraps, so a command copies whole."""
    if block := list(lines):
        console.print(Text("\n").join([Text(), *block]), soft_wrap=True)


def hanging(console: Console, lead: Text | str, text: Text | str) -> list[Text]:
    """`text` after `lead`, wrapped so that it stays clear of it."""
    lead, text = line(lead), line(text)
    if not (width := room(console)):
        return [line(lead, text)]
    wrapped = text.wrap(console, max(width - lead.cell_len, _NARROWEST))
    for part in wrapped:
        part.rstrip()
    return [line(" " * lead.cell_len if n else lead, part) for n, part in enumerate(wrapped)]


def listing(console: Console, lead: Text | str, texts: list[str], most: int | None) -> list[Text]:
    """The first `most` of `texts`, each after `lead`."""
    lines = [part for text in texts[:most] for part in hanging(console, lead, text)]
    if most and len(texts) > most:
        lines.append(more(line(lead).cell_len, len(texts) - most))
    return lines


def more(indent: int, count: int) -> Text:
    return span(f"{' ' * indent}… and {count:,} more", "dim")


def label(text: str, style: str) -> Text:
    return span(f"{text:<11}", style)


def clipped(text: Text, width: int | None) -> Text:
    if width:
        text.truncate(width, overflow="ellipsis")
    return text


def shortened(endpoint: str, width: int) -> str:
    """Keeps the method and the end of the path, which tell endpoints apart best."""
    method, _, path = endpoint.partition(" ")
    kept = max(width - len(method) - 2, 8)
    return endpoint if len(path) <= kept + 1 else f"{method} …{path[-kept:]}"


def grid(
    header: Sequence[str], rows: Sequence[Sequence[Text]], align: str, width: int | None
) -> list[Text]:
    """Aligned columns. `align` has `<` or `>` for each, and `~` for the one that gives way.

    rich's Table would break a path within a word, and fold a log's lines at 80 columns.
    """
    table = [[span(title, "dim") for title in header], *rows] if header else list(rows)
    widths = [max(cell.cell_len for cell in column) for column in zip(*table, strict=True)]
    loose = align.index("~")
    if width and widths:
        others = sum(widths) - widths[loose] + GAP * (len(widths) - 1)
        widths[loose] = min(widths[loose], max(width - others, _NARROWEST))
    lines = []
    for row in table:
        first, *rest = _fold(row[loose], widths[loose])
        cells = []
        for index, cell in enumerate([*row[:loose], first, *row[loose + 1 :]]):
            padding = " " * (widths[index] - cell.cell_len)
            cells.append(line(padding, cell) if align[index] == ">" else line(cell, padding))
        text = Text(" " * GAP).join(cells)
        text.rstrip()
        lines.append(text)
        lines += [line(" " * (sum(widths[:loose]) + GAP * (loose + 1)), part) for part in rest]
    return lines


def _fold(cell: Text, width: int) -> list[Text]:
    """Breaks before a slash or after a space, since a path cut short could be any of several."""
    if cell.cell_len <= width:
        return [cell]
    parts = [""]
    for word in re.split(r"(?<! )(?=/)|(?<= )(?!/)", cell.plain):
        for piece in chop_cells(word, width - GAP):
            if cell_len((parts[-1] + piece).rstrip()) > width - GAP * (len(parts) > 1):
                parts.append("")
            parts[-1] += piece
    return [Text(part.rstrip(), cell.style) for part in parts]
