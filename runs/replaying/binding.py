"""Says, for the guard, which rows a stored request names: the replay's own, or listed ones."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...core.capture import is_key
from ...core.case import Case, Inputs, Spot, Tier
from ...core.exchange import Exchange
from ...core.unique import Unique
from ...fuzzer.graph import Need, Node
from ..resources.binder import places_of
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Binding, Draft, Pick, Resource
from ..resources.inventory import listed_row

_MOST_LISTS = 30  # that are read for a value which may be any row's key


async def bind(
    dispatcher: Dispatcher,
    node: Node,
    inputs: Inputs,
    owners: Mapping[Spot, Pick],
    uniques: Mapping[Spot, Unique],
) -> tuple[Draft, Binding]:
    """`owners` has the rows that filled its slots, and `uniques` its slots for unique values."""
    refs: dict[Spot, Need] = {}
    picks: dict[Spot, Pick] = {}
    for spot, value in inputs.walk():
        need = dispatcher.graph.need_at(node, spot, loosely=True) if is_key(value) else None
        pick = owners.get(spot) or (_constant_key(dispatcher, node, inputs, spot) if need else None)
        repeats = pick and need is None and node.makes == pick.resource.kind and not node.subject
        if pick and not repeats:
            # The report may have taken one kind's key for another's. A path is checked by a read.
            sure = need is None or spot[0] == "path" or pick.resource.kind in need.kinds
            picks[spot] = replace(pick, sure=sure)
        if need and (spot in picks or spot not in uniques):
            refs[spot] = need
    case = Case(node.endpoint, Tier.EDGE, "a stored request", inputs, labelled=False)
    draft = Draft(node, case, refs, {s: u for s, u in uniques.items() if s not in picks})
    binding = Binding(inputs, picks, frozenset(_inherited(node, inputs, picks)))
    if not node.writes or not dispatcher.guard.enabled:
        return draft, binding
    near = dispatcher.proofs.would_make(draft, binding)
    for spot, need in refs.items():
        if spot not in picks and spot not in binding.inherited:
            rows = [row for kind in need.kinds for row in await _listed(dispatcher, kind, near)]
            if pick := _naming(dispatcher, draft, spot, rows):
                picks = {**picks, spot: pick}
    if any(type(value) is int and type(spot[-1]) is int for spot, value in inputs.walk()):
        for kind in [name for name in dispatcher.graph.kinds if "{" not in name][:_MOST_LISTS]:
            await _listed(dispatcher, kind, near)
    return draft, replace(binding, picks=picks)


def _constant_key(dispatcher: Dispatcher, node: Node, inputs: Inputs, spot: Spot) -> Pick | None:
    """A row that an earlier step made under a key of the recipe's choice, at this very path."""
    if spot[0] != "path":
        return None
    need = node.path_needs[str(spot[1])]
    here = {other.place: str(inputs.path.get(name)) for name, other in node.path_needs.items()}
    for row in dispatcher.inventory.own:
        held = row.fields[row.key_field]
        alike = all(here.get(place) == str(value) for place, value in places_of(row).items())
        chosen = held.origin == "sent" and row.key == here[need.place]
        if row.kind == need.kinds[0] and alike and chosen:
            return Pick(row, row.key_field)
    return None


def _inherited(node: Node, inputs: Inputs, picks: Mapping[Spot, Pick]) -> Iterator[Spot]:
    """The path values under which a row of the replay's own, in the same path, was made."""
    for spot, pick in picks.items():
        places = places_of(pick.resource) if spot[0] == "path" and pick.proved else {}
        for name, need in node.path_needs.items():
            same = need.place in places and str(places[need.place]) == str(inputs.path.get(name))
            if same and name != spot[1]:
                yield "path", name


async def _listed(dispatcher: Dispatcher, kind: str, near: Resource) -> list[Resource]:
    """The existing rows of a kind. Reading them also tells the guard their keys."""
    aimed = next(dispatcher.routes.each(dispatcher.graph.kinds[kind].listers[:2], near), None)
    if aimed is None:
        return []
    source = Attempt(aimed.draft, aimed.binding, Exchange(aimed.request))
    return [
        listed_row(kind, row, (), source) for row in await dispatcher.existing_rows(kind, aimed)
    ]


def _naming(dispatcher: Dispatcher, draft: Draft, spot: Spot, rows: list[Resource]) -> Pick | None:
    value, numeric = str(draft.inputs.get(spot)), dispatcher.binder.is_numeric(draft, spot)
    for row in rows:
        for name in dispatcher.inventory.key_fields(row, draft.refs[spot], numeric):
            if str(row.fields[name].value) == value:
                return Pick(row, name)
    return None
