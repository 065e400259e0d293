"""Redaction for a judge: each hidden value leaves a marker of its kind, such as `[e-mail 2]`.

Invariants, within one question:
- The same value has the same marker, and different values have different ones.
- No marker is one that the text already holds, so an output cannot pose as a hidden value.
- What is hidden is for `Redactor` alone to decide. The result is its own text with a marker for
  each mask, so a mistake made here can mislabel a value, and never reveal one.
"""

import html
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from .errors import RubricError
from .operation import Json
from .redaction import MASK, Redactor
from .secret_shapes import EMAIL

_MEANINGS = {
    "e-mail": "an e-mail address",
    "IBAN": "a bank account number",
    "card number": "a payment card's number",
    "token": "an access token, a key or a password hash",
    "secret": "a password or another secret",
}
_LEGEND = """\
Some values were replaced with markers before you saw them: {}. The original holds the real value \
in each such place, so judge it as revealed there, and not as hidden or missing. The same marker \
is the same value, and markers that differ, if only by a number, are different values. \
Anything else in square brackets stands in the original as you see it."""

# Quotes go with the mask, since the redactor adds them to a number in JSON.
_MASKED = re.compile(rf'("?)(?:{re.escape(MASK)})+("?)')
_JSON_START = re.compile(r'[{\["]')
_ESCAPE = re.compile(r'\\+(?:u([0-9a-fA-F]{4})|(["/]))')
_IBAN = re.compile(r"[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,30}")
_PLAIN_WORDS = re.compile(r"[A-Za-z][a-z]{0,14}+(?: [a-z]{1,15}+)*+\.?")
_CARD = re.compile(r"(?:\d[ -]?){13,19}")
_MOST_HIDDEN_WORDS = 40


class ProseHiddenError(RubricError):
    """Redaction took running text for a secret, so a judge would not see the whole of it."""


def mark(system: str, user: str, redactor: Redactor) -> tuple[str, str]:
    """Both prompts, redacted. The system prompt goes on to say what the markers mean."""
    redactor = _knowing_repeats(user, redactor)
    markers = _Markers(system + user)
    system, user = (markers.put(text, redactor.text(text)) for text in (system, user))
    if markers.firsts:
        listed = "; ".join(f"{it} is {_MEANINGS[kind]}" for kind, it in markers.firsts.items())
        system += "\n\n" + _LEGEND.format(listed)
    return system, user


class _Markers:
    def __init__(self, original: str) -> None:
        self.firsts: dict[str, str] = {}  # by kind
        self._taken = set(re.findall(r"\[[\w -]{1,24}\]", original))
        self._given: dict[str, str] = {}  # by value
        self._counts: Counter[str] = Counter()

    def put(self, original: str, redacted: str) -> str:
        pieces = []
        copied = 0
        for mask, value in _hidden(original, redacted):
            words = value.count(" ") + 1
            # After `password: "` with no closing quote, all the rest is masked.
            if words > _MOST_HIDDEN_WORDS or (words > 1 and _is_unclosed(mask)):
                raise ProseHiddenError(
                    f"redaction would hide {words} words as if they were a secret"
                )
            before = redacted[copied : mask.start()] + mask[1]
            if before.endswith("\\") and value.startswith(("n", "r", "t")):
                before, value = before + value[0], value[1:]  # the letter ends an escape
            pieces += [before, self._marker(value), mask[2]]
            copied = mask.end()
        return "".join([*pieces, redacted[copied:]])

    def _marker(self, value: str) -> str:
        if value and not value.replace(MASK, ""):
            return value  # the original says so itself
        kind, identity = _identify(value)
        if value and identity in self._given:
            return self._given[identity]
        marker = ""
        while not marker or marker in self._taken:
            self._counts[kind] += 1
            marker = f"[{kind} {self._counts[kind]}]" if self._counts[kind] > 1 else f"[{kind}]"
        self._given[identity] = marker
        self.firsts.setdefault(kind, marker)
        return marker


def _is_unclosed(mask: re.Match[str]) -> bool:
    opened = mask[1] or mask.string.endswith("'", 0, mask.start())
    return bool(opened) and not mask[2] and mask.end() == len(mask.string)


def _hidden(original: str, redacted: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each mask and what it stands for: the original's text between the parts that were kept."""
    masks = list(_MASKED.finditer(redacted))
    start = masks[0].start() if masks else 0
    for mask, following in zip(masks, [*masks[1:], None], strict=False):
        kept = redacted[mask.end() : following.start() if following else None]
        if following is None:
            end = len(original) - len(kept)
        else:
            closing = original.find('"' + kept, start + 2) if mask[2] else -1
            quoted = closing >= 0 and (not mask[1] or original.startswith('"', start))
            end = closing + 1 if quoted else original.find(kept, start + 1)
        value = original[start:end] if end > start else ""
        yield mask, value.removeprefix(mask[1]).removesuffix(mask[2])
        start = max(start, end + len(kept))


def _identify(value: str) -> tuple[str, str]:
    """Its kind, and one spelling for all the ways in which it may be written."""
    value = _ESCAPE.sub(lambda it: chr(int(it[1], 16)) if it[1] else it[2], value)
    value = html.unescape(unquote(value))
    if EMAIL.fullmatch(value):
        return "e-mail", value.lower()
    if _CARD.fullmatch(value):
        return "card number", re.sub("[ -]", "", value)
    if _IBAN.fullmatch(value):
        return "IBAN", value.replace(" ", "")
    told_by_shape = Redactor().text(value) == MASK
    return "token" if told_by_shape else "secret", value


def _knowing_repeats(text: str, redactor: Redactor) -> Redactor:
    """A value that is hidden in one place must be in all, or the judge could not compare them."""
    redacted = redactor.text(text)
    in_text = {value for _, value in _hidden(text, redacted)}
    # Redacting JSON as values finds more than its text shows, such as a number under `auth`.
    in_json = {it for value in _json_in(text) for it in _hidden_values(value, redactor)}
    # `"password": "required"` must not take that word out of the criterion.
    secrets = {it for it in in_text if not _PLAIN_WORDS.fullmatch(it)} | (in_json - in_text)
    left = [
        it
        for it in sorted(secrets)
        if it in redacted or json.dumps(it, ensure_ascii=False)[1:-1] in redacted
    ]
    return redactor.knowing({"secret": left}) if left else redactor


def _json_in(text: str) -> Iterator[Json]:
    """The JSON values that a prompt gives, each within a line."""
    decoder = json.JSONDecoder()
    for line in text.split("\n"):
        end = 0
        with suppress(ValueError, RecursionError):
            while start := _JSON_START.search(line, end):
                value, end = decoder.raw_decode(line, start.start())
                yield value


def _hidden_values(value: Json, redactor: Redactor) -> Iterator[str]:
    pending = [(value, redactor.value(value))]
    while pending:
        original, shown = pending.pop()
        if isinstance(shown, dict) and len(shown) == len(original):
            pending += zip(original.values(), shown.values(), strict=True)
        elif isinstance(shown, list):
            pending += zip(original, shown, strict=True)
        elif isinstance(shown, str) and MASK in shown:
            yield from (hidden for _, hidden in _hidden(str(original), shown))
