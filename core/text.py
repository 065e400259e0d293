"""Words and numbers as every report spells them."""

import re
from datetime import UTC, datetime

NOTHING = "-"


def plain(text: str, *, lines: bool = False) -> str:
    """`text` with all that could steer a terminal, or hide, spelled out: `\\x1b`, `\\u202e`.

    With `lines`, line ends and tabs stay as they are.
    """
    if text.isprintable():
        return text
    kept = "\n\t" if lines else ""
    if lines:
        text = text.replace("\r\n", "\n")
    return "".join(c if c.isprintable() or c in kept else repr(c)[1:-1] for c in text)


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: max(length - 1, 0)] + "…"


def counted(count: int, noun: str) -> str:
    if count != 1:
        noun = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{count:,} {noun}"


def number(value: float | None) -> str:
    """About three significant digits: 0.42, 8.4, 1,250."""
    if value is None:
        return NOTHING
    return f"{value:,.{2 if 0 < value < 0.995 else 1 if 0 < value < 99.95 else 0}f}"


def millis(value: float | None) -> str:
    return NOTHING if value is None else f"{number(value)} ms"


def percent(value: float | None) -> str:
    """Never rounds some to none, or nearly all to all."""
    if value is None:
        return NOTHING
    if 0 < value < 0.1:
        return "<0.1%"
    if 99.9 < value < 100:
        return ">99.9%"
    return f"{value:.1f}".removesuffix(".0") + "%"


def signed(share: float | None) -> str:
    """A relative change: 0.3 is +30%."""
    return NOTHING if share is None else f"{share:+,.0%}" if round(share, 2) else "0%"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{number(seconds)} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"


def moment(iso: str) -> str:
    """An ISO 8601 time, to the minute."""
    try:
        return f"{datetime.fromisoformat(iso).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except ValueError:
        return iso


def some(names: list[str], most: int) -> str:
    """`a, b and 3 more`."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")
