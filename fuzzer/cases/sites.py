"""Every place where a request can be changed: present or not, at each depth, in each branch."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from ...core.case import ABSENT, Inputs, Spot
from ...core.operation import Json, Schema
from ..values import Shape, json_type, type_of
from ..values.merge import clauses
from ..values.shapes import NOTHING, child
from .layout import BODY, Layout, name_at

MAX_SITES = 2000


@dataclass(frozen=True, slots=True)
class Site:
    spot: Spot
    schema: Schema
    shape: Shape  # the branch of the schema that `value` belongs to
    inputs: Inputs  # the base, with a valid value at this spot and the containers that it needs
    value: Json
    in_json: bool
    added: bool  # the base does not have this value
    form: int = 0  # above 0, the value stands for another branch of the schema
    trail: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return name_at(self.spot)

    @property
    def kind(self) -> str:
        return type_of(self.shape) or json_type(self.value)


# What it costs to go there, and how to make the site. Making one may mean generating a value.
Lead = tuple[int, Callable[[], Site | None]]


class Sites:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._shapes = layout.shapes

    def all(self, base: Inputs, usable: Callable[[Site], bool] = lambda _: True) -> Iterator[Site]:
        """Shallow sites first, and those that the base has before those that it lacks."""
        order = count()
        heap = [(cost, next(order), make) for cost, make in self.roots(base)]
        heapq.heapify(heap)
        for _ in range(MAX_SITES):
            if not heap:
                return
            cost, _, make = heapq.heappop(heap)
            if (site := make()) is not None and usable(site):
                yield site
                for extra, lead in self.inside(site):
                    heapq.heappush(heap, (cost + extra, next(order), lead))

    def roots(self, base: Inputs) -> list[Lead]:
        layout = self._layout
        leads: list[Lead] = []
        if base.body is not ABSENT or layout.operation.bodies:
            leads.append((0, partial(self._site, base, BODY, layout.schema(base, BODY))))
        for spot in dict.fromkeys([*layout.parameters, *(("query", name) for name in base.query)]):
            cost = 1 + (base.get(spot) is ABSENT) + (spot[0] in ("header", "cookie"))
            leads.append((cost, partial(self._site, base, spot, layout.schema(base, spot))))
        kinds = {layout.body_kind(base)}
        for body in layout.operation.bodies:
            other = replace(base, body=ABSENT, media_type=body.media_type)
            if layout.body_kind(other) not in kinds:
                kinds.add(layout.body_kind(other))
                leads.append((4, partial(self._site, other, BODY, body.schema, form=1)))
        return leads

    def inside(self, site: Site) -> list[Lead]:
        """The site's fields or items, and its other branches."""
        keys: list[str | int] = []
        if isinstance(site.value, dict):
            keys += dict.fromkeys([*site.value, *site.shape.get("properties", ())])
        elif isinstance(site.value, list):
            keys += range(min(len(site.shape.get("prefixItems", ())), len(site.value)) + 1)
        leads: list[Lead] = []
        for key in keys:
            spot, schema = (*site.spot, key), child(site.shape, key)
            absent = site.inputs.get(spot) is ABSENT
            if not (absent and id(schema) in site.trail):
                leads.append((1 + absent, partial(self._field, site, spot, schema)))
        if isinstance(site.value, dict) and _takes_keys(site.shape) and not site.value:
            key = self._layout.values.new_key(site.shape, 0)
            leads.append((3, partial(self._field, site, (*site.spot, key), child(site.shape, key))))
        if not site.form:
            forms = enumerate(self._forms(site), start=1)
            leads += [(2, partial(self._other_form, site, *pair)) for pair in forms]
        return leads

    def _site(
        self, inputs: Inputs, spot: Spot, schema: Schema, within: Site | None = None, form: int = 0
    ) -> Site | None:
        value = inputs.get(spot)
        added = value is ABSENT or (within is not None and within.added)
        if value is ABSENT:
            if self._shapes.flat(schema) is NOTHING:
                return None
            value = self._layout.make(schema, spot)
            inputs = inputs.with_value(spot, value)
        shape, in_json = self._shapes.select(schema, value), self._layout.in_json(inputs, spot)
        trail = (*(within.trail if within else ()), id(schema))
        return Site(spot, schema, shape, inputs, value, in_json, added, form, trail)

    def _field(self, holder: Site, spot: Spot, schema: Schema) -> Site | None:
        inputs = holder.inputs
        for key in holder.shape.get("dependentRequired", {}).get(spot[-1], ()):
            if inputs.get(partner := (*holder.spot, key)) is ABSENT:
                inputs = inputs.with_value(
                    partner, self._layout.make(child(holder.shape, key), partner)
                )
        return self._site(inputs, spot, schema, holder)

    def _forms(self, site: Site) -> list[Shape]:
        """The other branches, and the shapes that make each condition hold or fail."""
        shapes = self._shapes
        branches = shapes.branches(site.schema)
        extras: list[Shape] = []
        for clause in clauses(site.shape, "if"):
            if not shapes.accepts(clause["if"], site.value):
                extras.append(shapes.remember("holds", clause, partial(_holds, clause)))
            elif "else" in clause:
                extras.append(shapes.remember("fails", clause, partial(_fails, clause)))
        for key in site.shape.get("dependentSchemas", ()):
            extras.append(shapes.remember(("asks", key), site.shape, partial(dict, required=[key])))
        others = [shape for shape in branches if shape is not site.shape]
        return others + [shapes.joined(branches[0], extra) for extra in extras]

    def _other_form(self, site: Site, number: int, shape: Shape) -> Site | None:
        value = self._layout.make(shape, site.spot)
        if isinstance(value, dict) and isinstance(site.value, dict):
            # Real IDs, and whatever else the server accepted, carry over where they fit.
            shared = site.value.keys() & value.keys()
            kept = {
                k: site.value[k]
                for k in shared
                if self._shapes.accepts(child(shape, k), site.value[k])
            }
            value = {**value, **kept} if self._shapes.accepts(shape, {**value, **kept}) else value
        inputs = site.inputs.with_value(site.spot, value)
        settled = self._shapes.settle(shape, value)
        return replace(site, shape=settled, inputs=inputs, value=value, added=True, form=number)


def _takes_keys(shape: Shape) -> bool:
    return "patternProperties" in shape or isinstance(shape.get("additionalProperties"), dict)


def _holds(clause: Shape) -> Shape:
    condition = clause["if"]
    named = list(condition.get("properties", ())) if isinstance(condition, dict) else []
    return {"allOf": [condition], "required": named}


def _fails(clause: Shape) -> Shape:
    return {"not": clause["if"]}
