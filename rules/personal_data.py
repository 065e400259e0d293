"""Finds the commonest kinds of personal data by their shape. Names and addresses have none."""

import re
from collections.abc import Callable, Iterator

from .evidence import line_of


def _luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _iban(account: str) -> bool:
    packed = account.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in packed[4:] + packed[:4])) % 97 == 1


# Every repeat is bounded, so that these stay linear on Python's own engine.
_KINDS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "an e-mail address": (r"[\w.+-]@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2}", bool),
    "a social security number": (r"(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])", bool),
    "a card number": (
        r"(?<![\w-])(?<!\d\.)[2-6]\d{3}"
        r"(?:\d{10,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})(?![\w-])",
        _luhn,
    ),
    "a bank account number": (
        r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
        _iban,
    ),
    "a phone number": (
        r"(?<![\w+])\+\d(?:[ .()-]{0,2}\d){8,14}(?!\d)"
        r"|(?<![\w.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![\w-])",
        bool,
    ),
}


def find_personal_data(text: str) -> Iterator[str]:
    """The first of each kind, by kind and line. The data itself is never repeated."""
    for kind, (pattern, genuine) in _KINDS.items():
        first = next((it for it in re.finditer(pattern, text) if genuine(it[0])), None)
        if first is not None:
            yield f"{kind} on line {line_of(text, first.start())}"
