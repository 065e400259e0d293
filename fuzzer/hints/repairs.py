"""Turns a refusal into the next requests worth trying."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import Literal

from ...core.case import ABSENT, Inputs, Spot
from ...core.exchange import Exchange
from ...core.operation import Json
from ..cases import OperationCases
from .advice import MISSING, NO_SUCH, STALE, TAKEN, UNWANTED, allowed_values, suggested
from .complaints import Complaint, complaints, guesses, locate

_MOST = 16
_MEDIA_TYPE = re.compile(r"\b(?:application|text|image|audio|video)/[\w.+-]*\w")


@dataclass(frozen=True)
class Repair:
    """A "taken" value needs to be unique, and a "reference" needs a resource that exists."""

    inputs: Inputs
    spots: tuple[Spot, ...] = ()
    kind: Literal["change", "taken", "reference"] = "change"
    said: str = ""  # the server's words, which may name the kind of resource that it wants


def repairs(cases: OperationCases, inputs: Inputs, exchange: Exchange) -> list[Repair]:
    """Likeliest first. Where the server made several complaints, the first answers them all."""
    optional = dict(cases.additions(inputs))
    found = complaints(exchange)
    each = [list(islice(_answer(c, cases, inputs, optional), _MOST)) for c in found]
    each = [options for options in each if options]
    ordered = [repair for row in zip_longest(*each) for repair in row if repair]
    together = inputs
    changes = [options[0] for options in each if options[0].kind == "change"]
    for repair in changes:
        for spot in repair.spots:
            value = repair.inputs.get(spot)
            together = (
                together.without(spot) if value is ABSENT else together.with_value(spot, value)
            )
    if len(changes) > 1:
        ordered.insert(0, Repair(together, tuple(s for r in changes for s in r.spots)))
    if exchange.status == 409 or any(TAKEN.search(c.message) for c in found):
        ordered.append(Repair(inputs, (), "taken"))
    return [*_negotiate(cases, inputs, exchange), *ordered][:_MOST]


def _negotiate(cases: OperationCases, inputs: Inputs, exchange: Exchange) -> Iterator[Repair]:
    if exchange.status == 406:
        responses = cases.operation.responses.values()
        offered = dict.fromkeys(media for response in responses for media in response.content)
        named = dict.fromkeys(_MEDIA_TYPE.findall(exchange.text[:2000]))
        for media in (*list(named)[:2], *list(offered)[:3], "*/*"):
            yield Repair(inputs.with_value(("header", "Accept"), media), (("header", "Accept"),))
    elif exchange.status == 428:
        yield Repair(inputs.with_value(("header", "If-Match"), "*"), (("header", "If-Match"),))
    elif exchange.status in (400, 411, 415, 422) and inputs.body is ABSENT:
        wants_body = exchange.status in (411, 415) or b"body" in exchange.body.lower()
        if wants_body and cases.operation.method in ("POST", "PUT", "PATCH"):
            yield Repair(_with(inputs, ("body",), {}), (("body",),))


def _answer(
    complaint: Complaint, cases: OperationCases, inputs: Inputs, optional: Mapping[Spot, Json]
) -> Iterator[Repair]:
    spots = locate(complaint, inputs, list(optional))
    missing = MISSING.search(complaint.message) is not None
    if missing:
        spots.sort(key=lambda spot: inputs.get(spot) is not ABSENT)
        if not any(inputs.get(spot) is ABSENT for spot in spots):
            has_body = cases.operation.method in ("POST", "PUT", "PATCH")
            unknown = guesses(complaint, inputs, has_body)
            inside = any(spot[:-1] in spots for spot in unknown[:1])
            spots = [*unknown, *spots] if complaint.field or inside else [*spots, *unknown]
    elif not spots and allowed_values(complaint.message, ""):
        texts = [spot for spot, value in inputs.walk() if isinstance(value, str)]
        spots = texts if len(texts) < 3 else []
    each = [_at(spot, complaint, cases, inputs, optional) for spot in spots]
    yield from (repair for row in zip_longest(*each) for repair in row if repair)


def _at(
    spot: Spot,
    complaint: Complaint,
    cases: OperationCases,
    inputs: Inputs,
    optional: Mapping[Spot, Json],
) -> Iterator[Repair]:
    message, current = complaint.message, inputs.get(spot)
    values: Iterator[Json] = chain(
        suggested(complaint, "" if current is ABSENT else current),
        (cases.value_for(inputs, spot, variant, variant == 1) for variant in (0, 1, 2)),
    )
    if current is ABSENT:
        first = optional[spot] if spot in optional else cases.value_for(inputs, spot)
        values = chain(allowed_values(message, "")[:1], [first], values)
    elif STALE.search(message):  # the resource itself may hold the value, such as its version
        yield Repair(inputs, (spot,), "reference")
    elif TAKEN.search(message):
        yield Repair(inputs, (spot,), "taken")
        return
    elif NO_SUCH.search(message):
        yield Repair(inputs, (spot,), "reference", message)
    elif isinstance(current, dict | list) and MISSING.search(message):
        inside = [(s, value) for s, value in optional.items() if s[:-1] == spot][:4]
        yield from (Repair(inputs.with_value(s, value), (s,)) for s, value in inside)
    removable = current is not ABSENT and spot[0] != "path" and len(spot) > 1
    if removable and UNWANTED.search(message):
        yield Repair(inputs.without(spot), (spot,))
    tried = [current]
    for value in values:
        if len(tried) == 3 and removable and not cases.required(inputs, spot):
            yield Repair(inputs.without(spot), (spot,))
        if value is not ABSENT and not any(value == t and type(value) is type(t) for t in tried):
            tried.append(value)
            yield Repair(_with(inputs, spot, value), (spot,))


def _with(inputs: Inputs, spot: Spot, value: Json) -> Inputs:
    changed = inputs.with_value(spot, value)
    if spot[0] == "body" and changed.media_type is None:
        return replace(changed, media_type="application/json")
    return changed
