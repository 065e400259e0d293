"""The keywords of one schema that hold no other schema, as JSON Schema 2020-12 spells them."""

import re
from typing import Any

from ...core.case import ABSENT
from ...core.schema import usable_pattern
from .literals import as_type, examples_of, number
from .nodes import DocNode, brief
from .references import RefResolver

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
# What authors write in place of a type: the type, and the format that it implies.
_MEANT = {
    **{name: (name, "") for name in _TYPES},
    **dict.fromkeys(("int", "long", "short", "uint", "bigint"), ("integer", "")),
    **dict.fromkeys(("float", "double", "decimal", "numeric"), ("number", "")),
    **dict.fromkeys(("str", "text", "char", "enum"), ("string", "")),
    **dict.fromkeys(("dict", "map", "hash"), ("object", "")),
    **dict.fromkeys(("list", "set"), ("array", "")),
    **dict.fromkeys(("file", "binary"), ("string", "binary")),
    **{name: ("integer", name) for name in ("int32", "int64")},
    **{name: ("string", name) for name in ("date", "date-time", "time", "uuid", "email", "uri")},
    "bool": ("boolean", ""),
    "datetime": ("string", "date-time"),
    "url": ("string", "uri"),
    "none": ("null", ""),
}
_COUNTS = frozenset(
    f"{end}{what}"
    for end in ("min", "max")
    for what in ("Length", "Items", "Properties", "Contains")
)
_TEXTS = frozenset(("title", "description", "format", "contentMediaType", "contentEncoding"))
_FLAGS = frozenset(("uniqueItems", "readOnly", "writeOnly", "deprecated"))
_REGEX_LITERAL = re.compile(r"/(\^.*\$)/[gu]*", re.S)
_QUOTED = re.compile(r"(?<!\\)\\Q(.*?)\\E")  # literal text, in Java and Go
_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")


def plain_keywords(node: DocNode, refs: RefResolver, dialect: str) -> dict[str, Any]:
    schema = _type(node, dialect)
    types = types_of(schema)
    for key in node.value:
        if key in _TEXTS and (text := node[key].text()):
            schema[key] = text
        elif key in _FLAGS and node[key].flag():
            schema[key] = True
        elif key in _COUNTS or key == "multipleOf":
            _count(node[key], key, schema)
        elif key in ("default", "const") and (value := as_type(node[key], types)) is not ABSENT:
            schema[key] = value
        elif key == "pattern" and (source := pattern(node[key], node[key].text())):
            schema[key] = source
        elif key == "enum":
            _enum(refs.follow(node[key]), schema, dialect)
        elif key == "xml":
            entries = node[key].entries()
            schema[key] = {k: v.value for k, v in entries if isinstance(v.value, str | bool)}
    if schema.get("contentEncoding") == "binary":  # no encoding at all: a file
        schema["format"] = schema.pop("contentEncoding")
    _bound(node, schema, "minimum", "exclusiveMinimum")
    _bound(node, schema, "maximum", "exclusiveMaximum")
    if examples := examples_of(node, refs, types):
        schema["examples"] = examples
    return schema


def types_of(schema: Any) -> list[str]:
    declared = schema.get("type", []) if isinstance(schema, dict) else []
    return [declared] if isinstance(declared, str) else list(declared)


def pattern(node: DocNode, source: str) -> str:
    """`source` as a validator can use it. Otherwise warns at `node`, and gives nothing."""
    if found := _REGEX_LITERAL.fullmatch(source):
        node.warn("a pattern has no slashes around it; read without them")
        source = found[1]
    source = _QUOTED.sub(lambda quoted: _SPECIAL.sub(r"\\\g<0>", quoted[1]), source)
    if (usable := usable_pattern(source)) is not None:
        return usable
    node.warn(f"{brief(source)} is not a regular expression that can be checked; ignored")
    return ""


def _type(node: DocNode, dialect: str) -> dict[str, Any]:
    declared = node.value.get("type")
    if declared is None:
        return {}
    if declared in _TYPES:
        return {"type": declared}
    schema: dict[str, Any] = {}
    types = []
    for entry in node["type"].elements() if isinstance(declared, list) else [node["type"]]:
        word = "null" if entry.value is None else entry.text()
        meant, implied = _MEANT.get(word.strip().lower(), ("", ""))
        if not meant:
            entry.warn(f"{brief(entry.value)} is not a type; any type is allowed")
            return {}
        if meant != word and (word, dialect) != ("file", "2.0"):
            entry.warn(f"{brief(word)} is not a type; read as {meant}")
        if implied:
            schema["format"] = implied
        types.append(meant)
    if types := list(dict.fromkeys(types)):
        schema["type"] = types[0] if len(types) == 1 else types
    return schema


def _number(node: DocNode) -> int | float | None:
    value = number(node.value)
    if isinstance(node.value, str) and value is not None:
        node.warn(f"should be a number, not text; read as {value}")
    elif value is None and node.value is not None:
        node.warn(f"should be a finite number, not {brief(node.value)}; ignored")
    return value


def _count(node: DocNode, key: str, schema: dict[str, Any]) -> None:
    value = _number(node)
    if value is None:
        return
    if key == "multipleOf" and value > 0:
        schema[key] = value
    elif key != "multipleOf" and value >= 0 and value == int(value):
        schema[key] = min(int(value), 2**63 - 1)
    else:
        node.warn(f"cannot be {value}; ignored")


def _bound(node: DocNode, schema: dict[str, Any], inclusive: str, exclusive: str) -> None:
    """Older dialects say `exclusiveMinimum: true` beside `minimum`; newer ones give a number."""
    if inclusive in node and (value := _number(node[inclusive])) is not None:
        schema[inclusive] = value
    if exclusive not in node:
        return
    if node[exclusive].text().lower() in ("true", "false"):
        if node[exclusive].flag() and inclusive in schema:
            schema[exclusive] = schema.pop(inclusive)
    elif (value := _number(node[exclusive])) is not None:
        schema[exclusive] = value


def _enum(node: DocNode, schema: dict[str, Any], dialect: str) -> None:
    members = []
    for entry in node.elements():
        value = as_type(entry, types_of(schema))
        if value is ABSENT:
            entry.warn("is not a value that can be sent; ignored")
            continue
        if isinstance(value, str) != isinstance(entry.value, str):
            node.warn(f"{brief(entry.value)} is not of the declared type; read as {brief(value)}")
        members.append(value)
    if members:
        schema["enum"] = members
    elif node.value == [] and dialect >= "3.1":  # earlier dialects forbid it
        schema["enum"] = []
        node.warn("is empty, so no value is valid there")
    else:
        node.warn("is empty; ignored")
