"""Request bodies: OpenAPI 3's `requestBody`, and Swagger's `body` and `formData` parameters."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...core.operation import Body, Encoding, Schema, type_name
from .keywords import examples_of, types_of
from .nodes import DocNode, brief
from .parameters import TOKEN, style_of, value_schema
from .schemas import Schemas
from .subschemas import merged_parts, target

JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_BINARY = "application/octet-stream"
_MEDIA_TYPE = re.compile(rf"{TOKEN.pattern}/{TOKEN.pattern}( *;[ -~]*)?")
_PREFERRED = (f"^{JSON}", "json", _FORM, _MULTIPART, "xml", "^text/", "")
_FOR_RANGE = {"text": "text/plain", "image": "image/png", "multipart": _MULTIPART}
_RAW = re.compile(r"image/|application/(octet-stream|pdf|(x-)?(g?zip|tar))")
_FILE = {"type": "string", "format": "binary"}


def read_bodies(
    operation: DocNode, declared: dict[tuple[str, str], DocNode], schemas: Schemas
) -> tuple[Body, ...]:
    """One for each media type, the easiest to generate and check first."""
    fields = {name: node for (where, name), node in declared.items() if where == "formData"}
    body = declared.get(("body", ""))
    if operation["requestBody"].value:
        bodies = list(_request_body(operation["requestBody"], schemas))
    elif body is not None or fields:
        if schemas.dialect != "2.0":
            first = next(iter(fields.values())) if body is None else body
            first["in"].warn("is Swagger 2's way to declare a body; read as a requestBody")
        consumes = media_types(operation, "consumes", schemas)
        if body is None:
            bodies = _form(fields, consumes, schemas)
        else:
            bodies = _body_parameter(body, consumes, schemas)
    else:
        return ()
    by_type: dict[str, Body] = {}
    for each in sorted(bodies, key=_preference):
        by_type.setdefault(
            each.media_type, _with_file_types(_with_root_element(each, schemas), schemas)
        )
    return tuple(by_type.values())


def media_types(operation: DocNode, key: str, schemas: Schemas) -> list[str]:
    """Swagger's `consumes` or `produces`: the operation's own, or else the document's."""
    holder = operation if key in operation else schemas.refs.root
    return [media_type(entry, entry.text()) for entry in holder[key].elements()]


def media_type(node: DocNode, text: str) -> str:
    if _MEDIA_TYPE.fullmatch(text.strip()):
        return text.strip()
    node.warn(f"{brief(text)} is not a media type; read as {JSON}")
    return JSON


def content_schema(media: DocNode, schemas: Schemas) -> Schema:
    if "itemSchema" in media and "schema" not in media:
        return {"type": "array", "items": schemas.convert(media["itemSchema"])}
    if "schema" not in media and ("type" in media or "properties" in media):
        media.warn("should have its schema under `schema`; read so")
        return schemas.convert(media)
    return schemas.convert(media["schema"])


def content_of(holder: DocNode, schemas: Schemas) -> Iterator[tuple[str, DocNode, Schema]]:
    """Each media type under `content`, with its description and its schema."""
    for key, entry in schemas.refs.follow(holder["content"]).entries():
        media = schemas.refs.follow(entry)
        if "$ref" in entry and ("type" in media or "properties" in media):
            entry.warn("should have its $ref under `schema`; read so")
            yield media_type(entry, key), entry, schemas.convert(entry)
        else:
            yield media_type(entry, key), media, content_schema(media, schemas)


def _request_body(entry: DocNode, schemas: Schemas) -> Iterator[Body]:
    node = schemas.refs.follow(entry)
    if not node.is_mapping():
        yield Body(JSON, {"type": "object"})
        return
    required = node["required"].flag() if not isinstance(node["required"].value, list) else True
    if "content" not in node and any(key in node for key in ("schema", "type", "properties")):
        node.warn(f"has a schema but no `content`; read as {JSON}")
        yield Body(JSON, content_schema(node, schemas), required)
    for name, media, schema in content_of(node, schemas):
        if name == JSON and _is_misfiled_upload(schema, schemas):
            media.warn(f"cannot carry files; read as {_MULTIPART}")
            name = _MULTIPART
        encoding = {field: _encoding(rule) for field, rule in media["encoding"].entries()}
        examples = tuple(examples_of(media, schemas.refs, types_of(schema)))
        yield Body(_concrete(name, schema, schemas), schema, required, encoding, examples)


