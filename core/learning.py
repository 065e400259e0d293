"""The API's own secrets and personal data, learned from its answers.

A token can be told while it stands under `"token"`, but not once it is a path segment or a word in
a message. So its value is remembered, and masked wherever it turns up.

- A value that Rubric sent before any answer showed it is Rubric's own, and is never learned. That
  keeps curl commands and replay working.
- A value that an answer showed under an ordinary name is learned when it is sent back under a
  secret one, as the `id` that fills `/invites/{token}`.
- Memory is bounded, and so is the work for one answer. Masking takes time in proportion to the
  text, however many values are known.
"""

import contextlib
import html
import json
import re
from collections.abc import Hashable, Iterator
from enum import IntEnum
from itertools import islice
from urllib.parse import parse_qsl, quote, unquote

import orjson

from .exchange import Exchange, Request
from .operation import Json
from .secret_shapes import EXAMPLE_IBAN, MASK, WORD_START, is_sensitive, is_wording

MOST_VALUES = 20_000
_MOST_REMEMBERED = 200_000
_MOST_FIELDS = 50_000  # of one answer
_MOST_SCANNED = 256 * 1024  # of a body that is not JSON
_SHORTEST, _LONGEST = 6, 1024
_WHOLE_WORD_BELOW = 12
_CUT_START = 16  # this much of a value is enough to know it where the rest was cut off

# Rubric's passwords, test numbers and UUIDs. An earlier run or the timed phase may have stored
# them, so an answer can show one before this run is seen to send it.
_GENERATED = re.compile(rf"^Vq7[!@]|^(?:{EXAMPLE_IBAN}|(?:42){{8}}|41{{15}})$|-7ab1-4c0d-9e57-")
_LOOSE_FIELD = re.compile(
    r'"([\w.-]{1,64})"\s{0,8}:\s{0,8}"([^"\\]{1,1024})"'  # JSON that was cut short
    r"|<([\w:.-]{1,64})>([^<]{1,1024})<"
    r"|(?<![\w.-])([\w.-]{1,64})=([^\s&\"'<>]{1,1024})"
)
_WORD_START = re.compile(WORD_START)
_UP_TO_A_CUT = re.compile(r"[^\s\"'<>…]{0,1024}?(?=…|\.\.\.|\Z)")


class _Need(IntEnum):
    """How much depends on remembering a value. The least needed are forgotten first."""

    SHAPED = 0  # it can be told again by its shape
    NAMED = 1
    SENT = 2


class _Recent:
    """A set that holds only hashes, and forgets what was not added again for a long time."""

    def __init__(self) -> None:
        self._new: set[int] = set()
        self._old: set[int] = set()

    def add(self, item: Hashable) -> None:
        if len(self._new) >= _MOST_REMEMBERED // 2:
            self._old, self._new = self._new, set()
        self._new.add(hash(item))

    def __contains__(self, item: Hashable) -> bool:
        return hash(item) in self._new or hash(item) in self._old


