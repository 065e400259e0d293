"""Taking secrets out of text before it is stored, shown or sent to an LLM."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator

from .learning import LearnedSecrets
from .operation import Json
from .secret_shapes import (
    EMAIL,
    MASK,
    WORD_START,
    is_count,
    is_secret_name,
    mask_evident,
    mask_shapes,
)

__all__ = ["MASK", "Redactor", "is_secret_name"]

_SHORTEST = 4  # masking every "1" or "abc" would ruin the text and give the value away
_WHOLE_WORD_BELOW = 8
_DEEPEST = 40
_EXCERPT_WINDOW = 100_000
_SCHEME = re.compile(r"(?i:bearer|basic|token) +(\S+)")


class Redactor:
    """Four strengths, each including the one before: `credentials`, `prose`, `secrets`, `text`."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.learned = LearnedSecrets()
        self._known: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Masks `secret` from now on. Of `Bearer X`, X is the secret."""
        secret = secret.strip()
        if scheme := _SCHEME.fullmatch(secret):
            secret = scheme[1]
        if len(secret) >= _SHORTEST and secret not in self._known and secret not in MASK:
            self._known.add(secret)
            self._pattern = None

    def knowing(self, payload: Json) -> "Redactor":
        """A copy that also masks the payload's secrets by value, since servers quote them back."""
        copy = Redactor([*self._known, *_secret_values(payload)])
        copy.learned = self.learned
        return copy

    def credentials(self, text: str) -> str:
        """Without the user's secrets or the learned ones, as typed or encoded.

        It is the strength for a request: what Rubric generated stays, so it can be sent again.
        """
        if self._known:
            text = self._spellings().sub(MASK, text)
        return self.learned.mask(text)

    def prose(self, text: str) -> str:
        """Also without JWTs, API keys, password hashes, IBANs and real e-mail addresses.

        It is the strength for Rubric's own sentences, where `POST /token: it failed` is no field.
        """
        return mask_evident(self.credentials(text))

    def secrets(self, text: str) -> str:
        """Also without bearer tokens and fields named like secrets: for what a server wrote."""
        if self._known:
            text = self._spellings().sub(_mask_unless_a_name, text)
        return self.credentials(mask_shapes(text))

    def text(self, text: str) -> str:
        """Also without example addresses: fit for an LLM."""
        return EMAIL.sub(MASK, self.secrets(text))

    def excerpt(self, text: str, length: int) -> str:
        """The start of `text`, redacted before it is cut so that no half secret is left."""
        return self.text(text[: length + _EXCERPT_WINDOW])[:length]

    def value(self, value: Json) -> Json:
        """A copy of a JSON value, redacted as `text` does, at every depth."""
        return self._value(value, "", hidden=False, depth=0)

    def _spellings(self) -> re.Pattern[str]:
        if self._pattern is None:
            longest_first = sorted(self._known, key=lambda secret: (-len(secret), secret))
            self._pattern = re.compile("|".join(map(_spelled, longest_first)))
        return self._pattern

    def _value(self, value: Json, name: str, *, hidden: bool, depth: int) -> Json:
        if depth > _DEEPEST:
            return "…"
        if isinstance(value, dict):
            return {
                self.text(str(key)): self._value(
                    child, str(key), hidden=hidden or _hides(value, key), depth=depth + 1
                )
                for key, child in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._value(item, name, hidden=hidden, depth=depth + 1) for item in value]
        if value is None or isinstance(value, bool) or value == "":
            return value
        if hidden and not is_count(name, str(value)):
            return MASK
        if isinstance(value, int | float):
            return MASK if self.credentials(str(value)) == MASK else value
        return self.text(str(value))


def _mask_unless_a_name(found: re.Match[str]) -> str:
    """If the password is "password", fields of that name must be found before it is masked."""
    return found[0] if found[0].isidentifier() and is_secret_name(found[0]) else MASK


def _hides(holder: dict[str, Json], key: str) -> bool:
    """Whether the field is named like a secret, or is the value of such a name-and-value pair."""
    name = holder.get("name", holder.get("key", "")) if key == "value" else key
    return isinstance(name, str) and is_secret_name(name)


def _secret_values(payload: Json) -> Iterator[str]:
    pending = [(payload, False)]
    while pending:
        value, hidden = pending.pop()
        if isinstance(value, dict):
            pending += [(child, hidden or _hides(value, key)) for key, child in value.items()]
        elif isinstance(value, list):
            pending += [(item, hidden) for item in value]
        elif hidden and type(value) in (str, int):
            yield str(value)[:1000]


def _spelled(secret: str) -> str:
    """A pattern for `secret`. Encoders differ in which characters they escape, so each may be."""
    spelled = "".join(map(_character, secret))
    if len(secret) < _WHOLE_WORD_BELOW:
        spelled = rf"{WORD_START}{spelled}(?![A-Za-z0-9])"
    return "|".join([spelled, *_base64_spellings(secret)])


def _character(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    percent = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="surrogatepass"))
    code = ord(character)
    escaped = (
        json.dumps(character)[1:-1].replace("\\", r"\\{1,4}") if code > 126 or code < 32 else ""
    )
    forms = [percent, rf"\\{{1,4}}u{code:04x}", f"&#0?{code};", f"&#x{code:x};", escaped]
    forms += [r"\+" if character == " " else "", re.escape(html.escape(character))]
    return rf"(?:(?i:{'|'.join(filter(None, forms))})|\\{{0,3}}{re.escape(character)})"


def _base64_spellings(secret: str) -> Iterator[str]:
    """Inside a longer value such as `user:password`, a secret has one of three alignments."""
    data = secret.encode(errors="surrogatepass")
    for offset, blurred in enumerate((0, 2, 3)):
        settled = (offset + len(data)) * 8 // 6  # digits that nothing after the secret changes
        digits = base64.b64encode(bytes(offset) + data).decode()[blurred:settled]
        if len(digits) >= 7:
            either = digits.translate({ord("+"): "(?:[+-]|%2B)", ord("/"): r"(?:\\?/|_|%2F)"})
            yield rf"{either}(?:[A-Za-z0-9]?=+)?"
