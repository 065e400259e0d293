"""Files in request bodies, however a document spells them."""

import re
from dataclasses import replace

from ...core.operation import Body, Encoding, Schema
from .schemas import Schemas
from .subschemas import merged_parts

_RAW = re.compile(r"image/|application/(octet-stream|pdf|(x-)?(g?zip|tar))")
_FILE = {"type": "string", "format": "binary"}


def is_file(schema: Schema, schemas: Schemas) -> bool:
    """A file, or an array of them."""
    return any(
        isinstance(rule, dict) and rule.get("format") == "binary"
        for part in merged_parts(schema, schemas.defs)
        for rule in (part, part.get("items"))
    )


def is_misfiled_upload(schema: Schema, schemas: Schemas) -> bool:
    """springdoc lists a form of nothing but files as JSON, unless its author says otherwise."""
    fields = schema.get("properties", {}) if isinstance(schema, dict) else {}
    return bool(fields) and all(is_file(rule, schemas) for rule in fields.values())


def with_file_types(body: Body, schemas: Schemas) -> Body:
    """A file's schema learns its media type, so that a PNG is generated where one is announced."""
    if _RAW.match(body.media_type) and _is_any_bytes(body.schema):
        body = replace(body, schema=_FILE)
    if is_file(body.schema, schemas):
        note = _typed(body.schema, body.media_type, schemas)
        return replace(body, schema={"allOf": [body.schema], **note})
    files = {
        name: _typed(rule, stated, schemas)
        for part in merged_parts(body.schema, schemas.defs)
        for name, rule in part.get("properties", {}).items()
        if (stated := body.encoding.get(name, Encoding()).content_type) and is_file(rule, schemas)
    }
    return replace(body, schema={"allOf": [body.schema], "properties": files}) if files else body


def _is_any_bytes(schema: Schema) -> bool:
    """No schema, or the list of integers that stands for `Vec<u8>` and `[]byte`."""
    if isinstance(schema, bool):
        return schema
    items = schema.get("items")
    return not schema or (isinstance(items, dict) and items.get("type") == "integer")


def _typed(schema: Schema, media_type: str, schemas: Schemas) -> dict[str, object]:
    note: dict[str, object] = {"contentMediaType": media_type}
    is_list = any("items" in part for part in merged_parts(schema, schemas.defs))
    return {"items": note} if is_list else note
