"""The check that every write passes: could it touch anything that was there before the run?

It judges values, not intentions, so it holds for generated, repaired, fuzzed, shrunk, replayed and
LLM-made requests alike. An ID passes when it is a proved key of the run's own, when it names no
row, or when it is a reference that `references` allows.
"""

from collections.abc import Collection, Iterator
from functools import partial

from ...core.capture import is_key
from ...core.case import Inputs, Spot, spot_name
from ...core.operation import Json
from ...core.template import folded
from ...fuzzer.cases import CaseMaker
from ...fuzzer.cases.layout import name_at
from ...fuzzer.graph import Effect, Graph, Node
from ...fuzzer.graph.routes import names_an_id
from ...fuzzer.graph.words import KEY_WORDS, NAME_WORDS, plain, words
from ...fuzzer.values import flatten
from ...fuzzer.values.shapes import members
from ..ledger.rows import field_name
from ..ledger.serials import Serials, implausible, is_wide, may_vanish, nameable, unguessable
from .census import NOTHING, Census
from .draft import Binding, Draft, Pick, Resource, UnsentError, same
from .evidence import Evidence
from .keys import at_top, collection_of, key_names, places_of
from .overlap import (
    DEEPEST_FLAG,
    LEAST_ROWS,
    check_action,
    check_flags,
    check_names,
    check_places,
    check_unseen,
    check_upsert,
    default_values,
    sent_values,
)
from .references import References
from .skips import may_upsert

_NAMING = NAME_WORDS | {"title", "label"}
_NO_COINCIDENCE = 16  # characters, from which a value that equals a listed key names that row