def _encoding(node: DocNode) -> Encoding:
    styled = any(key in node for key in ("style", "explode", "allowReserved"))
    style, explode = style_of(node, "query", "3.0") if styled else (None, None)
    first = node["contentType"].text().partition(",")[0].strip()
    content_type = _in_range(media_type(node["contentType"], first), _BINARY) if first else None
    return Encoding(content_type, style, explode, node["allowReserved"].flag())


def _body_parameter(node: DocNode, consumes: list[str], schemas: Schemas) -> list[Body]:
    schema = value_schema(node, schemas, "2.0")
    examples = tuple(examples_of(node, schemas.refs, types_of(schema)))
    return [
        Body(_concrete(name, schema, schemas), schema, node["required"].flag(), {}, examples)
        for name in consumes or ["*/*"]
    ]


def _form(fields: dict[str, DocNode], consumes: list[str], schemas: Schemas) -> list[Body]:
    properties = {key: value_schema(node, schemas, schemas.dialect) for key, node in fields.items()}
    schema: dict[str, Any] = {"type": "object", "properties": properties}
    if required := [name for name, node in fields.items() if node["required"].flag()]:
        schema["required"] = required
    encoding = {
        name: Encoding(None, *style_of(node, "query", "2.0"))
        for name, node in fields.items()
        if "array" in types_of(properties[name]) and not _is_file(properties[name], schemas)
    }
    has_file = any(_is_file(rule, schemas) for rule in properties.values())
    usable = (_MULTIPART,) if has_file else (_FORM, _MULTIPART)
    names = [name for name in consumes if name.lower().startswith(usable)] or usable[:1]
    return [Body(name, schema, bool(required), encoding) for name in names]


def _with_root_element(body: Body, schemas: Schemas) -> Body:
    """An XML body's root element takes the name of its schema, unless the schema gives one."""
    if "xml" not in body.media_type or not target(body.schema) or isinstance(body.schema, bool):
        return body
    definition = schemas.defs[target(body.schema)]
    declared = definition.get("xml", {}) if isinstance(definition, dict) else {}
    xml = {"name": type_name(body.schema["$ref"])} | declared | body.schema.get("xml", {})
    return replace(body, schema=body.schema | {"xml": xml})


def _concrete(name: str, schema: Schema, schemas: Schemas) -> str:
    """A request cannot be sent as a range, such as `*/*`."""
    if "*" not in name:
        return name
    return _in_range(name, _BINARY if _is_file(schema, schemas) else JSON)


def _in_range(name: str, otherwise: str) -> str:
    kind, _, subtype = name.partition(";")[0].strip().partition("/")
    if "*" not in kind + subtype:
        return name
    if "+" in subtype:
        return f"application/{subtype.rpartition('+')[2].replace('*', 'json')}"
    return otherwise if kind in ("*", "application") else _FOR_RANGE.get(kind, _BINARY)


def _preference(body: Body) -> int:
    name = body.media_type.lower().replace("json-patch", "patch")
    return next(rank for rank, sign in enumerate(_PREFERRED) if re.search(sign, name))


def _is_file(schema: Schema, schemas: Schemas) -> bool:
    """A file, or an array of them."""
    return any(
        isinstance(rule, dict) and rule.get("format") == "binary"
        for part in merged_parts(schema, schemas.defs)
        for rule in (part, part.get("items"))
    )


def _is_misfiled_upload(schema: Schema, schemas: Schemas) -> bool:
    """springdoc lists a form of nothing but files as JSON, unless its author says otherwise."""
    fields = schema.get("properties", {}) if isinstance(schema, dict) else {}
    return bool(fields) and all(_is_file(rule, schemas) for rule in fields.values())


def _with_file_types(body: Body, schemas: Schemas) -> Body:
    """A file's schema learns its media type, so that a PNG is generated where one is announced."""
    if _RAW.match(body.media_type) and _is_any_bytes(body.schema):
        body = replace(body, schema=_FILE)
    if _is_file(body.schema, schemas):
        note = _typed(body.schema, body.media_type, schemas)
        return replace(body, schema={"allOf": [body.schema], **note})
    files = {
        name: _typed(rule, stated, schemas)
        for part in merged_parts(body.schema, schemas.defs)
        for name, rule in part.get("properties", {}).items()
        if (stated := body.encoding.get(name, Encoding()).content_type) and _is_file(rule, schemas)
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
