"""The keywords of one schema that hold no other schema, as JSON Schema 2020-12 spells them.

Their values are literals: examples, defaults, enum members and bounds.
"""

import math
import re
from collections.abc import Collection
from typing import Any

from ...core.case import ABSENT
from ...core.operation import Json
from ...core.schema import usable_pattern
from .nodes import DocNode, brief
from .references import RefResolver
from .yaml_reader import plain_scalar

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

# Past these a value is of no use as a request, and would strain whatever walks it.
_MAX_LEVELS = 64
_MAX_PARTS = 20_000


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


def literal(value: Json) -> Json:
    """A copy that JSON can hold, or ABSENT."""
    parts = 0

    def copy(item: Json, level: int) -> Json:
        nonlocal parts
        parts += 1
        if parts > _MAX_PARTS or level > _MAX_LEVELS:
            raise ValueError
        if isinstance(item, dict):
            return {key: copy(child, level + 1) for key, child in item.items()}
        if isinstance(item, list):
            return [copy(child, level + 1) for child in item]
        if isinstance(item, float):
            if not math.isfinite(item):
                raise ValueError
            return float(item)
        return item

    try:
        return copy(value, 0)
    except ValueError:
        return ABSENT


def as_type(node: DocNode, types: Collection[str]) -> Json:
    """A literal as the declared type would have it: `5` as a string, `"5"` as an integer."""
    value = node.value
    if not types or value is None or isinstance(value, dict | list) or _fits(value, types):
        return literal(value)
    if "string" in types:
        return node.text()
    if isinstance(value, str):
        read = number(value) if number(value) is not None else plain_scalar(value)
        if _fits(read, types):
            return literal(read)
    return literal(value)


def number(value: Json) -> int | float | None:
    """A finite number, also when it was written in quotes."""
    if isinstance(value, str):
        for kind in (int, float):
            try:
                return number(kind(value))
            except ValueError:
                continue
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1.8e308:
        return None
    return float(value) if isinstance(value, float) else value


def examples_of(node: DocNode, refs: RefResolver, types: Collection[str] = ()) -> list[Json]:
    """The examples of a schema, parameter or media type, however its dialect spells them."""
    found = []
    for key in ("example", "x-example"):
        if key in node:
            only_a_reference = "$ref" in node[key] and len(node[key].value) == 1
            found.append(refs.follow(node[key]) if only_a_reference else node[key])
    for key in ("examples", "x-examples"):
        if key in node:
            found += _several(refs.follow(node[key]), refs)
    values = (as_type(example, types) for example in found if example.value is not None)
    return [value for value in values if value is not ABSENT]


def _several(node: DocNode, refs: RefResolver) -> list[DocNode]:
    if not isinstance(node.value, dict):
        return node.elements()
    found = []
    for _, entry in node.entries():
        example = refs.follow(entry)
        if "dataValue" in example or "value" in example:
            found.append(example["dataValue" if "dataValue" in example else "value"])
        elif not any(key in example for key in ("externalValue", "serializedValue", "summary")):
            found.append(example)
    return found


def _fits(value: Json, types: Collection[str]) -> bool:
    if isinstance(value, bool):
        return "boolean" in types
    if isinstance(value, int | float):
        whole = isinstance(value, int) or value.is_integer()
        return "number" in types or (whole and "integer" in types)
    return isinstance(value, str) and "string" in types