class Guard:
    def __init__(
        self,
        graph: Graph,
        maker: CaseMaker,
        serials: Serials,
        census: Census,
        identity: Collection[str],
        allowed: Collection[str],
    ) -> None:
        self.graph = graph
        self.serials = serials
        self.identity = identity
        self.enabled = True
        self.evidence = Evidence()
        self.references = References(graph, maker, self.evidence, allowed)
        self.numbered: set[str] = set()  # kinds whose keys have been seen to be numbers
        self._maker = maker
        self._census = census

    def check(
        self, draft: Draft, binding: Binding, pinned: Collection[Spot], meant: Collection[Spot]
    ) -> None:
        """Raises UnsentError, with the spots to blame if other values there would do.

        `meant` holds the `pinned` values that were given for this write, and not for all.
        """
        node = draft.node
        if not self.enabled or not node.writes:
            return
        if node.endpoint in self.evidence.settings:
            if binding.inputs != self.evidence.settings[node.endpoint]:
                raise UnsentError("it is a setting, which is sent only with its present values")
            return
        if spot := self._maker.of(node.operation).risky_spot(binding.inputs):
            why = f"{spot_name(spot)} could point at an ID, a flag or a position"
            raise UnsentError(why, (spot,))
        # They give the run's own row a right, a sum or one of the run's users, and move no other.
        pinned = [*pinned, *(spot for spot in draft.unasked if at_top(self.graph, node, spot))]
        self._check_anchors(node, binding.inputs, [s for s in pinned if s not in meant])
        if binding.inherited and (batch := self.references.batch_spot(draft)):
            _check_travels(node, binding.inputs, batch)
        for spot, value in binding.inputs.walk():
            if binding.read and spot in draft.tokens:  # the row's own present value
                continue
            if spot not in pinned or (_is_target(node, spot) and spot not in meant):
                self._check_value(draft, binding, spot, value)
        self._check_parents(draft, binding)
        if node.effect is not Effect.DELETE:
            self._check_overlap(draft, binding, pinned)

    def may_refer(
        self, draft: Draft, spot: Spot, row: Resource | None, picks: Collection[Pick] = ()
    ) -> bool:
        """Whether a request may name somebody else's row here. `picks` are its path's."""
        if not self.enabled or not draft.node.writes:
            return True
        return not self.references.refusal(draft, spot, row, _own(picks))

    def chosen_keys(self, draft: Draft, binding: Binding) -> Iterator[Spot]:
        """Where a write gives a row its key. Such a key must be seen to be free."""
        for spot, value in binding.inputs.walk():
            if is_key(value) and spot not in binding.picks and spot not in binding.inherited:
                yield from [spot] if self._chooses_key(draft.node, spot) else ()

    def fed_ids(self, draft: Draft, binding: Binding) -> list[Spot]:
        """Where a feed names existing rows."""
        named = (spot for spot in draft.fed if spot not in binding.absent)
        return [spot for spot in named if self.graph.need_at(draft.node, spot)]

    def takes_numbers(self, node: Node, inputs: Inputs, spot: Spot) -> bool:
        if self._maker.of(node.operation).schema_at(inputs, spot).get("type") == "integer":
            return True
        need = self.graph.need_at(node, spot)
        if need is None or not (spot[0] == "path" or names_an_id(need.name)):
            return False
        listed = [key for rows in self._census.of(need.kinds[:1]) for key in rows.keys]
        by_id = names_an_id(need.name) and bool(listed) and all(map(str.isdecimal, listed))
        return by_id or (need.kinds[0] in self.numbered and not node.chooses_key)

    def _check_parents(self, draft: Draft, binding: Binding) -> None:
        """The run's issue 3 is its own only under the project that it was made in."""
        needs = draft.node.path_needs.items()
        for pick in _path_picks(binding):
            if not pick.proved or unguessable(self.serials, pick.value):
                continue
            places = places_of(pick.resource)
            for spot, place in ((("path", name), it.place) for name, it in needs):
                parent, value = binding.picks.get(spot), binding.inputs.get(spot)
                is_elsewhere = spot in draft.fed or str(value) != str(places.get(place))
                is_empty = (parent and parent.proved) or self._harmless(draft, binding, spot)
                if place in places and is_elsewhere and (spot in draft.fed or not is_empty):
                    why = f"under that {spot_name(spot)}, its key could be an existing row's"
                    raise UnsentError(why, (spot,))

    def _check_anchors(self, node: Node, inputs: Inputs, pinned: Collection[Spot]) -> None:
        """A write that is not aimed at one row may act on all."""
        if node.endpoint not in self.evidence.anchors:
            if not has_path_id(node, pinned):
                raise UnsentError("set-up ended before it was known what this write changes")
            return
        for spot in self.evidence.anchors[node.endpoint]:
            _check_travels(node, inputs, spot)

    def _check_value(self, draft: Draft, binding: Binding, spot: Spot, value: Json) -> None:
        node, name = draft.node, spot_name(spot)
        if self._is_own_name(spot, value):
            raise UnsentError(f"{name} would name the run's own account", (spot,))
        if self._chooses_key(node, spot):
            # In a path, a list or a flag is text too. A negative number is never read as a key.
            is_odd = (spot[0] == "path" and not is_key(value)) or (type(value) is int and value < 0)
            if is_odd or not nameable(value):
                raise UnsentError(f"nothing could delete a resource with that {name}", (spot,))
            free = spot in binding.absent or spot in binding.picks or spot in binding.inherited
            if is_key(value) and not free:
                raise UnsentError(f"{name} was not seen to be free", (spot,))
        if spot in draft.fed:
            self._check_fed(draft, binding, spot, value)
        else:
            self._check_id(draft, binding, spot, value)

    def _check_fed(self, draft: Draft, binding: Binding, spot: Spot, value: Json) -> None:
        """Whatever this row of the feed holds, the next may hold an existing row's ID."""
        node, is_id = draft.node, self.references.is_id(draft.node, binding.inputs, spot)
        is_upsert_key = spot in self.evidence.upserts.get(node.endpoint, ())
        if spot in binding.absent or (is_upsert_key and binding.existing.complete):
            return
        if self._names_listed_row(node, spot, value) or (
            is_id and not self._is_option(node, binding.inputs, spot)
        ):
            row, own = binding.alike.get(spot), _own(_path_picks(binding))
            if why := self.references.refusal(draft, spot, row, own):
                raise UnsentError(
                    f"the fed {spot_name(spot)} could name an existing row, and {why}"
                )

    def _check_id(self, draft: Draft, binding: Binding, spot: Spot, value: Json) -> None:
        node, name = draft.node, spot_name(spot)
        if self.references.is_id(node, binding.inputs, spot):
            if self._is_option(node, binding.inputs, spot) or self._harmless(draft, binding, spot):
                return
        elif not self._names_listed_row(node, spot, value) or spot in binding.picks:
            return
        pick, path = binding.picks.get(spot), _path_picks(binding)
        if binding.inherited and (batch := self.references.batch_spot(draft)) in binding.picks:
            path.append(binding.picks[batch])
        known = self.graph.need_at(node, spot, loosely=True) is not None
        why = "the run has not made that row"
        if (pick and not pick.proved) or (not pick and not known and spot[0] != "path"):
            row = pick.resource if pick and pick.sure else None
            why = self.references.refusal(draft, spot, row, _own(path))
        if why:
            raise UnsentError(f"{name} could name an existing row, and {why}", (spot,))

    def _is_option(self, node: Node, inputs: Inputs, spot: Spot) -> bool:
        """A value that the schema lists names no row, unless it is what the request changes."""
        listed = members(self._maker.of(node.operation).schema_at(inputs, spot)) or ()
        aims = spot[0] == "path" and spot[1] in node.keys
        return not aims and any(same(inputs.get(spot), member) for member in listed)

    def _is_own_name(self, spot: Spot, value: Json) -> bool:
        last = set(words(name_at(spot))[-1:])
        named = spot[0] == "path" or last & (KEY_WORDS | {"email", "user"})
        return bool(named) and isinstance(value, str) and len(value) > 2 and value in self.identity

    def _chooses_key(self, node: Node, spot: Spot) -> bool:
        """A value that the client gives and that clean-up will have to put in a path."""
        if spot[0] == "path":
            return node.chooses_key and len(spot) == 2 and spot[1] in node.keys
        kind = self.graph.kinds.get(node.makes or node.subject or "")
        if kind is None or not kind.deleters or not at_top(self.graph, node, spot):
            return False
        if node.effect is Effect.DELETE or isinstance(spot[-1], int):
            return False
        proved = [self.evidence.keys[name] for name in kind.makers if name in self.evidence.keys]
        deleter = self.graph.nodes[kind.deleters[0]]
        by_id = all("id" in words(name) or names_an_id(name) for name in deleter.keys)
        names = {"id"} if by_id else key_names(self.graph, kind.id)
        name = plain(name_at(spot))
        if len(deleter.keys) > 1 and name in map(plain, deleter.keys):
            return True  # a part of its key
        return name in names and (name == "id" or not proved or any(name in k for k in proved))

    def _harmless(self, draft: Draft, binding: Binding, spot: Spot) -> bool:
        """Whether an ID is the run's own, or names no row at all."""
        node, inputs, pick = draft.node, binding.inputs, binding.picks.get(spot)
        value = inputs.get(spot)
        if spot in binding.inherited or spot in binding.absent:
            return True
        if pick and pick.resource.local:
            return pick.proved and nameable(value) and _is_under_its_parent(draft, spot, pick)
        if pick and pick.proved and (pick.sure or unguessable(self.serials, value)):
            if spot[0] != "path":
                return True
            return nameable(value, draft.refs[spot].pattern) and self.same_table(draft, spot, pick)
        if pick and self._is_part_of_own_key(node, binding, spot):
            return nameable(value)
        if isinstance(value, dict | list) and spot[0] == "body":  # its contents are judged in turn
            return not any(str(key).startswith("$") for key in value if isinstance(value, dict))
        if spot[0] == "path" and may_vanish(value):
            return False
        numbers = self.takes_numbers(node, inputs, spot)
        wide = spot in draft.uniques and is_wide(draft.uniques[spot])
        if wide and (not numbers or str(value).isdecimal()):
            return True
        schema = self._maker.of(node.operation).schema_at(inputs, spot)
        uuids = schema.get("format") == "uuid"
        return implausible(self.serials, value, numbers=numbers, uuids=uuids) and not any(
            folded(value) in rows.keys for rows in self._census.of()
        )

    def _is_part_of_own_key(self, node: Node, binding: Binding, spot: Spot) -> bool:
        """In `/peers/{ip}/{host}`, a host that no other row has settles which row it is."""
        if spot[0] != "path" or spot[1] not in node.keys[:-1]:
            return False
        last = binding.picks.get(("path", node.keys[-1]))
        if last is None or last.resource is not binding.picks[spot].resource:
            return False
        all_seen = last.resource.source.binding.existing.complete
        return last.proved and (all_seen or unguessable(self.serials, last.value))

    def same_table(self, draft: Draft, spot: Spot, pick: Pick) -> bool:
        """Whether this path takes the keys of that kind. `/archive/items/7` may not be item 7."""
        need, kind = draft.refs[spot], pick.resource.kind
        collection = collection_of(need)
        if collection == kind or need.pointer or unguessable(self.serials, pick.value):
            return True
        noun, there = self.graph.kinds[kind].noun, self.graph.kinds[collection].noun
        named = self.graph.named_kinds(need.name, draft.node.operation.path)
        if kind in named and not set(noun) & set(there):
            return True  # as in `/carts/{user_id}`, but not `/api-tokens/{token}`
        return self.evidence.aliases.get((kind, collection), False)

    def _names_listed_row(self, node: Node, spot: Spot, value: Json) -> bool:
        """For a field that is not named like an ID: whether it holds an existing row's key."""
        if spot[0] not in ("body", "query") or not is_key(value):
            return False
        if type(value) is int:  # `players: [1, 2]`
            in_list = isinstance(spot[-1], int)
            return in_list and any(str(value) in rows.keys for rows in self._census.of())
        is_long = len(str(value)) >= _NO_COINCIDENCE and not self.serials.is_ours(value)
        if is_long and any(folded(value) in rows.keys for rows in self._census.of()):
            return True  # whatever the field is called
        need = self.graph.need_at(node, spot, loosely=True)
        return need is not None and any(
            folded(value) in rows.keys or any(rows.holders(name, value) for name in KEY_WORDS)
            for rows in self._census.of(need.kinds)
        )

    def _check_overlap(self, draft: Draft, binding: Binding, pinned: Collection[Spot]) -> None:
        node, inputs = draft.node, binding.inputs
        kind = self.graph.kinds.get(node.makes or node.subject or node.context or "")
        noun = kind.noun if kind else ()
        schema_at = partial(self._maker.of(node.operation).schema_at, inputs)
        every = list(sent_values(inputs, noun))
        sent = [(name, spot, value) for name, spot, value in every if spot not in pinned]
        plain_values = [field for field in sent if not self._is_stand_in(draft, binding, field[1])]
        check_places(plain_values, binding.existing)
        if node.makes or node.operation.method == "PUT":
            sent += default_values(inputs, noun, schema_at)
        # A server may read any value of a boolean as true, even an empty list.
        odd = (spot for spot, value in inputs.walk() if isinstance(value, dict | list))
        flags = [s for s in odd if len(s) <= DEEPEST_FLAG and schema_at(s).get("type") == "boolean"]
        as_true = [(field_name(spot[-1:]), spot, True) for spot in flags]
        rivals = binding.existing
        if rivals is NOTHING and kind:  # a flag may be one in the table, and not one to a parent
            rivals = self._census.under_any_parent(kind.id)
        check_flags([*sent, *as_true], rivals, schema_at)
        check_names(plain_values, binding.existing, binding.absent)
        fields = self.evidence.found_by_mark.get(node.endpoint) if not node.chooses_key else None
        if fields and not any(name in fields and self.serials.is_ours(v) for name, _, v in every):
            raise UnsentError("nothing could find the new row again, to delete it")
        if not node.makes:
            check_action(node, rivals)
            return
        if node.chooses_key:  # the key in the path says which row it is
            return
        inserts = self.evidence.inserts.get(node.endpoint, ())
        own = {field_name(spot[1:]) for spot, pick in binding.picks.items() if pick.proved}
        own |= {name for name, spot, _ in sent if spot in self.borrowable(draft, binding)}
        check_upsert([s for s in sent if s[0] not in own], binding.existing, inserts, schema_at)
        check_unseen(plain_values, binding.existing, inserts, schema_at)
        self._check_merge(draft, binding, every)

    def borrowable(self, draft: Draft, binding: Binding) -> set[Spot]:
        """Where a first create may take an existing row's value, as the server takes no other.

        The server must check the row's name, and the list be too short to show what its keys are.
        `reach/borrowing.py` then looks at the old row.
        """
        node, existing = draft.node, binding.existing
        closed = self.evidence.closed.get(node.endpoint, set())
        if not closed or not existing.complete or existing.count >= LEAST_ROWS:
            return set()
        sent = list(sent_values(binding.inputs, self.graph.kinds[str(node.makes)].noun))
        is_named = any(
            set(words(name_at(spot))[-1:]) & _NAMING and name in existing.fields
            for name, spot, value in sent
            if self.serials.is_ours(value)
            if spot in closed or self._is_needed(draft, binding, name, spot)
        )
        return closed if is_named and not may_upsert(node) else set()

    def _is_needed(self, draft: Draft, binding: Binding, name: str, spot: Spot) -> bool:
        """Whether each row has this field: by the document, a refusal, or as its key's source."""
        required = self._maker.of(draft.node.operation).required(binding.inputs, spot)
        return required or spot in draft.demanded or bool(binding.existing.taken_slugs(name))

    def _is_stand_in(self, draft: Draft, binding: Binding, spot: Spot) -> bool:
        """Whether a value names a row, or is unique to the run."""
        wide = spot in draft.uniques and is_wide(draft.uniques[spot])
        return wide or spot in binding.picks or self.serials.is_ours(binding.inputs.get(spot))

    def _check_merge(
        self, draft: Draft, binding: Binding, sent: Collection[tuple[str, Spot, Json]]
    ) -> None:
        """A row with no name of its own may be known by the row that it names: a cart's line by its
        product, a rating by its film. A second one then overwrites the first, or is added to it."""
        node, existing = draft.node, binding.existing
        marked = [(name, spot) for name, spot, value in sent if self.serials.is_ours(value)]
        if any(self._is_needed(draft, binding, name, spot) for name, spot in marked):
            return
        if any(pick.proved for pick in binding.picks.values()):
            return
        rows = [*binding.picks, *self.fed_ids(draft, binding)]
        named = {name: spot for name, spot, _ in sent if spot in rows}
        parents = [spot for spot in rows if spot[0] == "path"]
        fields = frozenset(named)
        if any(fields <= known for known in self.evidence.inserts.get(node.endpoint, ())):
            return
        if named and not existing.complete and not existing.share(fields):
            spots = tuple(named.values())
        elif parents and not named and (existing.count or not existing.complete):
            if not sent and self._has_children(str(node.makes)):
                return  # it says nothing about its parent, and has no value to overwrite with
            spots = tuple(parents)
        else:
            return
        why = f"an existing row may have the same {spot_name(spots[0])}, and be overwritten"
        raise UnsentError(why, spots)

    def _has_children(self, kind: str) -> bool:
        return any(other.startswith(f"{kind}/{{}}/") for other in self.graph.kinds)


