"""Fills a draft with real IDs and unique values, making resources where it has to."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...core.case import Spot
from ...core.operation import Json
from ...fuzzer.graph import Effect, Need
from ...fuzzer.graph.words import plain
from ...target.client import Client
from .draft import Binding, Draft, Pick, Resource, State
from .drafting import Drafter
from .inventory import Inventory
from .keys import collection_of, cookies_after, places_of, target_spot

Make = Callable[[str, frozenset[str], State | None], Awaitable[Resource | None]]


class Binder:
    """Reads and creates share one steady resource of each kind, which nothing changes. Each other
    write has a resource to itself, so that no endpoint spoils another's."""

    def __init__(
        self,
        inventory: Inventory,
        drafter: Drafter,
        client: Client,
        make: Make,
        locate: Callable[[Resource], None],
    ) -> None:
        self._client = client
        self.inventory = inventory
        self.drafter = drafter
        self._make = make
        self._locate = locate

    async def bind(self, draft: Draft, making: frozenset[str] = frozenset()) -> Binding:
        inputs, node = draft.inputs, draft.node
        picks: dict[Spot, Pick] = {}
        inherited: set[Spot] = set()
        family: dict[tuple[str, str], Resource] = {}  # by kind and role
        places: dict[str, Json] = {}
        serial = self.inventory.serials.next()
        batch = self.drafter.guard.references.batch_spot(draft)
        order = [batch, *(("path", name) for name in reversed(node.path_needs))]
        for spot in sorted(draft.refs, key=lambda s: order.index(s) if s in order else len(order)):
            need = draft.refs[spot]
            is_given = draft.mixed and spot in draft.resources
            if is_given:
                places = {}
            settled = need.place in places
            pick = None if settled else await self._pick(draft, spot, picks, family, making)
            pick = pick or (None if settled else self._existing(draft, spot, picks))
            if settled:  # a child goes with the very parent that it was made under
                inherited.add(spot)
                inputs = inputs.with_value(spot, places[need.place])
                pick = _parent_pick([child.resource for child in picks.values()], need)
            elif pick:
                inputs = inputs.with_value(spot, _as_typed(pick.value, inputs.get(spot)))
            elif node.writes:
                inputs = self.drafter.with_missing_key(node, inputs, spot, serial)
            if pick:
                picks[spot] = pick
                for relative in pick.resource.lineage():
                    family.setdefault((relative.kind, need.role), relative)
                if spot[0] == "path" or (spot == batch and pick.proved):
                    places = places_of(pick.resource) | places
        for spot in order if any(pick.proved for pick in picks.values()) else ():
            # A place comes after the run's row in the path, and only that row admits it.
            is_open = spot in draft.refs and spot not in picks and spot not in inherited
            if is_open and (pick := self._existing(draft, spot, picks)):
                picks[spot] = pick
                inputs = inputs.with_value(spot, _as_typed(pick.value, inputs.get(spot)))
        parents = _over_pins(draft, picks, places)
        inherited.update(parents)
        for spot, value in (
            parents | {s: it.value(serial) for s, it in draft.uniques.items()}
        ).items():
            inputs = inputs.with_value(spot, value)
        safe = any(pick.proved for spot, pick in picks.items() if spot in order)
        binding = Binding(inputs, picks, frozenset(inherited if safe else ()))
        return self._fed(draft, binding) if draft.fed else binding

    def _fed(self, draft: Draft, binding: Binding) -> Binding:
        inputs = self.drafter.feeding.fill(draft, self.drafter.cases(draft.node), binding.inputs)
        alike = {}
        for spot in draft.fed:
            need = self.inventory.graph.need_at(draft.node, spot, loosely=True)
            seen = (
                row for kind in (need.kinds if need else ()) for row in self.inventory.seen[kind]
            )
            if row := next(seen, None):
                alike[spot] = row
        return replace(binding, inputs=inputs, alike=alike)

    def aim(self, draft: Draft, resource: Resource) -> Binding:
        """The draft's keys for one resource, which may be gone. Makes and sends nothing."""
        inputs, places, node = draft.inputs, places_of(resource), draft.node
        picks: dict[Spot, Pick] = {}
        inherited: set[Spot] = set()
        for name, need in node.path_needs.items():
            is_key = name in node.keys and resource.kind in need.kinds
            if need.place in places and not is_key:
                inherited.add(("path", name))
                inputs = inputs.with_value(("path", name), places[need.place])
        for spot, need in draft.refs.items():
            if spot in inherited:
                continue
            relative = next((r for r in resource.lineage() if r.kind in need.kinds), None)
            pick = self._key(draft, spot, relative) if relative else None
            if not need.kinds and plain(need.name) in resource.fields:  # such as its revision
                pick = Pick(resource, plain(need.name), sure=False)
            if pick:
                picks[spot] = pick
                inputs = inputs.with_value(spot, _as_typed(pick.value, inputs.get(spot)))
        for spot, feed in self.drafter.feeding.supplied(draft).items():
            inputs = inputs if spot[0] == "path" else inputs.with_value(spot, feed.mark)
        for spot in inherited:
            if parent := _parent_pick([resource], node.path_needs[str(spot[1])]):
                picks[spot] = parent
        if (
            resource.source.actor
            and not resource.source.actor.logs_in
            and resource.verdict != "old"
        ):
            inputs = replace(inputs, cookie={**inputs.cookie, **cookies_after(resource.source)})
        return Binding(inputs, picks, frozenset(inherited))

    async def _pick(
        self,
        draft: Draft,
        spot: Spot,
        picks: dict[Spot, Pick],
        family: dict[tuple[str, str], Resource],
        making: frozenset[str],
    ) -> Pick | None:
        need, home = draft.refs[spot], draft.resources.get(spot)
        if home and (draft.allow_deleted or not home.gone):
            unsure = (Pick(home, name, False) for name in home.fields)
            return self._key(draft, spot, home) or next(unsure, None)
        for relative in () if need.kinds else family.values():
            if plain(need.name) in relative.fields:
                return Pick(relative, plain(need.name), sure=False)
        related = (family.get((kind, need.role)) for kind in need.kinds)
        resource = next(filter(None, related), None) or await self._own(draft, spot, picks, making)
        return self._key(draft, spot, resource) if resource else None

    def _existing(self, draft: Draft, spot: Spot, picks: dict[Spot, Pick]) -> Pick | None:
        """Any other row that the request may name."""
        need, guard = draft.refs[spot], self.drafter.guard
        batch = guard.references.batch_spot(draft)
        path = [pick for at, pick in picks.items() if at[0] == "path" or at == batch]
        for kind in need.kinds:
            for other in self.inventory.usable(kind):
                pick = self._key(draft, spot, other)
                if pick and guard.may_refer(draft, spot, other, path):
                    return pick
        if draft.node.writes and guard.enabled and any(map(self.inventory.usable, need.kinds)):
            return None  # a mention would name one of the rows that were just refused
        if not guard.may_refer(draft, spot, None):
            return None
        return next(self.inventory.mentions(need), None)

    def is_numeric(self, draft: Draft, spot: Spot) -> bool:
        return self.drafter.cases(draft.node).schema_at(draft.inputs, spot).get("type") == "integer"

    async def _own(
        self, draft: Draft, spot: Spot, picks: dict[Spot, Pick], making: frozenset[str]
    ) -> Resource | None:
        node, need = draft.node, draft.refs[spot]
        # A membership is made for a user, and not for a membership that is there already.
        for kind in (k for k in need.kinds if not (k in making and k == node.subject)):
            used = self._is_used(draft, spot, kind, picks)
            role, state = (node.endpoint, draft.state) if used else (need.role, None)
            if guest := self._client.acting_as:  # each user has resources of their own
                role += f" as {guest.label}"
            known = self.inventory.graph.kinds.get(kind)  # None for an answer that is no row
            if not (known and known.makers) and spot[0] != "path":
                continue  # a row that comes with its parent is named under that parent
            kept = self.inventory.roles.get((kind, role))
            fit = kept and kept.state is state and not kept.retired
            if kept is None or not fit or any(r.gone for r in kept.lineage()):
                kept = None if kind in making else await self._make(kind, making | {kind}, state)
            if kept:
                self.inventory.roles[kind, role] = kept
                if not kept.local or collection_of(need) == kind:
                    return kept
        if self._client.acting_as:  # what a guest may not make, such as a product, is the usual one
            with self._client.acting(None):
                return await self._own(draft, spot, picks, making)
        return None

    def _is_used(self, draft: Draft, spot: Spot, kind: str, picks: dict[Spot, Pick]) -> bool:
        """Whether the request needs this resource to itself."""
        node, own = draft.node, [pick.resource for pick in picks.values() if pick.resource.own]
        if draft.state:
            return kind == draft.state.kind and all(row.kind != kind for row in own)
        changes = node.writes and (node.effect is not Effect.CREATE or draft.one_shot)
        changes &= not (node.chooses_key and ("path", node.keys[-1]) in draft.uniques)
        target = target_spot(node, draft.refs) or next(iter(draft.refs))
        # Where the target is a place or a parent, the first row of the run's own is what changes.
        stands_in = not own and bool(node.path_needs) and not node.subject
        return changes and (spot == target or stands_in)

    def _key(self, draft: Draft, spot: Spot, resource: Resource) -> Pick | None:
        need, shift = draft.refs[spot], draft.key_choice.get(spot, 0)
        schema = self.drafter.cases(draft.node).schema_at(draft.inputs, spot)
        if need.spelled_as:
            self._locate(resource)
        fields = self.inventory.key_fields(resource, need, self.is_numeric(draft, spot))
        if schema.get("format") == "uuid":
            fields = [name for name in fields if len(str(resource.fields[name].value)) in (32, 36)]
        identity = self.drafter.guard.identity
        if draft.node.writes and any(str(resource.fields[f].value) in identity for f in fields):
            return None
        sure = not shift or (shift == 1 and self.inventory.displaced(resource, need))
        return Pick(resource, fields[shift], sure) if shift < len(fields) else None


def _over_pins(draft: Draft, picks: dict[Spot, Pick], places: dict[str, Json]) -> dict[Spot, Json]:
    """A write to a row of the run's own goes under that row's parents, and not under pinned ones:
    those may have a row of their own at the same key."""
    node = draft.node
    if not node.writes or draft.mixed or not any(pick.proved for pick in picks.values()):
        return {}
    parents = ((name, need) for name, need in node.path_needs.items() if name not in node.keys)
    found: dict[Spot, Json] = {
        ("path", n): places[it.place] for n, it in parents if it.place in places
    }
    return {spot: value for spot, value in found.items() if spot not in draft.refs}


def _parent_pick(children: list[Resource], need: Need) -> Pick | None:
    for child in children:
        source = child.source
        for name, other in source.draft.node.path_needs.items():
            if other.place == need.place:
                return source.binding.picks.get(("path", name))
    return None


def _as_typed(key: Json, stand_in: Json) -> Json:
    if isinstance(stand_in, str):
        return str(key)
    return int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 30 else key
