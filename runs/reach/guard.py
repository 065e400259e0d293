"""The last check before a write is sent: could it touch data that was there before the run?

It judges values, not intentions, so it holds for generated, repaired, fuzzed and LLM-made requests
alike. An ID passes when it is a key of the run's own resource, or cannot plausibly exist.
"""

from collections.abc import Callable, Collection

from ...core.capture import is_key
from ...core.case import Inputs, Spot, spot_name
from ...core.operation import Json
from ...fuzzer.graph import Effect, Graph, Node
from ...fuzzer.graph.routes import names_an_id
from ...fuzzer.graph.words import KEY_WORDS, plain, words
from .draft import Binding, Draft
from .keys import NEW_KEYS, key_names
from .plausibility import implausible, may_vanish, nameable
from .serials import Serials
from .skips import could_sweep

_WRAPPERS = frozenset({"data", "attribute", "metadata"})


class Guard:
    def __init__(self, graph: Graph, serials: Serials, identity: Collection[str]) -> None:
        self.graph = graph
        self.serials = serials
        self.identity = identity
        self.enabled = True
        # For a create that answers with, or overwrites, a row of the same name: the names' spots.
        self.upserts: dict[str, Collection[Spot]] = {}

    def objection(
        self,
        draft: Draft,
        binding: Binding,
        pinned: Collection[Spot],
        listed: Callable[[Spot], bool],
    ) -> str:
        """A value that the schema lists is a setting, whatever its name."""
        node = draft.node
        if not self.enabled or not node.writes:
            return ""
        for spot in self.graph.required_needs(node) if could_sweep(node) else ():
            altered = binding.inputs.damage or not _documented_type(node, binding.inputs)
            if not is_key(binding.inputs.get(spot)) or (spot[0] == "body" and altered):
                return f"without a value for {spot_name(spot)} it could act on every resource"
        for spot, value in binding.inputs.walk():
            if spot in pinned and (spot[0] != "path" or node.effect is Effect.CREATE):
                continue
            if self._is_own_name(spot, value):
                return f"{spot_name(spot)} would name the run's own account"
            if self._chosen_key(node, spot) and not nameable(value):
                return f"nothing could delete a resource with that {spot_name(spot)}"
            doubtful = self.is_id(node, spot) and not self._harmless(draft, binding, spot, value)
            if doubtful and not (listed(spot) and not self._aims(node, spot)):
                return f"{spot_name(spot)} could name a resource that this run did not create"
        return ""

    def _aims(self, node: Node, spot: Spot) -> bool:
        """Whether it is the key of the very thing that a PUT, PATCH or DELETE changes."""
        return spot[0] == "path" and spot[1] in node.keys

    def _is_own_name(self, spot: Spot, value: Json) -> bool:
        named = spot[0] == "path" or set(words(_name(spot))[-1:]) & (KEY_WORDS | {"email", "user"})
        return bool(named) and isinstance(value, str) and len(value) > 2 and value in self.identity

    def _chosen_key(self, node: Node, spot: Spot) -> bool:
        """A value that the client gives and that clean-up will have to put in a path."""
        if node.chooses_key and spot[0] == "path":
            return spot[1] in node.keys
        kind = self.graph.kinds.get(node.makes or node.subject or "")
        if kind is None or not kind.deleters or not at_top(self.graph, node, spot):
            return False
        deleter = self.graph.nodes[kind.deleters[0]]
        by_id = all(names_an_id(name) or "id" in words(name) for name in deleter.keys)
        return plain(_name(spot)) in ({"id"} if by_id else key_names(self.graph, kind.id))

    def is_id(self, node: Node, spot: Spot) -> bool:
        if spot[0] == "path":
            return spot[1] in node.path_needs and len(spot) == 2
        name, top = _name(spot), at_top(self.graph, node, spot)
        if spot[0] not in ("body", "query") or not name:
            return False
        if top and node.path_needs and plain(name) in NEW_KEYS:
            return True
        if self.graph.need_at(node, spot) or spot in self.upserts.get(node.endpoint, ()):
            return True
        if node.effect is Effect.CREATE:
            noun = "".join(self.graph.kinds[str(node.makes)].noun)
            return top and plain(name) in ("id", f"{noun}id")
        if node.effect is Effect.UPDATE and node.path_needs:
            return top and plain(name) in {"id", *key_names(self.graph, node.subject)}
        last = set(words(name)[-1:])
        named = top and not node.path_needs and node.context is not None and last & KEY_WORDS
        acts = node.effect is not Effect.UPDATE or node.context is not None
        return acts and bool(names_an_id(name) or named or spot in self.graph.required_needs(node))

    def _harmless(self, draft: Draft, binding: Binding, spot: Spot, value: Json) -> bool:
        node, pick = draft.node, binding.picks.get(spot)
        if spot in binding.inherited or (spot in draft.uniques and _is_wide(draft, spot)):
            return True
        if pick and pick.resource.own and (pick.sure or self.serials.marks(value)):
            return spot[0] != "path" or nameable(value)
        if pick and self.may_refer(draft, spot):
            return True
        if isinstance(value, dict | list) and spot[0] == "body":  # its contents are judged in turn
            return not any(str(key).startswith("$") for key in value if isinstance(value, dict))
        if spot[0] == "path" and may_vanish(value):
            return False
        return implausible(self.serials, value, _is_typed(node, spot))

    def may_refer(self, draft: Draft, spot: Spot) -> bool:
        """Whether a write may name somebody else's resource here, since it will not change it."""
        node = draft.node
        if not self.enabled or not node.writes:
            return True
        if spot[0] == "path":  # a new child that can be deleted again
            creates = node.effect is Effect.CREATE or (
                node.chooses_key and spot[1] not in node.keys
            )
            return creates and bool(self.graph.kinds[str(node.makes)].deleters)
        need = draft.refs.get(spot)
        own_kind = need is not None and node.context in need.kinds and not need.role
        return node.effect in (Effect.CREATE, Effect.UPDATE) and not own_kind


def at_top(graph: Graph, node: Node, spot: Spot) -> bool:
    """Whether a spot is a field of the resource itself, under any wrapper."""
    kind = graph.kinds.get(node.makes or node.subject or node.context or "")
    wrappers = _WRAPPERS | {"".join(kind.noun) if kind else ""}
    names = [key for key in spot[1:] if isinstance(key, str)]
    return spot[0] in ("body", "query") and all(plain(name) in wrappers for name in names[:-1])


def _documented_type(node: Node, inputs: Inputs) -> bool:
    return any(body.media_type == inputs.media_type for body in node.operation.bodies)


def _name(spot: Spot) -> str:
    return next((key for key in reversed(spot[1:]) if isinstance(key, str)), "")


def _is_wide(draft: Draft, spot: Spot) -> bool:
    unique = draft.uniques[spot]
    return unique.low >= 10**8 if unique.style == "integer" else unique.width >= 8


def _is_typed(node: Node, spot: Spot) -> bool:
    schemas = (p.schema for p in node.operation.parameters if (p.location, p.name) == spot[:2])
    return any(
        isinstance(s, dict) and (s.get("type") == "integer" or s.get("format") == "uuid")
        for s in schemas
    ) or (spot[0] == "body" and names_an_id(_name(spot)) and node.effect is Effect.CREATE)
