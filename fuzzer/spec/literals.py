"""Values that a document spells out: examples, defaults, enum members and bounds."""

import math
from collections.abc import Collection

from ...core.case import ABSENT
from ...core.operation import Json
from .nodes import DocNode
from .references import RefResolver
from .yaml_reader import plain_scalar

# Past these a value is of no use as a request, and would strain whatever walks it.
_MAX_LEVELS = 64
_MAX_PARTS = 20_000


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
