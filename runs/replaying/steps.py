"""Sends a recipe's steps through the dispatcher, and carries keys from one step to the next.

It says, for the guard, which rows each stored request names: the replay's own, or listed ones.
"""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ...core.capture import Capture, is_key
from ...core.case import ABSENT, Case, Inputs, Spot, Tier
from ...core.exchange import Exchange
from ...core.operation import Json
from ...core.recipe import Recipe, RecipeStep
from ...core.unique import Unique
from ...fuzzer.graph import Need, Node
from ...fuzzer.wire.parsing import OtherOperationError, read_request, slot_spots
from ...rules.hook_file import Supplier
from ...target.identity import Identity
from ..reach.explorer import Explorer
from ..resources.changes import Watch
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Binding, Draft, Pick, Resource, UnsentError
from ..resources.inventory import listed_row
from ..resources.keys import places_of, used_by
from ..resources.routes import Aimed
from ..resources.scope import with_helpers
from ..resources.singletons import survey
from ..resources.skips import LIFT
from .verdict import CannotTellError

# A value that the report's run made up, to name no row. To this replay it is anybody's.
_EARLIER_MARKS = {
    re.compile(r"[0-9a-f]{8}-7ab1-4c0d-9e57-[0-9a-f]{12}"): Unique("uuid"),
    re.compile(r"[a-kmnp-r]{10}(?![a-z])"): Unique("lower"),
    re.compile(r"[A-KMNP-R]{10}(?![A-Z])"): Unique("upper"),
}
_MOST_LISTS = 30  # that are read for a value which may be any row's key


