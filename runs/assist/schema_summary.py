"""An operation's schemas as a short list of fields, for an LLM.

JSON Schema itself costs several times the tokens, and redaction would take `"password": {...}` for
a secret. Nothing here depends on the seed, so a second run finds its questions in the cache.
"""

import json
from collections import deque
from collections.abc import Iterator, Mapping

from ...core.case import Spot, spot_name
from ...core.operation import Json, Operation, Schema
from ...core.redaction import Redactor, is_secret_name
from ...fuzzer.values import branches, flatten

MAX_FIELDS = 40
_MAX_DEPTH = 5
_MAX_NOTE = 120
_LIMITS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)


def summarise(operation: Operation, redactor: Redactor) -> str:
    """The endpoint, its summary, and a line for each query and body field, shallow ones first."""
    lines = [f"Endpoint: {operation.endpoint}"]
    if about := operation.summary or operation.description:
        lines.append(f"Purpose: {_note(about, redactor)}")
    pending: deque[tuple[Spot, Schema, bool]] = deque(
        (("query", parameter.name), parameter.schema, parameter.required)
        for parameter in operation.parameters
        if parameter.location == "query"
    )
    pending.extend((("body",), body.schema, body.required) for body in operation.bodies[:1])
    fields: dict[Spot, str] = {}
    while pending and len(fields) < MAX_FIELDS:
        spot, schema, required = pending.popleft()
        if spot not in fields:
            choices = branches(schema, operation.defs)
            fields[spot] = _line(spot, choices, required, redactor)
            told = flatten(schema, operation.defs).get("description")
            fields[spot] += f" - {_note(told, redactor)}" if isinstance(told, str) else ""
            pending.extend(_children(spot, choices) if len(spot) < _MAX_DEPTH else ())
    heading = ["Fields:"] if fields else []
    return "\n".join([*lines, *heading, *fields.values()])


def _children(spot: Spot, choices: list[dict[str, Json]]) -> Iterator[tuple[Spot, Schema, bool]]:
    for choice in choices:
        properties: Mapping[str, Schema] = choice.get("properties", {})
        required = choice.get("required", ())
        for name in sorted(properties, key=lambda name: name not in required):
            yield (*spot, name), properties[name], name in required and len(choices) == 1
        if isinstance(choice.get("items"), dict):
            yield (*spot, 0), choice["items"], False


def _line(spot: Spot, choices: list[dict[str, Json]], required: bool, redactor: Redactor) -> str:
    secret = any(is_secret_name(str(key)) for key in spot[1:])
    kinds = dict.fromkeys(_kind(choice, secret, redactor) for choice in choices[:4])
    return f"- {spot_name(spot)} ({' or '.join(kinds)}{', required' if required else ''})"


def _kind(schema: dict[str, Json], secret: bool, redactor: Redactor) -> str:
    kind = schema.get("type", "object" if "properties" in schema else "any")
    words = [" or ".join(map(str, kind)) if isinstance(kind, list) else str(kind)]
    words += [f"{key} {_note(str(schema[key]), redactor)}" for key in _LIMITS if key in schema]
    allowed = [schema["const"]] if "const" in schema else schema.get("enum")
    if allowed and not secret:
        words.append(f"one of {_note(json.dumps(allowed, ensure_ascii=False), redactor)}")
    return ", ".join(words)


def _note(text: str, redactor: Redactor) -> str:
    return " ".join(redactor.excerpt(text, _MAX_NOTE).split())
