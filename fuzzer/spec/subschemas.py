"""Ways through schemas that are already converted."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...core.operation import DEFS, Schema

# Keywords by what they hold: a schema, a list of schemas, or schemas by name.
SINGLE = frozenset(
    {
        "items",
        "additionalProperties",
        "propertyNames",
        "contains",
        "contentSchema",
        "not",
        "if",
        "then",
        "else",
    }
    | {"unevaluatedItems", "unevaluatedProperties"}
)
LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
MAPS = frozenset({"properties", "patternProperties", "dependentSchemas"})
ALL = SINGLE | LISTS | MAPS
# Those that describe the same value as the schema that holds them, and not a part of it.
IN_PLACE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})


def target(schema: Schema) -> str:
    """The name of the definition that `schema` refers to, if any."""
    return str(schema.get("$ref", "")).removeprefix(DEFS) if isinstance(schema, dict) else ""


def within(
    schema: Schema, keywords: Collection[str] = ALL, defs: Mapping[str, Schema] | None = None
) -> Iterator[dict[str, Any]]:
    """`schema` and all under it by way of `keywords`. Given `defs`, also through references."""
    pending, followed = [schema], set()
    while pending:
        part = pending.pop()
        if isinstance(part, bool):
            continue
        yield part
        for key, value in part.items():
            if key in keywords:
                pending += [value] if key in SINGLE else value if key in LISTS else value.values()
        if defs is not None and (name := target(part)) and name not in followed:
            followed.add(name)
            pending.append(defs[name])


def merged_parts(schema: Schema, defs: Mapping[str, Schema]) -> Iterator[dict[str, Any]]:
    """The schemas that all hold for a value of `schema`."""
    return within(schema, ("allOf",), defs)


def with_users(names: list[str], users: dict[str, list[str]]) -> set[str]:
    """These definitions, and all that refer to one of them, however indirectly."""
    pending, found = list(names), set()
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += users.get(name, [])
    return found