def has_path_id(node: Node, pinned: Collection[Spot]) -> bool:
    """Whether its path holds an ID that the run fills in, and not just options or pinned values."""
    for parameter in node.operation.parameters:
        if parameter.location == "path" and parameter.name in node.path_needs:
            listed = members(flatten(parameter.schema, node.operation.defs)) is not None
            if not listed and ("path", parameter.name) not in pinned:
                return True
    return False


def _is_target(node: Node, spot: Spot) -> bool:
    """Whether a path value names the row that a write changes, and not one above it."""
    need = node.path_needs.get(str(spot[1])) if spot[0] == "path" else None
    if need is None or node.effect is Effect.CREATE:
        return False
    is_last = spot[1] == next(reversed(node.path_needs))
    goes_deeper = (node.context or "").startswith(f"{collection_of(need)}/{{}}/")
    return spot[1] in node.keys or (is_last and not goes_deeper)


def _check_travels(node: Node, inputs: Inputs, spot: Spot) -> None:
    """For an ID that keeps a write to one row."""
    documented = any(body.media_type == inputs.media_type for body in node.operation.bodies)
    if not is_key(inputs.get(spot)) or (spot[0] == "body" and (inputs.damage or not documented)):
        why = f"without a value for {spot_name(spot)} it could act on every resource"
        raise UnsentError(why, (spot,))


def _is_under_its_parent(draft: Draft, spot: Spot, pick: Pick) -> bool:
    return spot[0] == "path" and collection_of(draft.refs[spot]) == pick.resource.kind


def _path_picks(binding: Binding) -> list[Pick]:
    return [pick for spot, pick in binding.picks.items() if spot[0] == "path"]


def _own(picks: Collection[Pick]) -> list[Resource]:
    return [pick.resource for pick in picks if pick.proved]
