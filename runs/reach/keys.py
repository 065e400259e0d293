"""Which input names a request's resource, and which field is that resource's key."""

from collections.abc import Mapping

from ...core.case import Spot
from ...fuzzer.graph import Graph, Need, Node
from ...fuzzer.graph.words import ID_WORDS, KEY_WORDS, plain, words
from .draft import Attempt, Draft, Pick, Resource

NEW_KEYS = frozenset(f"new{word}" for word in KEY_WORDS)  # the inputs of a rename
_WRAPPERS = frozenset({"data", "attribute", "metadata"})


def target_of(attempt: Attempt) -> Resource | None:
    spot = target_spot(attempt.draft.node, attempt.draft.refs)
    pick = attempt.binding.picks.get(spot)
    return pick.resource if pick else None


def target_spot(node: Node, refs: Mapping[Spot, Need]) -> Spot:
    """Where a request names the resource that it acts on: its innermost ID."""
    if node.path_needs:
        return "path", next(reversed(node.path_needs))
    return next((s for s, need in refs.items() if need.kinds[:1] == (node.context,)), ())


def parent_of(resource: Resource) -> Resource | None:
    """The resource of the run's own under whose path it was made."""
    source = resource.source
    for name in reversed(source.draft.node.path_needs):
        pick = source.binding.picks.get(("path", name))
        if pick and pick.resource.own and name not in source.draft.node.keys:
            return pick.resource
    return None


def collection_of(need: Need) -> str:
    """The collection that stands before a path parameter."""
    return need.place.rpartition("/")[0]


def at_top(graph: Graph, node: Node, spot: Spot) -> bool:
    """Whether a spot is a field of the resource itself, under any wrapper."""
    kind = graph.kinds.get(node.makes or node.subject or node.context or "")
    wrappers = _WRAPPERS | {"".join(kind.noun) if kind else ""}
    names = [key for key in spot[1:] if isinstance(key, str)]
    return spot[0] in ("body", "query") and all(plain(name) in wrappers for name in names[:-1])


def new_key_spot(draft: Draft) -> Spot:
    """Where a rename gives the new key, or nothing."""
    spots = (spot for spot, _ in draft.inputs.walk() if draft.node.path_needs and len(spot) == 2)
    return next((spot for spot in spots if plain(str(spot[-1])) in NEW_KEYS), ())


def is_name(pick: Pick) -> bool:
    """Whether a key was chosen by the client, so that a rename changes it."""
    return any(value == pick.value for _, value in pick.resource.source.binding.inputs.walk())


def key_names(graph: Graph, kind: str | None) -> set[str]:
    """The fields by which paths name a resource of this kind."""
    if kind not in graph.kinds:
        return set()
    noun, names = graph.kinds[str(kind)].noun, set()
    for name in graph.kinds[str(kind)].key_names:
        rest = [word for word in words(name) if word not in noun and word != "or"]
        names |= {plain(name), *rest} | ({"name", "slug"} if not rest else set())
        if set(rest) & ID_WORDS:
            names.add("id")
    return names
