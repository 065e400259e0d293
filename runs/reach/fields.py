"""What a write's request and its answer say about the resource."""

from collections.abc import Callable

from ...core.capture import is_key, last_segment
from ...core.case import ABSENT
from ...core.exchange import Exchange
from ...fuzzer.graph.entities import LOCATION, Fields, Held, entities, fields_of
from ...fuzzer.graph.words import KEY_WORDS, Words, plain, words
from .draft import Attempt


def sent_fields(attempt: Attempt, noun: Words) -> Fields:
    inputs = attempt.binding.inputs
    fields = {
        plain(name): Held(value, "sent", ("query", name))
        for name, value in inputs.query.items()
        if is_key(value)
    }
    if isinstance(inputs.body, dict):
        fields |= fields_of(inputs.body, "sent", ("body",))
    for at, entity in list(entities(inputs.body, noun, ("body",)))[:1]:
        fields |= fields_of(entity, "sent", at)
    return fields


def answered_fields(exchange: Exchange, noun: Words, marked: Callable[[Fields], bool]) -> Fields:
    """`marked` tells whether fields hold one of the run's unique values."""
    body = exchange.json()
    if body is ABSENT and exchange.status == 201 and len(exchange.text.split()) == 1:
        return {"id": Held(exchange.text.strip(), "text")} if len(exchange.body) < 80 else {}
    found = list(entities(body, noun)) or [((), body)] * (exchange.status == 201)
    if len(found) > 1:  # a whole list came back, and only a unique value tells ours apart
        found = [(at, e) for at, e in found if marked(fields_of(e, "body", at))][-1:]
    fields = {n: h for at, e in found for n, h in fields_of(e, "body", at).items()}
    location = exchange.headers.get("location", "")
    above = last_segment(location.rstrip("/").rpartition("/")[0])
    if is_key(last_segment(location)) and words(above)[-1:] == noun[-1:]:
        fields[LOCATION] = Held(last_segment(location), "location")
    keys = {name: held for name, held in fields.items() if name in KEY_WORDS}
    if exchange.status == 202 and not marked(keys):
        fields.pop("id", None)  # it may be the job's
    return fields
