"""XML bodies, laid out as the schema's `xml` keyword says."""

from html import escape

from ...core.operation import Json, Schema
from ...core.template import as_text, utf8
from ..values import Shape, Shapes
from ..values.shapes import child

_NIL = ' xsi:nil="true" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
# A parser would turn these into spaces or line feeds if they were written as they are.
_WHITE_SPACE = str.maketrans({"\r": "&#13;", "\n": "&#10;", "\t": "&#9;"})


def to_xml(shapes: Shapes, schema: Schema, value: Json) -> bytes:
    document = _element(shapes, shapes.select(schema, value), "root", value, is_root=True)
    return utf8(f'<?xml version="1.0" encoding="UTF-8"?>{document}')


def _text(value: Json) -> str:
    return escape(as_text(value)).translate(_WHITE_SPACE)


def _named(hints: Shape, fallback: str) -> tuple[str, str]:
    """A qualified name, and the declaration of its namespace."""
    name = hints.get("name", fallback)
    prefix, namespace = hints.get("prefix"), hints.get("namespace")
    if not namespace:
        return name, ""  # a prefix that nothing declares would make the document unreadable
    declaration = f' xmlns{f":{prefix}" if prefix else ""}="{escape(namespace)}"'
    return f"{prefix}:{name}" if prefix else name, declaration


def _element(shapes: Shapes, shape: Shape, key: str, value: Json, is_root: bool = False) -> str:
    hints = shape.get("xml", {})
    name, declaration = _named(hints, key)
    attributes = {declaration: None}  # an ordered set: two attributes may share a namespace
    if isinstance(value, list):
        wrapped = is_root or hints.get("wrapped") or hints.get("nodeType") == "element"
        item_key = hints.get("name", key) if wrapped else key
        inner = "".join(
            _element(shapes, shapes.select(child(shape, at), item), item_key, item)
            for at, item in enumerate(value)
        )
        if not wrapped:
            return inner
    elif isinstance(value, dict):
        inner = ""
        for field, item in value.items():
            part = shapes.select(child(shape, field), item)
            own = part.get("xml", {})
            if own.get("attribute") or own.get("nodeType") == "attribute":
                label, namespace = _named(own, field)
                attributes |= {namespace: None, f' {label}="{_text(item)}"': None}
            elif own.get("nodeType") in ("text", "cdata"):
                inner += _text(item)
            else:
                inner += _element(shapes, part, field, item)
    elif value is None:
        return f"<{name}{declaration}{_NIL}/>"
    else:
        inner = _text(value)
    return f"<{name}{''.join(attributes)}>{inner}</{name}>"
