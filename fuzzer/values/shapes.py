"""Schemas made easy to read: references followed, `allOf` merged, alternatives listed.

A shape guides generation, and may be a little stricter or looser than its schema. Whether a value
is valid is always asked of the schema itself.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any, TypeVar, cast

from jsonschema_rs import Validator

from ...core.operation import DEFS, Json, Schema
from ...core.schema import compile_schema
from .merge import Shape as Shape
from .merge import as_list, clauses, merge, without

T = TypeVar("T")

MAX_BRANCHES = 64
NOTHING: Shape = {"not": {}}
_ANNOTATIONS = frozenset({"description", "title", "examples", "default", "deprecated", "xml"})
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
_IMPLIED_TYPES = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "contains"),
    "string": ("pattern", "minLength", "maxLength", "contentMediaType", "contentEncoding"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}


def json_type(value: Json) -> str:
    return "null" if value is None else _JSON_TYPES.get(type(value), "object")


def type_of(shape: Shape) -> str:
    """The type that a shape names or implies, or "" when anything goes."""
    if shape.get("type"):
        return str(as_list(shape["type"])[0])
    if listed := members(shape):
        return json_type(listed[0])
    for name, keywords in _IMPLIED_TYPES.items():
        if any(keyword in shape for keyword in keywords):
            return name
    return ""


def members(shape: Shape) -> list[Json] | None:
    """The only values that a shape allows, null last, or None when it lists none."""
    if "const" in shape:
        return [shape["const"]]
    return sorted(shape["enum"], key=lambda item: item is None) if "enum" in shape else None


@cache
def _pattern(pattern: str) -> Validator:
    return compile_schema({"pattern": pattern}, {}, formats=False)


def matches(pattern: str, text: str) -> bool:
    return _pattern(pattern).is_valid(text.encode(errors="replace").decode())


def child(shape: Shape, key: str | int) -> Schema:
    """The schema of one item or property."""
    rest: Json
    if isinstance(key, int):
        prefix = shape.get("prefixItems", ())
        rest = shape.get("items", shape.get("unevaluatedItems", True))
        found = prefix[key] if key < len(prefix) else rest
    elif key in shape.get("properties", ()):
        found = shape["properties"][key]
    else:
        patterns = shape.get("patternProperties", {})
        matching = (patterns[each] for each in patterns if matches(each, key))
        rest = shape.get("additionalProperties", shape.get("unevaluatedProperties", True))
        found = next(matching, rest)
    return cast(Schema, found)


class Shapes:
    """One document's schemas, each read and compiled once. Results are shared: never edit one."""

    def __init__(self, defs: Mapping[str, Schema]) -> None:
        self._defs = defs
        # Keyed by identity. Each entry keeps its schema alive, so that no identity is reused.
        self._known: dict[tuple[Hashable, int], tuple[Schema, Any]] = {}
        self._opening: set[str] = set()

    def remember(self, topic: Hashable, schema: Schema, work_out: Callable[[], T]) -> T:
        key = (topic, id(schema))
        if key not in self._known:
            self._known[key] = (schema, work_out())
        answer: T = self._known[key][1]
        return answer

    def flat(self, schema: Schema) -> Shape:
        if isinstance(schema, bool):
            return {} if schema else NOTHING
        return self.remember("flat", schema, lambda: self._flatten(schema))

    def branches(self, schema: Schema) -> list[Shape]:
        """One shape for each alternative of `oneOf`, `anyOf` and `type`, but for null."""

        def work_out() -> list[Shape]:
            shape = self.flat(schema)
            return list(islice(self._expand(shape, ()), MAX_BRANCHES)) or [shape]

        return self.remember("branches", schema, work_out)

    def validator(self, schema: Schema) -> Validator:
        while isinstance(schema, dict) and schema.keys() - _ANNOTATIONS == {"$ref"}:
            target = self._target(schema)
            if isinstance(target, dict) and "$ref" in target:
                break
            schema = target  # every use of a definition shares its validator
        return self.remember(
            "validator", schema, lambda: compile_schema(schema, self._defs, formats=True)
        )

    def accepts(self, schema: Schema, value: Json) -> bool:
        try:
            return self.validator(schema).is_valid(value)
        except ValueError:
            return False

    def select(self, schema: Schema, value: Json) -> Shape:
        """The branch that `value` belongs to, or comes nearest to, with its conditions settled."""
        options = self.branches(schema)
        if len(options) > 1:
            options = sorted(options, key=lambda shape: -self._likeness(shape, value))
            options = [next((it for it in options[:6] if self.accepts(it, value)), options[0])]
        return self.settle(options[0], value)

    def settle(self, shape: Shape, value: Json) -> Shape:
        """The shape with each `then`, `else` and dependent schema that applies to `value`."""
        extras = [
            clause.get("then" if self.accepts(clause["if"], value) else "else", True)
            for clause in clauses(shape, "if")
        ]
        if isinstance(value, dict):
            extras += [it for key, it in shape.get("dependentSchemas", {}).items() if key in value]
        for extra in extras:
            shape = self.joined(shape, extra)
        return shape

    def joined(self, shape: Shape, extra: Schema) -> Shape:
        return self.remember(("joined", id(extra)), shape, lambda: merge(shape, self.flat(extra)))

    def _target(self, schema: Shape) -> Schema:
        return self._defs.get(schema["$ref"].removeprefix(DEFS), True)

    def _flatten(self, schema: Shape) -> Shape:
        shape = {key: item for key, item in schema.items() if key not in ("$ref", "allOf")}
        if isinstance(shape.get("type"), list):
            types = [name for name in shape["type"] if name != "null"] or ["null"]
            shape["type"] = types[0] if len(types) == 1 else types
        parts = list(schema.get("allOf", ()))
        for keyword in ("oneOf", "anyOf"):
            real = [part for part in shape.get(keyword, ()) if not _is_null(part)]
            if len(real) == 1:
                del shape[keyword]
                parts += real
        if "$ref" in schema and schema["$ref"] not in self._opening:
            self._opening.add(schema["$ref"])
            try:
                shape = merge(shape, self.flat(self._target(schema)))
            finally:
                self._opening.remove(schema["$ref"])
        for part in parts:
            shape = merge(shape, self.flat(part))
        return shape

    def _expand(self, shape: Shape, chosen: tuple[int, ...]) -> Iterator[Shape]:
        """`chosen` holds the lists already chosen from: a subtype often includes its parent's."""
        for keyword in ("oneOf", "anyOf"):
            for clause in clauses(shape, keyword):
                rest, options = without(shape, clause, keyword), clause[keyword]
                if id(options) in chosen:
                    yield from self._expand(rest, chosen)
                    return
                for option in options:
                    if option is not False and not _is_null(option):
                        yield from self._expand(
                            merge(rest, self.flat(option)), (*chosen, id(options))
                        )
                return
        if isinstance(shape.get("type"), list):
            yield from ({**shape, "type": name} for name in shape["type"])
        else:
            yield shape

    def _likeness(self, shape: Shape, value: Json) -> int:
        wanted, actual = type_of(shape), json_type(value)
        if wanted not in ("", actual) and (wanted, actual) != ("number", "integer"):
            return -1000
        score = int(bool(wanted))
        if isinstance(value, dict):
            score -= 2 * sum(key not in value for key in shape.get("required", ()))
            for key in value.keys() & shape.get("properties", {}).keys():
                listed = members(self.flat(shape["properties"][key]))
                score += 1 if listed is None else 10 if value[key] in listed else -10
        return score


def _is_null(schema: Schema) -> bool:
    if not isinstance(schema, dict):
        return False
    # OpenAPI 3.0's bare `nullable: true` allows anything, but means null.
    meant = schema.get("examples") == [None] and schema.keys() <= _ANNOTATIONS
    return meant or schema.get("type") in ("null", ["null"]) or members(schema) == [None]


def flatten(schema: Schema, defs: Mapping[str, Schema]) -> Shape:
    """References followed and `allOf` merged, one level deep. "X or null" is read as X."""
    return Shapes(defs).flat(schema)


def branches(schema: Schema, defs: Mapping[str, Schema]) -> list[Shape]:
    """The flattened alternatives of a schema: just one, if it offers no choice."""
    return Shapes(defs).branches(schema)
