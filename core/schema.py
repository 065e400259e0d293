"""JSON Schema validators that never fetch anything and never refuse a schema.

A validator raises ValueError for a value that it cannot read: text with a lone surrogate, or
nesting hundreds of levels deep.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from jsonschema_rs import Draft202012Validator, JsonTextValidator, Validator, number_format

from .operation import DEFS, Json, Schema

T = TypeVar("T")

INTEGER_FORMATS = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
}

_ONE = frozenset(
    {"items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"}
    | {"unevaluatedItems", "unevaluatedProperties", "contentSchema"}
)
_LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_MAPS = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs"})
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")

# Spellings that browsers or other languages accept, and the validator's strict grammar does not.
_RESPELLINGS = (
    (r"(\\[wds])-(?!\])", r"\1\\-"),
    (r"(?<!\\)-(\\[wds])", r"\\-\1"),
    (r"(?<!\\)\\A", "^"),
    (r"(?<!\\)\\[zZ]", "$"),
    (r"\[\^\]", r"[\\s\\S]"),
    (r"(?<![\\pPu])\{(?!\d+,?\d*\})", r"\\{"),
)


def _within(low: int, high: int) -> Callable[..., bool]:
    return number_format(lambda number: low <= number <= high)


_FORMATS: dict[str, Callable[..., bool]] = {
    "byte": lambda text: _BASE64.fullmatch(text) is not None,
    **{name: _within(*bounds) for name, bounds in INTEGER_FORMATS.items()},
}


def compile_schema(schema: Schema, defs: Mapping[str, Schema], *, formats: bool) -> Validator:
    """A keyword that cannot be compiled, such as a broken pattern, is left out."""
    return _build(lambda root: _compile(root, formats), schema, defs)


def compile_text_schema(schema: Schema, defs: Mapping[str, Schema]) -> JsonTextValidator:
    """The same for JSON that is still text. Formats are not checked."""
    return _build(
        lambda root: JsonTextValidator(root, validate_formats=False, offline=True), schema, defs
    )


def _build(make: Callable[[Schema], T], schema: Schema, defs: Mapping[str, Schema]) -> T:
    reached = _reachable(schema, defs)
    root = {**schema, "$defs": reached} if reached and isinstance(schema, dict) else schema
    try:
        return make(root)
    except ValueError:
        pass
    try:
        return make(_mended(root))
    except ValueError:  # nested too deeply for the validator
        return make(True)


@lru_cache(maxsize=4096)
def usable_pattern(pattern: str) -> str | None:
    """The pattern as the validator reads it, or None when it is not a regular expression."""
    if _compiles({"pattern": pattern}):
        return pattern
    for old, new in _RESPELLINGS:
        pattern = re.sub(old, new, pattern)
    return pattern if _compiles({"pattern": pattern}) else None


def _compile(schema: Schema, formats: bool = False) -> Validator:
    return Draft202012Validator(schema, formats=_FORMATS, validate_formats=formats, offline=True)


def _compiles(schema: Schema) -> bool:
    try:
        _compile(schema)
    except ValueError:
        return False
    return True


def _subschemas(schema: dict[str, Any]) -> Iterator[Json]:
    for keyword, value in schema.items():
        if keyword in _ONE:
            yield value
        elif keyword in _LISTS and isinstance(value, list):
            yield from value
        elif keyword in _MAPS and isinstance(value, dict):
            yield from value.values()


def _reachable(schema: Schema, defs: Mapping[str, Schema]) -> dict[str, Schema]:
    reached: dict[str, Schema] = {}
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            pending.extend(_subschemas(node))
            name = str(node.get("$ref", "")).removeprefix(DEFS)
            if name and name not in reached:
                reached[name] = defs.get(name, True)
                pending.append(reached[name])
    return reached


def _mended(schema: Json) -> Schema:
    if not isinstance(schema, dict):
        return schema is not False
    mended: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _ONE:
            mended[keyword] = _mended(value)
        elif keyword in _LISTS and isinstance(value, list) and value:
            mended[keyword] = [_mended(item) for item in value]
        elif keyword in _MAPS and isinstance(value, dict):
            rename = usable_pattern if keyword == "patternProperties" else str
            named = {rename(key): _mended(item) for key, item in value.items()}
            mended[keyword] = {key: item for key, item in named.items() if key is not None}
        elif keyword == "pattern" and isinstance(value, str):
            mended[keyword] = usable_pattern(value) or ""
        elif str(value).startswith(DEFS) if keyword == "$ref" else _compiles({keyword: value}):
            mended[keyword] = value
    return mended
