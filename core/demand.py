"""The one part of a schema that an answer broke, small enough to keep with its finding."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from .case import Spot
from .operation import DEFS, Json, Schema

_DEEPEST, _LONGEST = 4, 4000
_LISTS = ("anyOf", "oneOf", "allOf")
_PLAIN = frozenset(
    "type enum const required pattern minimum maximum exclusiveMinimum exclusiveMaximum"
    " minLength maxLength minItems maxItems".split()
)


@dataclass(frozen=True)
class Demand:
    at: tuple[str, ...]  # into the body; `*` stands for every item, or every value of a map
    keywords: dict[str, Json]


def demand_at(schema: Schema, defs: Mapping[str, Schema], way: Spot) -> Demand | None:
    """`way` leads to the keyword. None where it takes more than a plain check to follow."""
    holder: Json = schema
    at, steps = list[str](), list(way[:-1])
    try:
        while steps:
            step = steps.pop(0)
            if step == "properties":
                at.append(str(steps.pop(0)))
                holder = holder[step][at[-1]]
            elif step == "allOf":
                holder = holder[step][int(steps.pop(0))]
            elif step == "items" or (step == "additionalProperties" and "properties" not in holder):
                holder, at = holder[step], [*at, "*"]
            else:
                holder = defs[holder[step].removeprefix(DEFS)]
        keywords = _inlined({str(way[-1]): holder[way[-1]]}, defs, _DEEPEST)
    except (LookupError, TypeError, AttributeError):
        return None
    if keywords.get("additionalProperties") is False:
        keywords["properties"] = dict.fromkeys(holder.get("properties", ()), True)
    return (
        Demand(tuple(at), keywords) if keywords and len(json.dumps(keywords)) < _LONGEST else None
    )


def _inlined(schema: Schema, defs: Mapping[str, Schema], depth: int) -> Json:
    if isinstance(schema, bool) or not depth:
        return schema is not False
    kept = {keyword: value for keyword, value in schema.items() if keyword in _PLAIN}
    for keyword, value in schema.items():
        if keyword in _LISTS:
            kept[keyword] = [_inlined(part, defs, depth) for part in value]
        elif keyword == "properties":
            kept[keyword] = {name: _inlined(it, defs, depth - 1) for name, it in value.items()}
        elif keyword in ("items", "additionalProperties"):
            kept[keyword] = _inlined(value, defs, depth - 1)
    if "$ref" in schema:
        referred = _inlined(defs[schema["$ref"].removeprefix(DEFS)], defs, depth)
        return {"allOf": [referred, kept]} if kept else referred
    return kept
