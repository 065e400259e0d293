"""Valid, plausible requests: first tries, optional parts to add, and the happy tier."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...core.case import ABSENT, UNSET, Inputs, Origin, Spot, spot_name
from ...core.operation import Body, Json, Schema
from ..values import Shape
from ..values.hosts import made_safe
from ..values.meanings import is_reference, text_meaning
from ..values.shapes import NOTHING, child, members
from ..wire.media import declared_body
from .layout import BODY, Layout, name_at
from .order import interleave

# Optional inputs that only make sense with a value that the server gave out earlier.
_FROM_THE_SERVER = ("cursor", "etag", "http-date", "range")
_PROSE = ("title", "sentence")
_VARIANTS = 24
_NO_BODY = "no body"


class _Draft(NamedTuple):
    why: str
    inputs: Inputs
    changed: Spot = ()
    origin: Origin = "generated"


class Happy:
    def __init__(self, layout: Layout, recorded: Sequence[Inputs] = ()) -> None:
        self._recorded = recorded
        self._layout = layout
        self._shapes = layout.shapes
        self._bodies = layout.operation.bodies
        self._patches = layout.patches

    def first_tries(self) -> Iterator[_Draft]:
        """The likeliest to work first. Some may be invalid or equal: the caller sifts them."""
        least = self._request(0)
        yield _Draft(self._why_least(least), least)
        yield from self._other_changes(least)
        yield from interleave([self._examples(least), self._other_forms(least)])

    def recorded(self) -> Iterator[_Draft]:
        """The user's own, with what they lack filled in, and with no real host."""
        layout, least = self._layout, self._request(0) if self._recorded else Inputs()
        for inputs in self._recorded:
            for spot, value in list(inputs.walk()):
                if len(spot) == 2 and spot[0] != "body" and layout.is_supplied(*map(str, spot)):
                    inputs = inputs.without(spot)
                elif isinstance(value, str) and inputs.get(spot) is not ABSENT:
                    schema = layout.schema(inputs, spot) or True
                    if UNSET in value:
                        value = layout.make({"type": "string"} if schema is True else schema, spot)
                    inputs = inputs.with_value(
                        spot, made_safe(self._shapes, schema, name_at(spot), value)
                    )
            for spot in layout.parameters:
                if inputs.get(spot) is ABSENT and least.get(spot) is not ABSENT:
                    inputs = inputs.with_value(spot, least.get(spot))
            yield _Draft("a recorded request", inputs, origin="example")

    def drafts(self) -> Iterator[_Draft]:
        least = self._request(0)
        yield from self._examples(least)
        yield _Draft(self._why_least(least), least)
        forms = (it for it in self._other_forms(least) if it.why != _NO_BODY)  # valid, not usual
        yield from interleave([forms, self._extended(least), self._fresh()])

    def around(self, base: Inputs) -> Iterator[_Draft]:
        """The base, the document's examples with its IDs, then one change to it at a time."""
        yield _Draft("a request that works", base)
        for example in (*self.recorded(), *self._examples(base)):
            inputs = replace(example.inputs, path=base.path)
            for spot, value in base.walk():
                if is_reference(name_at(spot)) and inputs.get(spot) is not ABSENT:
                    inputs = inputs.with_value(spot, value)  # the example's own IDs are made up
            yield example._replace(inputs=inputs)
        yield from interleave([self._extended(base), self._varied(base)])

    def _examples(self, least: Inputs) -> Iterator[_Draft]:
        by_spot = {
            spot: self._safe(parameter.schema, spot, parameter.examples)
            for spot, parameter in self._layout.parameters.items()
            if parameter.examples and (parameter.required or self._is_ordinary(spot))
        }
        bodies = [(body, value) for body in self._bodies for value in self._body_examples(body)]
        for index in range(max(len(bodies), *map(len, by_spot.values()), 0)):
            inputs = least
            for spot, values in by_spot.items():
                inputs = inputs.with_value(spot, values[index % len(values)]) if values else inputs
            if bodies:
                body, value = bodies[index % len(bodies)]
                inputs = replace(inputs, body=value, media_type=body.media_type)
            yield _Draft("the document's example", inputs, origin="example")

    def additions(self, base: Inputs) -> list[tuple[Spot, Json]]:
        return [(spot, self._layout.make(schema, spot)) for spot, schema in self._absent(base)]

    def _absent(self, base: Inputs) -> list[tuple[Spot, Schema]]:
        layout = self._layout
        absent = [(spot, it.schema) for spot, it in layout.parameters.items()]
        if base.body is ABSENT and self._bodies:
            absent.append((BODY, layout.schema(base, BODY)))
        for spot, value in base.walk():
            if isinstance(value, dict) or value == []:
                shape = layout.shape(base, spot)
                keys = list(shape.get("properties", ())) if value != [] else [0]
                absent += [((*spot, key), child(shape, key)) for key in keys]
        absent.sort(key=lambda pair: (len(pair[0]), pair[0][0] in ("header", "cookie")))
        return [
            (spot, schema)
            for spot, schema in absent
            if base.get(spot) is ABSENT and self._shapes.flat(schema) is not NOTHING
        ]

    def _request(self, variant: int, full: bool = False) -> Inputs:
        inputs = Inputs()
        for spot, parameter in self._layout.parameters.items():
            wanted = full and spot[0] == "query" and self._is_ordinary(spot)
            if parameter.required or wanted:
                value = self._layout.make(parameter.schema, spot, variant, full)
                if value in ({}, []):  # it would not travel
                    value = self._layout.make(parameter.schema, spot, variant + 1, True)
                inputs = inputs.with_value(spot, value)
        # A body marked optional is usually needed all the same, unless the method rarely has one.
        usual = self._layout.operation.method not in ("GET", "HEAD", "DELETE")
        if self._bodies and (usual or full or self._bodies[0].required):
            inputs = self._with_body(
                inputs, self._patches.preferred(self._bodies[0]), variant, full
            )
        return inputs

    def _with_body(
        self, inputs: Inputs, body: Body, variant: int = 0, full: bool = False
    ) -> Inputs:
        inputs = replace(inputs, media_type=body.media_type)
        if self._patches.takes(body) and (patch := self._patches.make(body, variant)):
            return replace(inputs, body=patch)
        value = self._layout.make(body.schema, BODY, variant, full)
        if value == {} and self._layout.body_kind(inputs) != "json":
            value = self._layout.make(body.schema, BODY, variant, True)
        return self._with_a_change(replace(inputs, body=value), variant)

    def _with_a_change(self, inputs: Inputs, variant: int) -> Inputs:
        """An empty PATCH shows only that the row is there, so it gets one harmless field."""
        operation, holder = self._layout.operation, BODY
        if operation.method != "PATCH" or "{" not in operation.path:
            return inputs
        while isinstance(value := inputs.get(holder), dict) and len(value) == 1:
            holder = (*holder, *value)  # a wrapper, as in `{"note": {}}`
        if value != {}:
            return inputs
        shape, fields = self._layout.shape(inputs, holder), self._patches.fields
        own = shape if shape.get("properties") else None
        for name in fields.free_texts(own):
            spot = (*holder, name)
            text = self._layout.make(
                child(own, name) if own else fields.schemas[name], spot, variant
            )
            if text and self._shapes.accepts(shape, {name: text}):
                return inputs.with_value(spot, text)
        return inputs

    def _unchanged(self, least: Inputs) -> Inputs:
        """The least request without the change that a PATCH was given."""
        if self._layout.operation.method != "PATCH" or least.body is ABSENT:
            return least
        value = self._layout.make(self._layout.schema(least, BODY), BODY)
        return replace(least, body=value) if self._layout.body_kind(least) == "json" else least

    def _why_least(self, least: Inputs) -> str:
        changes = self._unchanged(least) != least
        return "a change of one field" if changes else "the required parts only"

    def _other_changes(self, least: Inputs) -> Iterator[_Draft]:
        """For a server that refuses the first change of a PATCH."""
        body = declared_body(self._layout.operation, least)
        if body and self._patches.takes(body):
            # Only a field that is there can be replaced.
            for variant, verb in ((0, "add"), (1, "replace")):
                if patch := self._patches.make(body, variant, verb):
                    yield _Draft(f"a patch with `{verb}`", replace(least, body=patch))
        yield _Draft("the required parts only", self._unchanged(least))
        if self._patches.takes(body) and isinstance(least.body, list):
            yield _Draft("a patch with no step", replace(least, body=[]))

    def _other_forms(self, least: Inputs) -> Iterator[_Draft]:
        def branches() -> Iterator[_Draft]:
            options: list[Shape] = self._shapes.branches(self._layout.schema(least, BODY))
            for number, shape in enumerate(options[1:], start=2):
                inputs = replace(least, body=self._layout.make(shape, BODY))
                yield _Draft(f"the body takes form {number} of {len(options)}", inputs)

        def media_types() -> Iterator[_Draft]:
            for body in self._bodies[least.body is not ABSENT :]:
                yield _Draft(f"the body is {body.media_type}", self._with_body(least, body))

        def sizes() -> Iterator[_Draft]:
            yield _Draft("every optional field", self._request(0, full=True))
            yield _Draft(_NO_BODY, Inputs(least.path, least.query, least.header, least.cookie))
            yield _Draft("the required parts, with other values", self._request(1))

        return interleave([branches(), media_types(), sizes()])

    def _fresh(self) -> Iterator[_Draft]:
        for variant in range(2, _VARIANTS):
            full = variant % 4 == 3
            why = "every optional field" if full else "the required parts"
            yield _Draft(f"{why}, with other values", self._request(variant, full))

    def _extended(self, base: Inputs) -> Iterator[_Draft]:
        for spot, schema in self._absent(base):
            optional = isinstance(spot[-1], int) or not self._layout.required(base, spot)
            if not optional or not self._is_ordinary(spot):
                continue
            if (value := self._layout.make(schema, spot)) is not None:
                yield _Draft(f"with optional {spot_name(spot)}", base.with_value(spot, value), spot)

    def _varied(self, base: Inputs) -> Iterator[_Draft]:
        """Only values that the schema describes well are varied: the rest may have been learned."""
        spots = []
        for spot, value in base.walk():
            shape = self._layout.shape(base, spot)
            prose = isinstance(value, str) and text_meaning(shape, name_at(spot)) in _PROSE
            listed = isinstance(value, bool) or members(shape) is not None
            if (listed or (prose and spot[0] != "path")) and not is_reference(name_at(spot)):
                spots.append((spot, self._layout.schema(base, spot)))
        for variant in range(_VARIANTS):
            for spot, schema in spots:
                inputs = base.with_value(spot, self._layout.make(schema, spot, variant))
                yield _Draft(f"with another {spot_name(spot)}", inputs, spot)

    def _is_ordinary(self, spot: Spot) -> bool:
        if spot[0] == "body":
            return True
        meaning = text_meaning({}, name_at(spot))
        return meaning not in _FROM_THE_SERVER and spot[0] != "cookie"

    def _body_examples(self, body: Body) -> list[Json]:
        stated = (*body.examples, *self._shapes.flat(body.schema).get("examples", ()))
        return self._safe(body.schema, BODY, stated)

    def _safe(self, schema: Json, spot: Spot, examples: tuple[Json, ...]) -> list[Json]:
        safe = (made_safe(self._shapes, schema, name_at(spot), it) for it in examples[:_VARIANTS])
        return [
            value for value in safe if value is not None and self._shapes.accepts(schema, value)
        ]
