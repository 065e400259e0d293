"""Whole values, composed from a schema's examples and from pools of scalars."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...core.case import ABSENT, dig
from ...core.operation import Json, Schema
from .hosts import made_safe
from .meanings import guessed_type, number_meaning
from .merge import Shape, clauses
from .numbers import is_immodest, modest_among
from .scalars import Scalars, rotated
from .shapes import NOTHING, Shapes, child, members, type_of

MAX_ITEMS = 2000  # the longest array, or widest object, made to meet or pass a bound
_MAX_DEPTH = 40
_FULL_DEPTH = 4
_LAST_RESORTS: tuple[Json, ...] = ("text", 1, 0.5, True, [], {})
# A container built from valid parts is valid, unless its shape has one of these.
_NEEDS_CHECKING = frozenset(
    {"not", "if", "allOf", "anyOf", "oneOf", "contains", "dependentSchemas", "propertyNames"}
    | {"patternProperties", "unevaluatedProperties", "unevaluatedItems", "maxProperties"}
    | {"minProperties", "minItems", "maxItems", "additionalProperties"}
)


@dataclass
class SearchBudget:
    """Ends the search in schemas that are huge or cannot be satisfied."""

    steps: int = 8000
    optional_fields: int = 200


class ValueRequest(NamedTuple):
    name: str
    variant: int
    full: bool
    salt: str
    budget: SearchBudget
    strict: bool = True  # otherwise the nearest miss will do
    chosen: bool = False  # the shape is one branch of several
    sample: Json = ABSENT  # what an example of an enclosing object holds here
    trail: tuple[int, ...] = ()


def _is_placeholder(member: Json) -> bool:
    """Generators list Protobuf's zero value, and the ends of Go's `Duration`. Nobody sends them."""
    if isinstance(member, str):
        return member.endswith("_UNSPECIFIED")
    return type(member) is int and abs(member) > 2**62


class Values:
    def __init__(self, shapes: Shapes, seed: int) -> None:
        self.shapes = shapes
        self.scalars = Scalars(shapes, seed)
        self._vast: dict[int, Json] = {}  # schemas that used a whole budget, and get no second

    def make(
        self, schema: Schema, name: str, variant: int = 0, full: bool = False, salt: str = ""
    ) -> Json:
        """A plausible valid value, or the nearest miss when none can be found.

        Variant 0 prefers examples and defaults. `full` adds optional fields, and another `salt`
        gives other words. The value is shared: never edit it.
        """

        def work_out() -> Json:
            request = ValueRequest(name, variant, full, salt, SearchBudget())
            value = self._make(schema, request)
            if value is ABSENT:
                value = self._make(schema, request._replace(budget=SearchBudget(), strict=False))
            value = None if value is ABSENT else value
            if request.budget.steps < 0 and not full:
                self._vast[id(schema)] = value
            return value

        if id(schema) in self._vast:
            return self._vast[id(schema)]

        return self.shapes.remember((name, variant, full, salt), schema, work_out)

    def examples(self, schema: Schema, name: str) -> list[Json]:
        """The schema's valid examples and then its default, with their hosts made safe."""

        def work_out() -> list[Json]:
            shape = self.shapes.flat(schema)
            found: list[Json] = []
            for example in (*shape.get("examples", ()), shape.get("default")):
                safe = made_safe(self.shapes, schema, name, example)
                if safe is not None and safe not in found and self.shapes.accepts(schema, safe):
                    found.append(safe)
            return found

        return self.shapes.remember(("examples", name), schema, work_out)

    def _make(self, schema: Schema, request: ValueRequest) -> Json:
        request.budget.steps -= 1
        repeats = request.trail.count(id(schema))
        if request.budget.steps < 0 or repeats > 2 or len(request.trail) > _MAX_DEPTH:
            return ABSENT
        if self.shapes.flat(schema) is NOTHING:
            return ABSENT
        if repeats and schema is not True:
            for way_out in (None, list[Json]()):
                if self.shapes.accepts(schema, way_out):
                    return way_out
        full = request.full and not repeats and len(request.trail) < _FULL_DEPTH
        request = request._replace(full=full, trail=(*request.trail, id(schema)))
        plain = _NEEDS_CHECKING.isdisjoint(self.shapes.flat(schema))
        nearest = ABSENT
        for value, composed in self._candidates(schema, request):
            if value is not ABSENT:
                if (plain and composed) or self.shapes.accepts(schema, value):
                    return value
                nearest = value if nearest is ABSENT else nearest
                if composed and not request.strict:
                    break
        if request.strict or nearest is ABSENT:
            return None if self.shapes.accepts(schema, None) else ABSENT
        return nearest

    def _candidates(self, schema: Schema, request: ValueRequest) -> Iterator[tuple[Json, bool]]:
        """Each candidate, and whether it is a container made of parts that were checked."""
        options = self.shapes.branches(schema)
        given = self._given(schema, request)
        variant = request.variant
        if any(type_of(shape) == "object" and shape.get("properties") for shape in options):
            request = request._replace(sample=given[0] if given and not variant else ABSENT)
        elif members(self.shapes.flat(schema)) is None and not (request.full and given == [[]]):
            yield from ((value, False) for value in given[variant : variant + 1])
            variant -= len(given) if variant >= len(given) else 0
        for attempt in range(6):
            retry = request._replace(
                variant=variant // len(options) + attempt // 2,
                full=request.full != bool(attempt % 2),
                chosen=len(options) > 1,
            )
            for shape in rotated(options, variant):
                if request.budget.steps > 0 or not attempt:
                    yield from self._of_shape(shape, retry, given, first=not attempt)
        yield from ((value, False) for value in (*given, *_LAST_RESORTS))

    def _given(self, schema: Schema, request: ValueRequest) -> list[Json]:
        if number_meaning(request.name) == "delay":
            return []  # a documented wait would be measured as the server's slowness
        stated = self.shapes.flat(schema).get("examples", ())
        # A huge default, such as 2^31 - 1, stands for "no limit".
        given = [
            it for it in self.examples(schema, request.name) if it in stated or not is_immodest(it)
        ]
        if request.sample not in (ABSENT, None) and self.shapes.accepts(schema, request.sample):
            return [request.sample, *given]
        return given

    def _of_shape(
        self, shape: Shape, request: ValueRequest, given: list[Json], first: bool
    ) -> Iterator[tuple[Json, bool]]:
        kind = type_of(shape) or ("string" if "format" in shape else guessed_type(request.name))
        listed = members(shape)
        if listed is None and kind in ("object", "array"):
            build = self._object if kind == "object" else self._array
            yield build(shape, request), True
        elif first:
            for value in self._scalars(shape, kind, request, given):
                yield value, False

    def _scalars(
        self, shape: Shape, kind: str, request: ValueRequest, given: list[Json]
    ) -> Iterator[Json]:
        if (listed := members(shape)) is not None:
            real = [item for item in listed if item is not None and not _is_placeholder(item)]
            if any(map(is_immodest, real)):
                modest = modest_among(real)
                real = [item for item in real if item in given or item in modest]
            yield from rotated(sorted(real, key=lambda item: item not in given), request.variant)
            yield from listed
        elif kind == "boolean":
            yield from rotated(sorted([False, True], key=lambda it: it in given), request.variant)
        elif kind == "string":
            yield from self.scalars.texts(shape, request.name, request.variant, request.salt)
        elif kind == "null":
            yield None
        else:
            yield from self.scalars.numbers(shape, request.name, request.variant)

    def _object(self, shape: Shape, request: ValueRequest) -> Json:
        value = self._fields(shape, request, {})
        for _ in range(3):  # what one condition adds may trigger another
            settled = shape if value is ABSENT else self.shapes.settle(shape, value)
            if settled is shape or self.shapes.accepts(shape, value):
                break
            value = self._fields(settled, request, value)
        return value

    def _fields(self, shape: Shape, request: ValueRequest, kept: dict[str, Json]) -> Json:
        declared, required = shape.get("properties", {}), shape.get("required", ())
        fewest = min(shape.get("minProperties", 0), MAX_ITEMS)
        most = shape.get("maxProperties", MAX_ITEMS)
        if request.full and not declared:
            fewest = max(fewest, min(most, 1))
        value: dict[str, Json] = {}

        def add(key: str) -> bool:
            if key not in value:
                schema = child(shape, key)
                if key in kept and self.shapes.accepts(schema, kept[key]):
                    made = kept[key]
                else:
                    made = self._make(
                        schema, request._replace(name=key, sample=dig(request.sample, (key,)))
                    )
                if made is ABSENT:
                    return False
                value[key] = made
                for needed in shape.get("dependentRequired", {}).get(key, ()):
                    add(needed)
            return True

        lacking = [key for key in required if not add(key)]
        if lacking and request.strict:
            return ABSENT
        for key in (*kept, *declared):
            wanted = key in kept or (request.full and request.budget.optional_fields > 0)
            wanted = wanted or (request.chosen and self._is_tag(declared[key]))
            if len(value) < (most if wanted else fewest) and key not in value:
                request.budget.optional_fields -= 1
                add(key)
        for number in range(fewest + 3 if len(value) < fewest else 0):
            if len(value) < fewest:
                add(self.new_key(shape, number))
        return value

    def _is_tag(self, schema: Schema) -> bool:
        """Servers tell branches apart by a constant field, even one that is called optional."""
        return len(members(self.shapes.flat(schema)) or ()) == 1

    def new_key(self, shape: Shape, number: int) -> str:
        """A name for a property that the shape allows but does not declare."""
        patterns = list(shape.get("patternProperties", ()))
        if not patterns and "propertyNames" not in shape:
            return f"key{number + 1}"

        def work_out() -> Schema:
            names = {"type": "string", "allOf": [shape.get("propertyNames", True)]}
            return {**names, "anyOf": [{"pattern": it} for it in patterns]} if patterns else names

        return str(self.make(self.shapes.remember("keys", shape, work_out), "", number))

    def _array(self, shape: Shape, request: ValueRequest) -> Json:
        fewest = min(shape.get("minItems", 0), MAX_ITEMS)
        needed = [
            clause["contains"]
            for clause in clauses(shape, "contains")
            for _ in range(min(clause.get("minContains", 1), MAX_ITEMS))
        ]
        start = len(shape.get("prefixItems", ()))
        count = max(fewest, start + len(needed), 1 + (request.variant % 3 == 2))
        items: list[Json] = []
        for index in range(min(int(count), int(shape.get("maxItems", MAX_ITEMS)))):
            schema = child(shape, index)
            if 0 <= index - start < len(needed):
                schema = self.shapes.joined(self.shapes.flat(schema), needed[index - start])
            item = self._item(schema, request, items, distinct=shape.get("uniqueItems", False))
            if item is ABSENT:
                break
            items.append(item)
        return ABSENT if len(items) < fewest and request.strict else items

    def _item(
        self, schema: Schema, request: ValueRequest, others: list[Json], distinct: bool
    ) -> Json:
        for tries in range(12 if distinct else 1):
            variant, full = request.variant + len(others) + tries, request.full or tries > 5
            sample = dig(request.sample, (len(others),))
            item = self._make(schema, request._replace(variant=variant, full=full, sample=sample))
            if not distinct or item not in others:
                return item
        return ABSENT
