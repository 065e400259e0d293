"""Which input names a request's resource, and what a write and its answer say about that."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...core.capture import is_key
from ...core.case import ABSENT, Inputs, Spot, dig, walk
from ...core.exchange import Exchange
from ...core.operation import Json
from ...core.secret_shapes import is_secret_name
from ...core.template import folded
from ...fuzzer.graph import Graph, Need, Node
from ...fuzzer.graph.entities import (
    IDS,
    LOCATION,
    Fields,
    Held,
    entities,
    fields_of,
    key_in_link,
    linked_key,
)
from ...fuzzer.graph.words import ID_WORDS, KEY_WORDS, Words, plain, words
from ..ledger.rows import own_part, values_of
from .draft import Attempt, Binding, Draft, Pick, Resource

NEW_KEYS = frozenset(f"new{word}" for word in KEY_WORDS)  # the inputs of a rename
_SET_COOKIE = re.compile(r"(?:^|, )([\w.-]+)=([^;,]+)")  # repeats of the header are joined
_WRAPPERS = frozenset({"data", "attribute", "metadata"})
Marks = Mapping[str, Spot]  # the unique parts of one request's values, and where each was sent


def target_of(attempt: Attempt) -> Resource | None:
    spot = target_spot(attempt.draft.node, attempt.draft.refs)
    pick = attempt.binding.picks.get(spot)
    return pick.resource if pick else None


def target_spot(node: Node, refs: Mapping[Spot, Need]) -> Spot:
    """Where a request names the resource that it acts on: its innermost ID."""
    if node.path_needs:
        return "path", next(reversed(node.path_needs))
    return next((s for s, need in refs.items() if need.kinds[:1] == (node.context,)), ())


def used_spot(draft: Draft, binding: Binding) -> Spot:
    """Where a request names the row of the run's own that it changes, uses up or needs ready.

    That is its target, unless the target is an option, or the row stands in its body.
    """
    own = [spot for spot, pick in binding.picks.items() if pick.resource.own]
    if draft.state:
        own = [spot for spot in own if binding.picks[spot].resource.kind == draft.state.kind]
    target = target_spot(draft.node, draft.refs)
    return target if target in own else next(iter(own), ())


def used_by(draft: Draft, binding: Binding) -> Resource | None:
    spot = used_spot(draft, binding)
    return binding.picks[spot].resource if spot else None


def parent_of(resource: Resource) -> Resource | None:
    """The resource of the run's own under whose path it was made."""
    source = resource.source
    for name in reversed(source.draft.node.path_needs):
        pick = source.binding.picks.get(("path", name))
        if pick and pick.resource.own and name not in source.draft.node.keys:
            return pick.resource
    return None


def places_of(resource: Resource) -> dict[str, Json]:
    """The path values under which a resource was made or listed."""
    source = resource.source
    node = source.draft.node
    made = node.makes or (node.subject if node.writes else None)
    if resource.kind not in (made, node.lists):
        return {}
    path = dict(source.binding.inputs.path)
    for name in path.keys() & node.path_needs.keys() if resource.verdict == "old" else ():
        # A list may take `-` for any parent. Then only the row says which one it has.
        if plain(name) not in KEY_WORDS and (held := resource.fields.get(plain(name))):
            path[name] = path[name] if ("path", name) in source.binding.picks else held.value
    return {need.place: path[name] for name, need in node.path_needs.items() if name in path}


def cookies_after(attempt: Attempt) -> dict[str, Json]:
    """Those that it was sent with, and those that its answer set. With no login, they may be all
    that says whose a row is."""
    found = _SET_COOKIE.findall(attempt.exchange.headers.get("set-cookie", ""))
    return {**attempt.binding.inputs.cookie, **dict(found)}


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
        if is_secret_name(name):
            names.add("secret")
    return names


@dataclass(frozen=True)
class Shown:
    """A row that holds one of a request's marks."""

    row: Json
    at: Spot  # within the answer
    field: str


def sent_fields(inputs: Inputs, noun: Words) -> Fields:
    fields = {
        plain(name): Held(value, "sent", ("query", name))
        for name, value in inputs.query.items()
        if is_key(value)
    }
    at, part = own_part(inputs.body, noun)
    for inner, entity in (((), inputs.body), (at, part)):
        if isinstance(entity, dict):
            fields |= fields_of(entity, "sent", ("body", *inner))
    return fields


def marked_field(row: Json, marks: Marks) -> str:
    """The field in which a row holds a mark. A parent that lists the new row does not hold it."""
    for name, at, value in values_of(row):
        for mark, spot in marks.items():
            found = mark in folded(value) if isinstance(value, str) else mark == str(value)
            if found and _lists(at) <= _lists(spot[2:]) and len(at) <= len(spot):
                return name
    return ""


def _lists(at: Spot) -> int:
    return sum(isinstance(key, int) for key in at)


def find_marked(body: Json, noun: Words, marks: Marks) -> Shown | None:
    """The row of an answer that holds a mark, even where its wrapper is of no known form."""
    for at, row in reversed(list(entities(body, noun))):
        if field := marked_field(row, marks):
            return Shown(row, at, field)
    for at, value in walk(body) if marks else ():
        if at and not _lists(at) and isinstance(value, str) and len(at) < 4:
            row = dig(body, at[:-1])
            if any(mark in folded(value) for mark in marks):
                return Shown(row, at[:-1], marked_field(row, marks))
    return None


def answered_fields(exchange: Exchange, noun: Words, marks: Marks) -> Fields:
    body = exchange.json()
    if body is ABSENT and exchange.status == 201 and len(exchange.text.split()) == 1:
        return {"id": Held(exchange.text.strip(), "text")} if len(exchange.body) < 80 else {}
    found = list(entities(body, noun))
    if not found and exchange.status == 201:
        found = [((), body)]
    if shown := find_marked(body, noun, marks):
        found = [(shown.at, shown.row)]
    fields = fields_of(found[0][1], "body", found[0][0]) if len(found) == 1 else {}
    if len(found) == 1 and not fields.keys() & IDS:
        fields |= linked_key(found[0][1], noun, found[0][0])
    if key := key_in_link(exchange.headers.get("location", ""), noun):
        fields[LOCATION] = Held(key, "location")
    keys = (folded(held.value) for name, held in fields.items() if name in KEY_WORDS)
    if exchange.status == 202 and not any(mark in key for key in keys for mark in marks):
        fields.pop("id", None)  # it may be the job's
    return fields
