"""Whole values, composed from a schema's examples and from pools of scalars."""

from collections.abc import Iterator

from ...core.case import ABSENT
from ...core.operation import Json, Schema
from .containers import Containers
from .examples import made_safe
from .meanings import guessed_type, number_meaning
from .merge import Shape
from .numbers import is_immodest, modest_among
from .scalars import Scalars, rotated
from .shapes import NOTHING, Shapes, members, type_of
from .wish import Budget, Wish

_MAX_DEPTH = 40
_FULL_DEPTH = 4
_LAST_RESORTS: tuple[Json, ...] = ("text", 1, 0.5, True, [], {})
# A container built from valid parts is valid, unless its shape has one of these.
_NEEDS_CHECKING = frozenset(
    {"not", "if", "allOf", "anyOf", "oneOf", "contains", "dependentSchemas", "propertyNames"}
    | {"patternProperties", "unevaluatedProperties", "unevaluatedItems", "maxProperties"}
    | {"minProperties", "minItems", "maxItems", "additionalProperties"}
)


def _is_placeholder(member: Json) -> bool:
    """Generators list Protobuf's zero value, and the ends of Go's `Duration`. Nobody sends them."""
    if isinstance(member, str):
        return member.endswith("_UNSPECIFIED")
    return type(member) is int and abs(member) > 2**62


class Values:
    def __init__(self, shapes: Shapes, seed: int) -> None:
        self.shapes = shapes
        self.scalars = Scalars(shapes, seed)
        self.containers = Containers(shapes, self._make, self.make)
        self._vast: dict[int, Json] = {}  # schemas that used a whole budget, and get no second

    def make(
        self, schema: Schema, name: str, variant: int = 0, full: bool = False, salt: str = ""
    ) -> Json:
        """A plausible valid value, or the nearest miss when none can be found.

        Variant 0 prefers examples and defaults. `full` adds optional fields, and another `salt`
        gives other words. The value is shared: never edit it.
        """

        def work_out() -> Json:
            wish = Wish(name, variant, full, salt, Budget())
            value = self._make(schema, wish)
            if value is ABSENT:
                value = self._make(schema, wish._replace(budget=Budget(), strict=False))
            value = None if value is ABSENT else value
            if wish.budget.steps < 0 and not full:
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

    def _make(self, schema: Schema, wish: Wish) -> Json:
        wish.budget.steps -= 1
        repeats = wish.trail.count(id(schema))
        if wish.budget.steps < 0 or repeats > 2 or len(wish.trail) > _MAX_DEPTH:
            return ABSENT
        if self.shapes.flat(schema) is NOTHING:
            return ABSENT
        if repeats and schema is not True:
            for way_out in (None, list[Json]()):
                if self.shapes.accepts(schema, way_out):
                    return way_out
        full = wish.full and not repeats and len(wish.trail) < _FULL_DEPTH
        wish = wish._replace(full=full, trail=(*wish.trail, id(schema)))
        plain = _NEEDS_CHECKING.isdisjoint(self.shapes.flat(schema))
        nearest = ABSENT
        for value, composed in self._candidates(schema, wish):
            if value is not ABSENT:
                if (plain and composed) or self.shapes.accepts(schema, value):
                    return value
                nearest = value if nearest is ABSENT else nearest
                if composed and not wish.strict:
                    break
        if wish.strict or nearest is ABSENT:
            return None if self.shapes.accepts(schema, None) else ABSENT
        return nearest

    def _candidates(self, schema: Schema, wish: Wish) -> Iterator[tuple[Json, bool]]:
        """Each candidate, and whether it is a container made of parts that were checked."""
        options = self.shapes.branches(schema)
        given = self._given(schema, wish)
        variant = wish.variant
        if any(type_of(shape) == "object" and shape.get("properties") for shape in options):
            wish = wish._replace(sample=given[0] if given and not variant else ABSENT)
        elif members(self.shapes.flat(schema)) is None and not (wish.full and given == [[]]):
            yield from ((value, False) for value in given[variant : variant + 1])
            variant -= len(given) if variant >= len(given) else 0
        for attempt in range(6):
            retry = wish._replace(
                variant=variant // len(options) + attempt // 2,
                full=wish.full != bool(attempt % 2),
                chosen=len(options) > 1,
            )
            for shape in rotated(options, variant):
                if wish.budget.steps > 0 or not attempt:
                    yield from self._of_shape(shape, retry, given, first=not attempt)
        yield from ((value, False) for value in (*given, *_LAST_RESORTS))

    def _given(self, schema: Schema, wish: Wish) -> list[Json]:
        if number_meaning(wish.name) == "delay":
            return []  # a documented wait would be measured as the server's slowness
        stated = self.shapes.flat(schema).get("examples", ())
        # A huge default, such as 2^31 - 1, stands for "no limit".
        given = [
            it for it in self.examples(schema, wish.name) if it in stated or not is_immodest(it)
        ]
        usable = wish.sample not in (ABSENT, None) and self.shapes.accepts(schema, wish.sample)
        return [wish.sample, *given] if usable else given

    def _of_shape(
        self, shape: Shape, wish: Wish, given: list[Json], first: bool
    ) -> Iterator[tuple[Json, bool]]:
        kind = type_of(shape) or ("string" if "format" in shape else guessed_type(wish.name))
        listed = members(shape)
        if listed is None and kind in ("object", "array"):
            build = self.containers.object if kind == "object" else self.containers.array
            yield build(shape, wish), True
        elif first:
            for value in self._scalars(shape, kind, wish, given):
                yield value, False

    def _scalars(self, shape: Shape, kind: str, wish: Wish, given: list[Json]) -> Iterator[Json]:
        if (listed := members(shape)) is not None:
            real = [item for item in listed if item is not None and not _is_placeholder(item)]
            if any(map(is_immodest, real)):
                modest = modest_among(real)
                real = [item for item in real if item in given or item in modest]
            yield from rotated(sorted(real, key=lambda item: item not in given), wish.variant)
            yield from listed
        elif kind == "boolean":
            yield from rotated(sorted([False, True], key=lambda it: it in given), wish.variant)
        elif kind == "string":
            yield from self.scalars.texts(shape, wish.name, wish.variant, wish.salt)
        elif kind == "null":
            yield None
        else:
            yield from self.scalars.numbers(shape, wish.name, wish.variant)
