"""Values as evidence shows them.

A value is shown whole or described, never cut: redaction comes later, and would not know the first
half of a secret.
"""

import re
from typing import Any

import orjson

LONGEST = 200
MOST_COUNTED = 100  # places at which one rule fails
_WORD = re.compile(r"""[^\s"'<>]*""")
_UNITS: dict[type, tuple[str, str]] = {
    str: ("a string", "characters"),
    list: ("a list", "items"),
    dict: ("an object", "fields"),
}


def show(value: Any) -> str:
    if type(value) not in _UNITS or len(value) <= LONGEST:
        try:
            text = orjson.dumps(value, default=str).decode()
        except orjson.JSONEncodeError:
            text = ascii(value)
        if len(text) <= LONGEST + 2 or type(value) not in _UNITS:
            return text
    kind, unit = _UNITS[type(value)]
    return f"{kind} of {len(value)} {unit}"


def show_match(text: str, start: int, end: int) -> str:
    """The match, widened to whole words, and its line."""
    before = _word_at_start(text[max(0, start - LONGEST) : start][::-1])[::-1]
    after = _word_at_start(text[end : end + LONGEST])
    return f"{show(before + text[start:end] + after)} on line {line_of(text, start)}"


def line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _word_at_start(text: str) -> str:
    word = _WORD.match(text)
    return word[0] if word else ""


def and_more(count: int) -> str:
    """What follows the first of `count` places."""
    return f" and {count - 1} more" if count > 1 else ""
