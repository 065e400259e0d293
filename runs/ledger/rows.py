"""Finding the rows in an answer, and the values in a row."""

import hashlib
import unicodedata
from collections.abc import Iterator

from ...core.capture import is_key
from ...core.case import Spot, dig, walk
from ...core.operation import Json
from ...core.template import folded
from ...fuzzer.graph.entities import HOISTED, WRAPPERS, entities, fields_of, primary_key
from ...fuzzer.graph.words import Words, plain

_MOST_VALUES = 400  # of one row
_DEEPEST_LIST = 3
_BESIDE_A_WRAPPED_ROW = 2  # scalars
_NOT_ROWS = frozenset({"link", "error", "warning", "message", "sort", "meta", "included"})
TOMBSTONES = ("delet", "archiv", "trash", "remov", "inactive", "cancel", "terminat", "disabled")


def rows_of(body: Json, noun: Words) -> list[Json] | None:
    """The rows of a list, however it is wrapped. None for an answer that is one object."""
    if isinstance(body, list):
        return [row for item in body for row in _unwrapped(item, noun)]
    if not isinstance(body, dict):
        return None
    if at := list_place(body, noun):
        return rows_of(dig(body, at), noun)
    named = {"".join(noun), "".join(noun[-1:]), *WRAPPERS}
    inner = next((body[key] for key in body if plain(key) in named), body)
    if inner is None or inner == {}:
        return []
    if isinstance(inner, dict) and all(isinstance(row, dict) for row in inner.values()):
        return [{"id": key, **row} for key, row in inner.items()]  # a map from key to row
    return None


def _unwrapped(item: Json, noun: Words) -> list[Json]:
    """`{"cursor": …, "node": {…}}` wraps a row, but one with more fields than that is the row."""
    values = item.values() if isinstance(item, dict) else ()
    if sum(not isinstance(value, dict | list) for value in values) > _BESIDE_A_WRAPPED_ROW:
        return [item]
    return [entity for _, entity in entities([item], noun)]


def list_place(body: Json, noun: Words) -> Spot:
    """Where an envelope holds its rows. Of several lists, the name decides, and then the length."""

    def rank(at: Spot) -> tuple[bool, bool, bool, int, int]:
        name = plain(str(at[-1]))
        is_noun = name in ("".join(noun), "".join(noun[-1:]))
        return is_noun, name in WRAPPERS, name in noun, len(dig(body, at)), -len(at)

    found = _containers(body, ()) if isinstance(body, dict) else ()
    lists = [at for at, value in found if isinstance(value, list)]
    others = _NOT_ROWS - set(noun[-1:])  # `links` are rows where the list is one of links
    return max((at for at in lists if plain(str(at[-1])) not in others), key=rank, default=())


def _containers(body: dict[str, Json], at: Spot) -> Iterator[tuple[Spot, Json]]:
    for key, value in body.items():
        yield (*at, key), value
        if isinstance(value, dict) and len(at) + 1 < _DEEPEST_LIST and "id" not in value:
            yield from _containers(value, (*at, key))


def own_part(body: Json, noun: Words) -> tuple[Spot, Json]:
    """The part of a request's body that is the resource itself, and where it stands."""
    at: Spot = ()
    wrappers = {"".join(noun), "".join(noun[-1:]), "data", "item", "record", "payload"}
    while True:
        key: str | int | None = None
        if isinstance(body, list) and body:
            key = 0
        elif isinstance(body, dict):
            key = next((k for k in body if plain(k) in wrappers and _holds_row(body[k])), None)
            beside = sum(not isinstance(value, dict | list) for value in body.values())
            if key is not None and beside and plain(str(key)) not in "".join(noun):
                key = None  # `{"name": …, "data": {…}}` has a field called data
        if key is None:
            return at, body
        at, body = (*at, key), body[key]


def _holds_row(value: Json) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict)


def field_name(at: Spot) -> str:
    """`owner.login` and `ownerLogin` are both `ownerlogin`, and a list's items have its name."""
    names = (plain(key) for key in at if isinstance(key, str))
    return "".join(name for name in names if name not in HOISTED)


def values_of(row: Json) -> Iterator[tuple[str, Spot, Json]]:
    """Each scalar of a row, with its field's name and its place. A bare key is a row's `id`."""
    if is_key(row):
        yield "id", (), row
        return
    for index, (at, value) in enumerate(walk(row)):
        if index > _MOST_VALUES:
            return
        if at and value is not None and not isinstance(value, dict | list):
            yield field_name(at), at, value


def key_of(row: Json) -> str:
    return primary_key(fields_of(row, "body", ()))


def slugs(value: Json) -> set[str]:
    """What a server may keep of a text that it makes a key from: `<Café>` gives `cafe` or `caf`."""
    if not isinstance(value, str):
        return set()
    ascii_only = value.encode("ascii", "ignore").decode()
    spellings = (unicodedata.normalize("NFKD", value), ascii_only)
    return {"".join(filter(str.isalnum, text)).casefold() for text in spellings} - {""}


def digest(*parts: Json) -> str:
    """Stands for values in the journal, which holds none of the target's data."""
    text = "\n".join(map(folded, parts))
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8).hexdigest()


def is_tombstone(row: Json) -> bool:
    """Whether a row says of itself that it has been deleted."""
    for name, at, value in values_of(row):
        if len(at) > 2:
            continue
        if value and any(word in name for word in TOMBSTONES):
            return True
        if name in ("status", "state") and any(word in folded(value) for word in TOMBSTONES):
            return True
        if name in ("active", "isactive") and value is False:
            return True
    return False