class Steps:
    def __init__(self, dispatcher: Dispatcher, recipe: Recipe) -> None:
        self.values: dict[str, Json] = {}  # by slot
        self._dispatcher = dispatcher
        self._recipe = recipe
        self._uniques = {n: u for step in recipe.every_step for n, u in step.uniques.items()}
        self._owners: dict[str, Pick] = {}  # the row whose field fills each slot
        self._marks: dict[str, str] = {}  # this replay's, for the earlier run's
        self._explored: set[str] = set()

    async def survey(self, documented: Collection[str]) -> None:
        """Tells the guard what a run's set-up would have. Raises for a step that is skipped."""
        dispatcher, evidence = self._dispatcher, self._dispatcher.guard.evidence
        for kind in dispatcher.graph.kinds.values():
            evidence.tried.update(kind.makers)
        for step in self._recipe.every_step:
            evidence.inserts[step.endpoint] = [frozenset(fields) for fields in step.inserts]
        endpoints = dict.fromkeys(step.endpoint for step in self._recipe.every_step)
        for endpoint in (it for it in endpoints if it not in dispatcher.known.own_account):
            node = dispatcher.graph.nodes[endpoint]
            await survey(dispatcher, node)
            blind = endpoint not in documented and not node.makes and not node.path_needs
            is_guarded = node.writes and dispatcher.guard.enabled
            if blind and is_guarded and endpoint in dispatcher.known.allowed:
                why = "only the document can show that it is no setting; give --spec"
                dispatcher.known.skip(endpoint, f"{why}, or --allow-destructive")
            if endpoint not in dispatcher.known.allowed:
                why = dispatcher.known.skipped.get(endpoint, "the settings exclude it")
                raise CannotTellError(f"{endpoint} was not sent: {why}")
        for step in self._recipe.every_step:
            self._note_tokens(step)

    def _note_tokens(self, step: RecipeStep) -> None:
        """Tells clean-up which edit tokens the DELETE of a step's row takes."""
        graph, known = self._dispatcher.graph, self._dispatcher.known
        made = graph.nodes[step.endpoint].makes
        if not (made and step.undo and step.undo.tokens):
            return
        for draft in filter(None, map(known.best_draft, graph.kinds[made].deleters)):
            with contextlib.suppress(OtherOperationError):  # it is another of the kind's DELETEs
                slots, inputs = slot_spots(draft.node.operation, step.undo.request), draft.inputs
                tokens = {s: step.undo.tokens[n] for s, n in slots.items() if n in step.undo.tokens}
                for spot in tokens:
                    inputs = inputs.with_value(spot, "0")
                known.working[draft.node.endpoint] = replace(
                    draft.with_inputs(inputs), tokens=tokens
                )

    def begin(self) -> None:
        """Each try has unique values, and so rows, of its own."""
        self.values, self._owners = {}, {}
        for step in self._recipe.every_step:
            self.values |= self._fresh(step)

    async def send(self, step: RecipeStep, actor: Identity | None = None) -> Attempt:
        prepared = await self._cleared(step, self.values)
        actor = actor or self._user(step)
        try:
            attempt, made = await self._dispatcher.deliver(prepared, actor)
        except UnsentError as error:
            raise CannotTellError(f"{step.endpoint} could not be sent: {error}") from None
        if not attempt.draft.node.makes:
            await self._dispatcher.tasks.finish(attempt)
        if made:
            await self._prove_by_another(step, made)
        is_last = step is self._recipe.steps[-1] and not (
            self._recipe.expect and self._recipe.after
        )
        if attempt.exchange.ok and not is_last:
            self._take_keys(step, attempt, made)
        return attempt

    async def send_together(self, steps: Sequence[RecipeStep]) -> list[Attempt]:
        cleared = [await self._cleared(step, self.values) for step in steps]
        with self._dispatcher.client.acting(self._user(steps[0])):
            attempts = await self._dispatcher.together(cleared)
        if made := self._dispatcher.creates.latest.get(steps[0].endpoint):
            await self._prove_by_another(steps[0], made)
        return attempts

    def _user(self, step: RecipeStep) -> Identity:
        if user := self._dispatcher.client.named(step.user):
            return user
        raise CannotTellError(f"{step.endpoint} goes as {step.user}: give the run's --users file")

    def _fresh(self, step: RecipeStep) -> dict[str, Json]:
        serial = self._dispatcher.serials.next()
        return {name: unique.value(serial) for name, unique in step.uniques.items()}

    def _supplied(self, step: RecipeStep) -> dict[str, Json]:
        file = self._dispatcher.drafter.options.transport.hooks
        if file is None and step.supplied:
            raise CannotTellError(f"a hook gave {step.endpoint} a value: give the run's --hooks")
        return {slot: Supplier(file, name)() for slot, name in step.supplied.items() if file}

    async def _cleared(self, step: RecipeStep, values: Mapping[str, Json]) -> Aimed:
        values = {**values, **self._supplied(step)}
        if not step.request.slots <= values.keys():
            raise CannotTellError(f"no step before {step.endpoint} gave the key that it takes")
        while True:
            bound = await self._bound(step, values)
            try:
                binding = await self._dispatcher.clear(bound.draft, bound.binding, self._user(step))
                return replace(bound, binding=binding)
            except UnsentError as error:
                renewed = self._renew_marks(bound.binding, error.spots)
                if not renewed and not await self._explore(bound.draft):
                    why = f"{step.endpoint} was not sent: {error}"
                    raise CannotTellError(why.removesuffix(LIFT) + LIFT) from None

    async def _bound(self, step: RecipeStep, values: Mapping[str, Json]) -> Aimed:
        node = self._dispatcher.graph.nodes[step.endpoint]
        request = step.request.load().fill(values)
        for old, new in self._marks.items():
            body = request.body and request.body.replace(old.encode(), new.encode())
            request = replace(request, target=request.target.replace(old, new), body=body)
        slots = slot_spots(node.operation, step.request)
        picks = {spot: self._owners[name] for spot, name in slots.items() if name in self._owners}
        owners = {spot: pick for spot, pick in picks.items() if pick.value == values[slots[spot]]}
        uniques = {at: self._uniques[name] for at, name in slots.items() if name in self._uniques}
        inputs = read_request(node.operation, request)
        draft, binding = await _bind(self._dispatcher, node, inputs, owners, uniques)
        demanded, unasked = frozenset(step.demanded), frozenset(step.unasked)
        draft = replace(draft, demanded=demanded, unasked=unasked, heir=step.heir)
        return Aimed(draft, binding, request)

    def _renew_marks(self, binding: Binding, spots: Sequence[Spot]) -> bool:
        """Whether a value that the guard objects to has been given a mark of this replay's."""
        serials, before = self._dispatcher.serials, len(self._marks)
        for spot in spots:
            value = binding.inputs.get(spot)
            if isinstance(value, str) and spot not in binding.picks and not serials.is_ours(value):
                for pattern, unique in _EARLIER_MARKS.items():
                    for mark in pattern.findall(value):
                        self._marks.setdefault(mark, str(unique.value(serials.next())))
        return len(self._marks) > before

    async def _explore(self, draft: Draft) -> bool:
        """For a create that resembles an existing row, in a report that does not say whether it
        would overwrite that: finds out as a run does, with rows of its own. True the first time."""
        dispatcher, node = self._dispatcher, draft.node
        known = dispatcher.guard.evidence.inserts.get(node.endpoint)
        if known or node.endpoint in self._explored or not node.makes or node.chooses_key:
            return False
        self._explored.add(node.endpoint)
        needed = with_helpers(dispatcher.graph, [node], dispatcher.known.allowed)
        makers = [other for other in needed if other.makes]
        if not all(dispatcher.graph.kinds[str(maker.makes)].deleters for maker in makers):
            return False
        explorer = Explorer(dispatcher, Watch(dispatcher), lambda: None)
        await explorer.first_reads(needed)
        for maker in makers:
            await survey(dispatcher, maker)
        await explorer.first_round(makers)
        return True

    async def _prove_by_another(self, step: RecipeStep, made: Resource) -> None:
        """Where no read shows a new row, its key counts once a second create gives another."""
        needed = step.captures or self._dispatcher.graph.kinds[made.kind].deleters
        if made.verdict == "waiting" and needed:
            values = dict(self.values)
            for other in self._recipe.every_step if step.request.slots else ():
                values |= self._fresh(other) if other.endpoint == step.endpoint else {}
            with contextlib.suppress(CannotTellError, UnsentError):
                cleared = await self._cleared(step, values)
                await self._dispatcher.deliver(cleared, self._user(step))

    def _born(self, listing: Attempt, keys: Mapping[str, Json]) -> Resource | None:
        """The row that the server made under a parent of the replay's own, and a list has shown."""
        dispatcher, node = self._dispatcher, listing.draft.node
        parent, children = used_by(listing.draft, listing.binding), dispatcher.supply.children
        if parent and node.lists and children.parent_kind(dispatcher.graph.kinds[node.lists]):
            wanted = set(map(str, keys.values()))
            return next((r for r in children.adopt(listing, parent) if r.key in wanted), None)
        return None

    def _take_keys(self, step: RecipeStep, attempt: Attempt, made: Resource | None) -> None:
        if made and step.listed:
            self._dispatcher.routes.locate(made)
        exchange, fields = attempt.exchange, made.fields if made else {}
        body = exchange.text.strip() if exchange.json() is ABSENT else exchange.json()
        keys = Capture("", step.captures).row(body, exchange.headers, self.values)
        if keys is None or not all(name in fields for name in step.listed.values()):
            raise CannotTellError(f"nothing shows the ID of the row that {step.endpoint} made")
        keys |= {slot: fields[name].value for slot, name in step.listed.items()}
        self.values |= keys
        made = made or self._born(attempt, keys)
        fields = made.fields if made else {}
        if made is None or not made.own:
            return
        places = {slot: (source.kind, source.keys) for slot, source in step.captures.items()}
        sent = slot_spots(attempt.draft.node.operation, step.request)
        own = {slot for spot, slot in sent.items() if spot in attempt.draft.uniques}
        for slot in (*keys, *own):
            names = [name for name, held in fields.items() if held.value == self.values[slot]]
            if slot in places:  # another field may hold that value by chance
                names = [n for n in names if (fields[n].origin, fields[n].at) == places[slot]]
            if names:
                self._owners[slot] = Pick(made, min(names, key=lambda name: name not in made.keys))


async def _bind(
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
    batch = dispatcher.guard.references.batch_spot(draft)
    binding = Binding(inputs, picks, frozenset(_inherited(node, inputs, picks, batch)))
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


def _inherited(
    node: Node, inputs: Inputs, picks: Mapping[Spot, Pick], batch: Spot
) -> Iterator[Spot]:
    """The path values under which a row of the replay's own, in the same path, was made."""
    for spot, pick in picks.items():
        places = (
            places_of(pick.resource) if (spot[0] == "path" or spot == batch) and pick.proved else {}
        )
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
