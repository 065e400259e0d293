"""Markdown's blocks. Foreign text enters through `prose` or `code`, and stays text."""

import re
from collections.abc import Iterable, Sequence

from .text import cut, plain

MOST_ROWS = 25
MOST_ITEMS = 10
_LONGEST_TEXT = 240
# GitHub turns these into links, or notifies someone, whatever is escaped in them.
_LIVE_WORD = re.compile(r"@|://|www\.|#\d|:\w+:", re.IGNORECASE)


def joined(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def section(title: str, body: str) -> list[str]:
    return [f"### {title}", body] if body else []


def bullets(items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in items]
    rest = len(lines) - MOST_ITEMS
    return "\n".join(lines[:MOST_ITEMS] + [f"- … and {rest:,} more"] * (rest > 0))


def table(header: Sequence[str], rows: list[list[str]], left: int) -> str:
    """The first `left` columns are words, and the others figures."""
    if not rows:
        return ""
    rule = ["---"] * left + ["---:"] * (len(header) - left)
    lines = [
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in (header, rule, *rows[:MOST_ROWS])
    ]
    rest = len(rows) - MOST_ROWS
    return "\n".join(lines) + f"\n\n… and {rest:,} more in the full report." * (rest > 0)


def fence_for(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def code(text: str) -> str:
    text = cut(plain(text), _LONGEST_TEXT)
    fence, space = fence_for(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}" if text.strip() else ""


def prose(text: str) -> str:
    words = [
        code(word) if _LIVE_WORD.search(word) else re.sub(r"[\\`*_\[\]<>&|~$#]", r"\\\g<0>", word)
        for word in cut(plain(text), _LONGEST_TEXT).split()
    ]
    # At the start of a line, these would open a list or draw a rule.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", " ".join(words))
