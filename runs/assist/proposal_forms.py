"""The forms in which an LLM is asked for its proposals.

Strict modes cannot describe "any JSON", so a payload travels as a string of JSON text. A small
model writes prose there instead. It is then held to an object of the main fields, which it can
fill but not break.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, create_model

from ...core.case import Tier
from ...core.operation import Json, Operation, Schema
from ...core.redaction import Redactor
from ...fuzzer.values import branches

PER_CALL = 6
_MAX_FIELDS, _MAX_OPTIONAL, _MAX_DEPTH = 12, 3, 3
_TYPES = ("object", "array", "string", "integer", "number", "boolean")

_JsonText = Annotated[
    str, BeforeValidator(lambda it: it if isinstance(it, str) else json.dumps(it))
]


class Patch(BaseModel):
    body: _JsonText = ""
    query: _JsonText = ""


def parts(operation: Operation) -> dict[str, Schema]:
    """The parts of a request that an LLM can write."""
    found: dict[str, Schema] = {}
    for body in operation.bodies[:1]:
        if any(kind in body.media_type for kind in ("json", "form", "xml")):
            found["body"] = body.schema
    if query := [it for it in operation.parameters if it.location == "query"]:
        required = [it.name for it in query if it.required]
        found["query"] = {"properties": {it.name: it.schema for it in query}, "required": required}
    return found


def batch_model(
    operation: Operation, tiers: Sequence[Tier], redactor: Redactor, *, as_objects: bool
) -> type[BaseModel]:
    """The limits are in the schema for servers that enforce it, and checked case by case too."""
    fields: dict[str, Any] = {
        "tier": (str, Field(json_schema_extra={"enum": [tier.value for tier in tiers]})),
        "why": (str, ""),
    }
    for name, schema in parts(operation).items():
        form = _skeleton(schema, operation.defs, redactor) if as_objects else {"type": "string"}
        fields[name] = (Annotated[_JsonText, WithJsonSchema(form)], "")
    case: Any = create_model("Case", **fields)
    bounded = Field(json_schema_extra={"minItems": 1, "maxItems": PER_CALL})
    return create_model("Cases", cases=(list[case], bounded))


def _skeleton(
    schema: Schema, defs: Mapping[str, Schema], redactor: Redactor, depth: int = 0
) -> dict[str, Json]:
    """Names and types alone: the required fields, or else the first few."""
    choices = [it for it in branches(schema, defs) if it.get("type") != "null"]
    choice = choices[0] if choices and depth <= _MAX_DEPTH else {}
    declared = choice.get("type", "object" if "properties" in choice else "string")
    kind = next((it for it in _TYPES if it in declared), "string")
    if kind == "array":
        return {
            "type": kind,
            "items": _skeleton(choice.get("items", {}), defs, redactor, depth + 1),
        }
    if kind != "object":
        return {"type": kind}
    known = {k: v for k, v in choice.get("properties", {}).items() if redactor.text(k) == k}
    names = [it for it in choice.get("required", ()) if it in known] or [*known][:_MAX_OPTIONAL]
    fields = {it: _skeleton(known[it], defs, redactor, depth + 1) for it in names[:_MAX_FIELDS]}
    return {"type": kind, "properties": fields}
