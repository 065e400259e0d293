"""Text that matches an ECMA pattern, and text of an exact length that still does."""

import re
from collections.abc import Callable

from hypothesis import strategies as st

MAX_LENGTH = 100_000  # the longest text made to meet or pass a bound

_CLASSES = {
    "Lu": "A-Z",
    "Upper": "A-Z",
    "Ll": "a-z",
    "N": "0-9",
    "Digit": "0-9",
    "XDigit": "0-9a-f",
    "P": "._",
    "Z": " ",
}
_TOKEN = re.compile(
    r"\\[pP](?:\{[^}]*\}|\w)|\\[ux]\{[0-9a-fA-F]+\}|\\c[A-Za-z]|\\k<\w+>|\(\?<(?=\w)|\\.|.",
    re.DOTALL,
)


def matching(pattern: str) -> st.SearchStrategy[str]:
    """Likely matches. Python's dialect is only close to ECMA's, so each still needs checking."""
    try:
        compiled = re.compile(_in_python(pattern), re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError):
        return st.nothing()
    alphabet = st.characters(exclude_categories=["Cs"])
    # A pattern that is all lookaround matches nothing in full.
    whole = st.from_regex(compiled, fullmatch=True, alphabet=alphabet)
    return whole | st.from_regex(compiled, alphabet=alphabet) if "(?=" in pattern else whole


def _in_python(pattern: str) -> str:
    spelled, in_class = [], False
    for token in _TOKEN.findall(pattern.removeprefix("(?i)")):  # the author's own spelling
        in_class = token == "[" or (in_class and token != "]")
        spelled.append(_respell(token, in_class))
    return "".join(spelled)


def _respell(token: str, in_class: bool) -> str:
    start, inner = token[:2], token[2:].strip("{}<>")
    if start in (r"\p", r"\P"):
        chars = next((it for key, it in _CLASSES.items() if inner.startswith(key)), "a-z")
        if start == r"\P":
            chars = "0-9" if chars[0].isalpha() else "a-z"
        return chars if in_class else f"[{chars}]"
    if start in (r"\u", r"\x") and inner:
        return re.escape(chr(int(inner, 16)))
    if start == r"\c" and inner:
        return re.escape(chr(ord(inner) % 32))
    if start == r"\k" and inner:
        return f"(?P={inner})"
    return "(?P<" if token == "(?<" else token


def resize(text: str, length: int, fits: Callable[[str], bool]) -> str | None:
    """Text like `text` of exactly `length` characters, by repeating or cutting parts of it."""
    if length > MAX_LENGTH:
        return None
    whole = ((text or "a") * (length // max(len(text), 1) + 1))[:length]
    if fits(whole):
        return whole
    for width in (1, 2, 3, 4, 5):
        # From the back, so that what a step adds or removes does not move the next position.
        for start in reversed(range(min(len(text), 80) + 1)):
            text = _adjusted(text, start, width, length, fits)
            if len(text) == length:
                return text if fits(text) else None
    return None


def _adjusted(text: str, start: int, width: int, length: int, fits: Callable[[str], bool]) -> str:
    """As many repeats or cuts of one piece as still fit, without passing `length`."""
    piece = text[start : start + width] or "a"
    count = abs(length - len(text)) // width
    while count:
        if length > len(text):
            changed = text[:start] + piece * count + text[start:]
        else:
            changed = text[:start] + text[start + width * count :]
        if changed != text and fits(changed):
            text = changed
            count = min(count, abs(length - len(text)) // width)
        else:
            count //= 2
    return text