class LearnedSecrets:
    def __init__(self) -> None:
        self._values: dict[str, _Need] = {}
        self._own = _Recent()
        self._shown = _Recent()  # each answer, and each of its values with and without its name
        self._key_forms: set[tuple[str, int]] = set()  # where secrets were sent, and their lengths
        self._spellings: set[str] = set()
        self._lengths: dict[str, set[int]] = {}  # of the spellings, by their first characters
        self._starts: set[str] = set()

    def __len__(self) -> int:
        return len(self._values)

    def read(self, exchange: Exchange, endpoint: str) -> None:
        """Learns from one exchange. They must come in the order in which they happened."""
        for name, place, value in _sent(exchange.request, endpoint):
            self._note_sent(name, place, value)
        answer = (endpoint, exchange.headers.get("location"), exchange.body)
        if answer in self._shown:  # a fuzz run gets the same long list many times
            return
        self._shown.add(answer)
        for name, value in _answered(exchange, endpoint):
            if (name, value) not in self._shown and value not in self._own:
                self._shown.add((name, value))
                self._shown.add(value)
                self._note_shown(name, value)

    def read_sample(self, exchange: Exchange, endpoint: str) -> None:
        """Learns from an exchange of the timed phase, whose keys may come from unread answers."""
        for _, place, value in _sent(exchange.request, endpoint):
            self._note_lookalike(place, value)
        self.read_keys(exchange.headers.get("location", ""))
        self.read(exchange, endpoint)
        for name, value in _answered(exchange, endpoint):  # it may have been forgotten since
            if value not in self._own:
                self._note_shown(name, value)

    def read_keys(self, text: str) -> None:
        """Learns the keys, alone or in paths, that look like the secrets which served as keys."""
        for word in re.split(r"[\s,?&]+", text):
            segments = re.split("[/=]", word)
            for place, segment in zip(["", *segments], segments, strict=False):
                self._note_lookalike(place, unquote(segment))

    def mask(self, text: str) -> str:
        if not self._values:
            return text
        pieces = []
        copied = 0
        for start in range(len(text) - _SHORTEST + 1):
            lengths = self._lengths.get(text[start : start + _SHORTEST])
            if lengths and start >= copied and (end := self._end_of_value(text, start, lengths)):
                pieces += [text[copied:start], MASK]
                copied = end
        return "".join([*pieces, text[copied:]])

    def _end_of_value(self, text: str, start: int, lengths: set[int]) -> int | None:
        for length in sorted(lengths, reverse=True):
            end = start + length
            if end > len(text) or text[start:end] not in self._spellings:
                continue
            is_word = _WORD_START.match(text, start) and not text[end : end + 1].isalnum()
            if is_word or length >= _WHOLE_WORD_BELOW:
                return end
        if text[start : start + _CUT_START] in self._starts:
            rest = _UP_TO_A_CUT.match(text, start)
            if rest and any(len(rest[0]) < length for length in lengths):
                return rest.end()
        return None

    def _note_sent(self, name: str, place: str, value: str) -> None:
        if value not in self._values:
            if value in self._own or value not in self._shown:
                self._own.add(value)
                return
            # A plain word is a secret only if the answer held it under this very name.
            if is_wording(value) and (name, value) not in self._shown:
                return
            if not is_sensitive(name, value) or _GENERATED.search(value):
                return
        self._add(value, _Need.SENT)
        if len(self._key_forms) < MOST_VALUES:
            self._key_forms |= {(place, len(value)), ("", len(value))}

    def _note_shown(self, name: str, value: str) -> None:
        if not is_sensitive(name, value) or _GENERATED.search(value):
            return
        # `"password": "required"` and `"secret": "********"` would mask innocent text.
        if " " in value or is_wording(value) or len(set(value)) < 3:
            return
        self._add(value, _Need.SHAPED if is_sensitive("", value) else _Need.NAMED)

    def _note_lookalike(self, place: str, value: str) -> None:
        if (place, len(value)) not in self._key_forms or value in self._own or value in self._shown:
            return
        if not is_wording(value) and not _GENERATED.search(value) and is_sensitive("token", value):
            self._add(value, _Need.SENT)

    def _add(self, value: str, need: _Need) -> None:
        if value not in self._values:
            if len(self._values) >= MOST_VALUES:
                self._forget_half()
            self._index(value)
        self._values[value] = max(need, self._values.get(value, need))

    def _index(self, value: str) -> None:
        for spelling in _spellings(value):
            self._spellings.add(spelling)
            self._lengths.setdefault(spelling[:_SHORTEST], set()).add(len(spelling))
            if len(spelling) > _CUT_START:
                self._starts.add(spelling[:_CUT_START])

    def _forget_half(self) -> None:
        by_need = sorted(self._values.items(), key=lambda item: item[1])  # and then by age
        self._values = dict(by_need[len(by_need) // 2 :])
        self._spellings, self._lengths, self._starts = set(), {}, set()
        for value in self._values:
            self._index(value)


def _spellings(value: str) -> set[str]:
    if value.isascii() and value.isalnum():
        return {value}
    data = value.encode(errors="surrogatepass")
    in_json = json.dumps(value)[1:-1]
    return {
        value,
        data.decode("latin-1"),  # as a recipe stores bytes
        quote(data),
        quote(data, safe=""),
        quote(data, safe="").replace("%20", "+"),
        quote(data, safe="!$&'()*+,;=:@"),
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(value, ensure_ascii=False)[1:-1],
        html.escape(value),
    }


def _sent(request: Request, endpoint: str) -> Iterator[tuple[str, str, str]]:
    """Each value with its name and its place. In a path, the place is the segment before it."""
    path, _, query = request.target.partition("?")
    segments, template = path.split("/"), endpoint.split("/")
    # Paired from the end, since the target may start with a base path.
    for back in range(1, min(len(segments), len(template))):
        value = unquote(segments[-back])
        if template[-back].startswith("{") and _SHORTEST <= len(value) <= _LONGEST:
            yield template[-back].strip("{}"), segments[-back - 1], value
    fields = [*parse_qsl(query), *request.headers, *_body_fields(request.body or b"", "")]
    for name, value in fields:
        if _SHORTEST <= len(value) <= _LONGEST:
            yield name, name, value


def _answered(exchange: Exchange, endpoint: str) -> Iterator[tuple[str, str]]:
    # A bare value is named by its route: `POST /tokens` may answer with the token alone.
    route = endpoint.rpartition("/")[2] if exchange.ok else ""
    fields = _body_fields(exchange.body, route)
    if location := exchange.headers.get("location"):
        fields.append(("", unquote(location.rstrip("/").rpartition("/")[2])))
    return (field for field in fields if _SHORTEST <= len(field[1]) <= _LONGEST)


def _body_fields(body: bytes, name: str) -> list[tuple[str, str]]:
    with contextlib.suppress(orjson.JSONDecodeError):
        return list(_json_fields(orjson.loads(body), name))
    text = body[:_MOST_SCANNED].decode(errors="replace")
    fields = [(name, text.strip())]
    for found in islice(_LOOSE_FIELD.finditer(text), _MOST_FIELDS):
        fields.append((found[1] or found[3] or found[5], found[2] or found[4] or unquote(found[6])))
    return fields


def _json_fields(root: Json, name: str) -> Iterator[tuple[str, str]]:
    """In the order of the text, so that a limit cuts off the last rows."""
    pending: list[tuple[str, Json]] = [(name, root)]
    for _ in range(_MOST_FIELDS):
        if not pending:
            return
        name, value = pending.pop()
        if isinstance(value, str):
            yield name, value
        elif type(value) is int:
            yield name, str(value)
        elif isinstance(value, list):
            pending += [(name, item) for item in reversed(value[:_MOST_FIELDS])]
        elif isinstance(value, dict):
            for key, child in reversed(list(islice(value.items(), _MOST_FIELDS))):
                if len(key) >= _CUT_START or "@" in key:  # rows may be listed by their keys
                    pending.append(("", key))
                pending.append((_name_of_value(value, name) if key == "value" else key, child))


def _name_of_value(holder: dict[str, Json], outer: str) -> str:
    """What a field called `value` holds is said beside it, or else by the holder's own name."""
    label = holder.get("name", holder.get("key"))
    return label if isinstance(label, str) and is_sensitive(label, "value") else outer
