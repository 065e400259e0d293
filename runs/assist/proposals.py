"""The forms in which an LLM is asked for proposals, and its answers as request inputs.

Strict modes cannot describe "any JSON", so a payload travels as a string of JSON text. A small
model writes prose there instead. It is then held to an object of the main fields, which it can
fill but not break.

A proposal is data, and is trusted with nothing:
- It gives query and body values only. The operation, path, headers and cookies are never its own.
- Whatever it says of an ID or a secret is replaced by Rubric's value, and so is every host.
- Its tier is checked against the schema, never taken on its word.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, NoReturn

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, create_model

from ...core.case import ABSENT, Case, Inputs, Spot, Tier, spot_name, walk
from ...core.operation import Json, Operation, Schema
from ...core.redaction import MASK, Redactor, is_secret_name
from ...fuzzer.cases import OperationCases
from ...fuzzer.values import Shapes, branches
from ...fuzzer.values.hosts import made_safe
from ...fuzzer.values.meanings import is_reference
from ...fuzzer.wire import Unsendable, encode

PER_CALL = 6
_MAX_FIELDS, _MAX_OPTIONAL, _MAX_FORM_DEPTH = 12, 3, 3
_TYPES = ("object", "array", "string", "integer", "number", "boolean")

_JsonText = Annotated[
    str, BeforeValidator(lambda it: it if isinstance(it, str) else json.dumps(it))
]
_MAX_DEPTH = 20
_MAX_SUSPECTS = 100
_OVERRIDES = {"_method", "_httpmethod", "x-http-method-override"}  # would change the operation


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
    choice = choices[0] if choices and depth <= _MAX_FORM_DEPTH else {}
    declared = choice.get("type", "object" if "properties" in choice else "string")
    kind = next((it for it in _TYPES if it in declared), "string")
    if kind == "array":
        items = _skeleton(choice.get("items", {}), defs, redactor, depth + 1)
        return {"type": kind, "items": items}
    if kind != "object":
        return {"type": kind}
    known = {k: v for k, v in choice.get("properties", {}).items() if redactor.text(k) == k}
    names = [it for it in choice.get("required", ()) if it in known] or [*known][:_MAX_OPTIONAL]
    fields = {it: _skeleton(known[it], defs, redactor, depth + 1) for it in names[:_MAX_FIELDS]}
    return {"type": kind, "properties": fields}


class Unfit(Exception):
    """Why a proposal is dropped, in words that the LLM gets back."""


class NotJson(Unfit):
    """It holds other text where JSON belongs."""


def parse(part: str, text: str) -> Json:
    """The JSON in one part of a proposal, or ABSENT when the part is blank."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    if not text.strip():
        return ABSENT
    try:
        value = json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError):
        raise NotJson(f"its {part} is not JSON text") from None
    if any(len(spot) > _MAX_DEPTH for spot, _ in walk(value)):
        raise Unfit(f"its {part} is nested too deeply")
    if part == "query" and not isinstance(value, dict | None):
        raise Unfit("its query is not a JSON object")
    return value


def admit(cases: OperationCases, base: Inputs, query: Json, body: Json, named: str = "") -> Inputs:
    """`base` with the proposed query laid over its own, and the proposed body for its own.

    A name that the document does not declare is dropped, unless `base` or the text `named` has it.
    """
    operation = cases.operation
    shapes = Shapes(operation.defs)
    declared = {it.name: it.schema for it in operation.parameters if it.location == "query"}
    proposed = _known(query if isinstance(query, dict) else {}, {**base.query, **declared}, named)
    safe = {
        name: made_safe(shapes, declared.get(name, {}), name, value)
        for name, value in proposed.items()
    }
    inputs = replace(base, query={**base.query, **safe})
    if operation.bodies and body is not ABSENT:
        sent = next((it for it in operation.bodies if it.media_type == base.media_type), None)
        sent = sent or operation.bodies[0]
        if isinstance(body, dict):
            choices = branches(sent.schema, operation.defs)
            fields = {name: None for choice in choices for name in choice.get("properties", ())}
            own = base.body if isinstance(base.body, dict) else {}
            body = _known(body, {**own, **(fields or body)}, named)
        safe_body = made_safe(shapes, sent.schema, "", body)
        inputs = replace(inputs, body=safe_body, media_type=sent.media_type)
    inputs = _with_own_values(cases, base, inputs)
    try:
        encode(operation, inputs)
    except Unsendable as error:
        raise Unfit(f"it cannot be sent: {error}") from None
    return inputs


def labelled(cases: OperationCases, base: Inputs, inputs: Inputs, tier: Tier, why: str) -> Case:
    """The proposal as a case, if its tier is true of it."""
    violation = cases.violation(inputs)
    endpoint = cases.operation.endpoint
    if tier is not Tier.MALFORMED:
        if violation:
            raise Unfit(f"it breaks the schema: {violation}")
        return Case(endpoint, tier, why, inputs, origin="llm")
    if not violation:
        raise Unfit("it is valid, and must break the schema in one field")
    for spot, mended in islice(_mendings(cases, base, inputs), _MAX_SUSPECTS):
        if cases.violation(mended) is None:
            return Case(endpoint, tier, violation, inputs, changed=spot, origin="llm")
    raise Unfit(f"it must break the schema in just one field, and does in more: {violation}")


def patched(value: Json, patch: Json) -> Json:
    """JSON Merge Patch: objects are merged, and null removes."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(value) if isinstance(value, dict) else {}
    for name, change in patch.items():
        if change is None:
            merged.pop(name, None)
        else:
            merged[name] = patched(merged.get(name), change)
    return merged


def _known(given: Mapping[str, Json], names: Mapping[str, object], named: str) -> dict[str, Json]:
    return {
        name: value
        for name, value in given.items()
        if (name in names or (name and name in named)) and name.lower() not in _OVERRIDES
    }


def _with_own_values(cases: OperationCases, base: Inputs, inputs: Inputs) -> Inputs:
    settled: Spot = ("",)
    for spot, value in list(inputs.walk()):
        if spot[: len(settled)] == settled or value == base.get(spot):
            continue
        name = spot[-1] if isinstance(spot[-1], str) and len(spot) > 1 else ""
        if is_secret_name(name) or is_reference(name) or (isinstance(value, str) and MASK in value):
            own = base.get(spot)
            if own is ABSENT:
                own = cases.value_for(inputs, spot)
            inputs = inputs.with_value(spot, own)
            settled = spot
    return inputs


def _mendings(cases: OperationCases, base: Inputs, inputs: Inputs) -> Iterator[tuple[Spot, Inputs]]:
    """The request with one field put right, for each field that might be the broken one."""
    spots = {spot for request in (base, inputs) for spot, _ in request.walk()}
    for spot in sorted(spots, key=lambda spot: (-len(spot), spot_name(spot))):
        holder = inputs.get(spot[:-1]) if len(spot) > 1 else None
        fits = isinstance(holder, list if isinstance(spot[-1], int) else Mapping)
        whole_body = spot == ("body",) and not isinstance(inputs.body, dict)
        if (fits or whole_body) and inputs.get(spot) != base.get(spot):
            yield spot, inputs.with_value(spot, cases.value_for(inputs, spot))
