"""Inheritance among closed objects, which .NET's generators write and JSON Schema rules out.

`additionalProperties: false` forbids even what another member of the same `allOf` declares. Where
that cannot be meant, the members are opened and the whole is closed with `unevaluatedProperties`.
"""

from collections import deque
from typing import Any

from ...core.operation import DEFS, Schema
from .schemas import Schemas
from .subschemas import merged_parts, target

_CLOSERS = ("additionalProperties", "unevaluatedProperties")


def close_as_a_whole(schemas: Schemas) -> None:
    defs, written = schemas.defs, dict(schemas.defs)
    wanted: deque[str] = deque()

    def opened(schema: dict[str, Any]) -> dict[str, Any]:
        result = {k: v for k, v in schema.items() if k not in _CLOSERS or v is not False}
        if "allOf" in schema:
            result["allOf"] = [opened(it) if isinstance(it, dict) else it for it in schema["allOf"]]
        if name := target(schema):
            wanted.append(name)
            result["$ref"] = f"{DEFS}{name}@open"
        return result

    for name, schema in written.items():
        if isinstance(schema, dict) and _forbids_its_own(name, written):
            schemas.sources[name].warn(
                "additionalProperties: false forbids inherited or added fields; they are allowed"
            )
            defs[name] = opened(schema) | {"unevaluatedProperties": False}
    while wanted:
        if f"{(name := wanted.popleft())}@open" not in defs:
            schema = written[name]
            defs[f"{name}@open"] = opened(schema) if isinstance(schema, dict) else schema


def _forbids_its_own(name: str, defs: dict[str, Schema]) -> bool:
    """One closed member may be there to narrow the others. Two, or a required field, cannot be."""
    parts = list(merged_parts(defs[name], defs))
    closed = [
        part
        for part in parts
        if part.get("additionalProperties") is False and "patternProperties" not in part
    ]
    if not closed:
        return False
    if f"{name}@base" in defs:  # its heirs stand among its alternatives
        return True
    declared = {field for part in parts for field in part.get("properties", ())}
    if len(closed) == 1:
        declared &= {field for part in parts for field in part.get("required", ())}
    return any(not declared.issubset(part.get("properties", ())) for part in closed)
