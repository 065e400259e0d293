"""What a write's request and its answer say about the resource."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...core.capture import is_key, last_segment
from ...core.case import ABSENT, Inputs, Spot, dig, walk
from ...core.exchange import Exchange
from ...core.operation import Json
from ...fuzzer.graph.entities import LOCATION, Fields, Held, entities, fields_of
from ...fuzzer.graph.words import KEY_WORDS, Words, plain, words
from .rows import folded, own_part, values_of

Marks = Mapping[str, Spot]  # the unique parts of one request's values, and where each was sent


@dataclass(frozen=True)
class Shown:
    """A row that holds one of a request's marks."""

    row: Json
    at: Spot  # within the answer
    field: str


def sent_fields(inputs: Inputs, noun: Words) -> Fields:
    fields = {
        plain(name): Held(value, "sent", ("query", name))
        for name, value in inputs.query.items()
        if is_key(value)
    }
    at, part = own_part(inputs.body, noun)
    for inner, entity in (((), inputs.body), (at, part)):
        if isinstance(entity, dict):
            fields |= fields_of(entity, "sent", ("body", *inner))
    return fields


def marked_field(row: Json, marks: Marks) -> str:
    """The field in which a row holds a mark. A parent that lists the new row does not hold it."""
    for name, at, value in values_of(row):
        for mark, spot in marks.items():
            found = mark in folded(value) if isinstance(value, str) else mark == str(value)
            if found and _lists(at) <= _lists(spot[2:]) and len(at) <= len(spot):
                return name
    return ""


def _lists(at: Spot) -> int:
    return sum(isinstance(key, int) for key in at)


def find_marked(body: Json, noun: Words, marks: Marks) -> Shown | None:
    """The row of an answer that holds a mark, even where its wrapper is of no known form."""
    for at, row in reversed(list(entities(body, noun))):
        if field := marked_field(row, marks):
            return Shown(row, at, field)
    for at, value in walk(body) if marks else ():
        if at and not _lists(at) and isinstance(value, str) and len(at) < 4:
            row = dig(body, at[:-1])
            if any(mark in folded(value) for mark in marks):
                return Shown(row, at[:-1], marked_field(row, marks))
    return None


def answered_fields(exchange: Exchange, noun: Words, marks: Marks) -> Fields:
    body = exchange.json()
    if body is ABSENT and exchange.status == 201 and len(exchange.text.split()) == 1:
        return {"id": Held(exchange.text.strip(), "text")} if len(exchange.body) < 80 else {}
    found = list(entities(body, noun)) or [((), body)] * (exchange.status == 201)
    if shown := find_marked(body, noun, marks):
        found = [(shown.at, shown.row)]
    fields = fields_of(found[0][1], "body", found[0][0]) if len(found) == 1 else {}
    location = exchange.headers.get("location", "")
    above = last_segment(location.rstrip("/").rpartition("/")[0])
    if is_key(last_segment(location)) and words(above)[-1:] == noun[-1:]:
        fields[LOCATION] = Held(last_segment(location), "location")
    keys = (folded(held.value) for name, held in fields.items() if name in KEY_WORDS)
    if exchange.status == 202 and not any(mark in key for key in keys for mark in marks):
        fields.pop("id", None)  # it may be the job's
    return fields
