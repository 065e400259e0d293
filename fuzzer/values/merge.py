"""One schema that asks what two schemas ask together.

Keywords that cannot be folded into one, such as two patterns, wait in the result's `allOf`.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from ...core.operation import Json

# A schema whose own `$ref` and `allOf` have been folded in. Its subschemas are untouched.
Shape: TypeAlias = dict[str, Any]

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_KEPT_APART = (
    ("oneOf",),
    ("anyOf",),
    ("if", "then", "else"),
    ("contains", "minContains", "maxContains"),
    ("not",),
    ("pattern",),
)


def as_list(value: Json) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _both(first: Json, second: Json) -> Json:
    if first is False or second is False:
        return False
    return first if first is second or second is True else {"allOf": [first, second]}


def _by_key(join: Callable[[Json, Json], Json]) -> Callable[[Json, Json], Json]:
    return lambda first, second: {
        **first,
        **{key: join(first[key], item) if key in first else item for key, item in second.items()},
    }


def _union(first: list[Json], second: list[Json]) -> list[Json]:
    return first + [item for item in second if item not in first]


def _types(first: Json, second: Json) -> Json:
    left, right = as_list(first), as_list(second)
    common = [name for name in left if name in right]
    if not common and {"integer", "number"} <= {*left, *right}:
        return "integer"
    return common[0] if len(common) == 1 else common or first


def _multiple(first: Json, second: Json) -> Json:
    whole = isinstance(first, int) and isinstance(second, int)
    return math.lcm(first, second) if whole else max(first, second)


_JOINS: dict[str, Callable[[Json, Json], Json]] = {
    **dict.fromkeys(_LOWER, max),
    **dict.fromkeys(_UPPER, min),
    **dict.fromkeys(("items", "additionalProperties", "propertyNames"), _both),
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas"), _by_key(_both)),
    **dict.fromkeys(("required", "examples", "allOf"), _union),
    "dependentRequired": _by_key(_union),
    "type": _types,
    "enum": lambda first, second: [item for item in first if item in second],
    "multipleOf": _multiple,
    "uniqueItems": max,
    "xml": lambda first, second: {**second, **first},
}


def merge(first: Shape, second: Shape) -> Shape:
    """Where the two differ in an annotation, such as `default`, the first wins."""
    if not first or not second:
        return first or second
    merged, rest = dict(first), dict(second)
    for group in _KEPT_APART:
        if group[0] in first and group[0] in rest:
            apart = {keyword: rest.pop(keyword) for keyword in group if keyword in rest}
            if any(first.get(keyword) != item for keyword, item in apart.items()):
                merged["allOf"] = [*merged.get("allOf", ()), apart]
    for keyword, item in rest.items():
        if keyword not in merged:
            merged[keyword] = item
        elif keyword in _JOINS:
            merged[keyword] = _JOINS[keyword](merged[keyword], item)
    for side in (first, second):
        # A closed object forbids even the properties that its partner declares.
        if side.get("additionalProperties") is False and "patternProperties" not in side:
            allowed = side.get("properties", {}).keys() | merged.get("required", ())
            declared = merged.get("properties", {})
            merged["properties"] = {key: declared[key] for key in declared if key in allowed}
    return merged


def clauses(shape: Shape, keyword: str) -> list[Shape]:
    """The shape itself and its waiting parts, as far as they hold `keyword`."""
    return [part for part in (shape, *shape.get("allOf", ())) if keyword in part]


def without(shape: Shape, clause: Shape, *keywords: str) -> Shape:
    """The shape less one of its clauses."""
    if clause is shape:
        return {keyword: item for keyword, item in shape.items() if keyword not in keywords}
    return {**shape, "allOf": [part for part in shape["allOf"] if part is not clause]}
