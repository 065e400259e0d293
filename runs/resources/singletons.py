"""Writes with no ID in their path: which are settings, and which may act on every row.

A setting is sent only with the values that it has now. Any other such write must add a row, carry
the ID of one, or have nothing to do with stored rows.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ...core.case import ABSENT, Case, Inputs, Spot, Tier, spot_name
from ...core.operation import Json, Schema
from ...core.secret_shapes import is_secret_name
from ...fuzzer.graph import Effect, Graph, Node
from ...fuzzer.graph.entities import WRAPPERS
from ...fuzzer.graph.routes import first_words, names_an_id, read_route
from ...fuzzer.graph.words import is_plural, plain, words
from ...fuzzer.values import Shape, flatten
from ...fuzzer.wire import Unsendable, encode
from ...fuzzer.wire.media import kind_of
from ..ledger.rows import rows_of
from .dispatcher import Dispatcher
from .draft import Draft
from .guard import has_path_id
from .pins import pinned_for_it
from .skips import LIFT, logs_in

_SETTING_NOUNS = frozenset(
    "setting config configuration preference pref option mode maintenance default".split()
)
_SETTING_VERBS = frozenset(
    "set put update change edit modify replace save overwrite configure toggle switch turn enable"
    " disable activate deactivate select apply start resume on off".split()
)
_FILTERS = frozenset("filter where before after since until older newer status state".split())
_EVERY = re.compile(r"\b(all|every|each|entire|whole)\b", re.IGNORECASE)
_MASKED = re.compile(r"\*{3}|•{3}|[xX]{6}|(?i:redacted|hidden|masked)")
_THE_ONE = ("current", "active")
_DEEPEST = 6


class _SkipError(Exception):
    """The write is not sent. The message says why."""


@dataclass(frozen=True)
class _Read:
    """What the GET beside a write answered."""

    draft: Draft
    body: Json  # ABSENT when it failed


async def survey(dispatcher: Dispatcher, node: Node) -> Draft | None:
    """Tells the guard what a write with no ID is, or skips it. Returns a setting's GET."""
    guard, draft = dispatcher.guard, dispatcher.known.best_draft(node.endpoint)
    if draft is None or not node.writes:
        return None
    meant = pinned_for_it(dispatcher.drafter.options, node)
    if has_path_id(node, dispatcher.drafter.pins(node, draft.inputs).keys() - meant):
        return None
    read = await _read_beside(dispatcher, draft)
    if read and not _holds_one(dispatcher.graph, node, read):
        read = None
    try:
        if read is None:
            guard.evidence.anchors[node.endpoint] = _anchors(dispatcher, draft)
        elif guard.enabled:
            _make_setting(dispatcher, node, _present_values(draft, read))
            dispatcher.watched_for[node.endpoint] = (read.draft.node.operation.path,)
        else:
            present = _present_values(draft, read)
            dispatcher.restores[node.endpoint] = encode(node.operation, present)
    except (_SkipError, Unsendable) as skip:
        if guard.enabled:
            dispatcher.known.skip(node.endpoint, f"{skip}{LIFT}")
    return read.draft if read else None


def shows_a_setting(node: Node) -> bool:
    """For a GET that has no write beside it, such as `/ui-config`."""
    plain_get = node.operation.method == "GET" and "{" not in node.operation.path
    return plain_get and bool(set(read_route(node.operation.path).last) & _SETTING_NOUNS)


def _make_setting(dispatcher: Dispatcher, node: Node, inputs: Inputs) -> None:
    if node.makes:
        dispatcher.graph.kinds[node.makes].makers.remove(node.endpoint)
    node.makes, node.effect = None, Effect.UPDATE
    dispatcher.guard.evidence.settings[node.endpoint] = inputs
    case = Case(node.endpoint, Tier.HAPPY, "its present values", inputs, labelled=False)
    dispatcher.known.settings[node.endpoint] = Draft(node, case)


async def _read_beside(dispatcher: Dispatcher, draft: Draft) -> _Read | None:
    """The GET of the same path or, for `/maintenance/enable`, of the one above it.

    A create whose rows no path names may be shown above it too, as `/branding` shows the logo, or
    below it, as `/announcements/current`.
    """
    node, path = draft.node, draft.node.operation.path.rstrip("/")
    upper, _, last = path.rpartition("/")
    paths = [path, upper]
    if node.effect is Effect.CREATE and _has_items(dispatcher.graph, node.makes):
        paths = [path]
    elif node.effect is Effect.CREATE:
        paths += [f"{path}/{word}" for word in _THE_ONE]
    for name in (f"GET {p}{slash}" for p in paths if p for slash in ("", "/")):
        other = dispatcher.graph.nodes.get(name)
        above = other is not None and other.operation.path.rstrip("/") == upper
        if other is None or (above and other.lists and _has_items(dispatcher.graph, other.lists)):
            continue
        reader = dispatcher.known.best_draft(name)
        if reader is None and above and node.effect is Effect.CREATE:
            continue
        if reader is None:
            return _Read(Draft(other, draft.case), ABSENT)
        shared = {k: v for k, v in draft.inputs.path.items() if k in reader.inputs.path}
        inputs = replace(reader.inputs, path={**reader.inputs.path, **shared})
        reader = Draft(other, replace(reader.case, inputs=inputs))
        try:
            exchange = await dispatcher.client.send(encode(other.operation, inputs), name)
        except Unsendable:
            return _Read(reader, ABSENT)
        if "html" in exchange.headers.get("content-type", "") and exchange.status == 200:
            return None  # a form, and no stored value
        body = exchange.json() if exchange.status == 200 else ABSENT
        if above and node.effect is Effect.CREATE:
            if not isinstance(body, dict) or not _has_single_field(body, last):
                continue
        elif above and not (isinstance(body, dict) and rows_of(body, ()) is None):
            continue
        return _Read(reader, body)
    return None


def _has_single_field(body: dict[str, Json], segment: str) -> bool:
    """`logo` or `logo_url`, for `/logo`. A list is a collection, to which a create may add."""
    fields = (key for key in body if plain(key).startswith(plain(segment)))
    return not is_plural(segment) and any(not isinstance(body[key], list) for key in fields)


def _has_items(graph: Graph, kind: str | None) -> bool:
    """Whether paths name its rows one by one."""
    return kind in graph.kinds and bool(graph.kinds[str(kind)].parameters)


def _holds_one(graph: Graph, node: Node, read: _Read) -> bool:
    """Whether the path holds one shared object, and not rows that a write adds to."""
    body, names = read.body, _properties(node, _body_schema(node)).keys()
    adds = node.effect is Effect.CREATE
    says_so = adds and (_has_items(graph, node.makes) or "201" in node.operation.responses)
    if body is ABSENT:
        return not says_so and not _documents_a_list(read.draft.node) and not _is_a_list(read)
    if not isinstance(body, dict):
        return not isinstance(body, list) and not says_so
    rows = rows_of(body, graph.kinds[node.makes].noun if node.makes else ())
    part = _matching_part(body, names)
    if part is not None:
        beside_rows = rows is not None and any(isinstance(row, dict) for row in rows)
        wraps_rows = any(isinstance(part.get(name), list) for name in names)
        return not (adds and _has_items(graph, node.makes) and (beside_rows or wraps_rows))
    return rows is None and not (adds and _has_items(graph, node.makes))


def _is_a_list(read: _Read) -> bool:
    return read.draft.node.lists is not None and not _named_like_a_setting(read.draft.node)


def _documents_a_list(node: Node) -> bool:
    response = node.operation.responses.get("200")
    schemas = response.content.values() if response else ()
    return any(flatten(schema, node.operation.defs).get("type") == "array" for schema in schemas)


def _matching_part(body: dict[str, Json], names: Collection[str]) -> Json:
    """The object, perhaps in a wrapper, that has the fields of the write. None if none has."""
    if body.keys() & names:
        return body
    inner = [(plain(k) in WRAPPERS, v) for k, v in body.items() if isinstance(v, dict)]
    for is_wrapper, value in inner:
        part = _matching_part(value, names) if is_wrapper or len(inner) == 1 else None
        if part is not None:
            return part
    return None


def _present_values(draft: Draft, read: _Read) -> Inputs:
    """The request that changes nothing. Raises _SkipError unless the GET shows all it could set."""
    node, shown_by = draft.node, read.draft.node.endpoint
    same_path = read.draft.node.operation.path.rstrip("/") == node.operation.path.rstrip("/")
    schema = _body_schema(node)
    names = _properties(node, schema).keys()
    part = _matching_part(read.body, names) if isinstance(read.body, dict) else None
    is_json = kind_of(draft.inputs.media_type or "") == "json"
    if part is None or not is_json or draft.inputs.query or not (same_path or _updates(node)):
        raise _SkipError(f"it changes a shared setting, whose values {shown_by} does not show")
    for spot in _unreadable(node, schema, part, ("body",)):
        raise _SkipError(
            f"it changes a shared setting, and {shown_by} does not show {spot_name(spot)}"
        )
    if node.operation.method == "POST" and any(isinstance(v, list) and v for v in part.values()):
        raise _SkipError("it changes a shared list, and sending that back could add to it")
    if flatten(schema, node.operation.defs).get("additionalProperties") is False:
        part = {name: part[name] for name in names}
    return replace(draft.inputs, body=part)


def _updates(node: Node) -> bool:
    return bool(set(read_route(node.operation.path).last) & {"update", "save", "set", "edit"})


def _unreadable(node: Node, schema: Schema, value: Json, spot: Spot) -> Iterator[Spot]:
    """The places that the write can set, and of which a read gave no true value."""
    name = str(spot[-1])
    if value is ABSENT or (isinstance(value, str) and _MASKED.search(value)):
        yield spot
    elif is_secret_name(name) and not isinstance(value, bool | dict):
        yield spot  # an empty or shortened secret cannot be told from a true one
    elif isinstance(value, dict) and len(spot) < _DEEPEST:
        properties = _properties(node, schema)
        for key in {**properties, **value}:
            inner = properties.get(key, True)
            yield from _unreadable(node, inner, value.get(key, ABSENT), (*spot, key))
    elif isinstance(value, list) and len(spot) < _DEEPEST:
        items = flatten(schema, node.operation.defs).get("items", True)
        for index, item in enumerate(value):
            yield from _unreadable(node, items, item, (*spot, index))


def _anchors(dispatcher: Dispatcher, draft: Draft) -> tuple[Spot, ...]:
    """The IDs that keep a write to one row. Raises _SkipError if it needs some and has none."""
    node, graph = draft.node, dispatcher.graph
    if logs_in(node):
        return ()
    if node.makes and not node.chooses_key:
        if _named_like_a_setting(node) and not _has_items(graph, node.makes):
            raise _SkipError("it is named like a shared setting, and no GET shows its values")
        return ()
    is_id = dispatcher.guard.references.is_id
    ids = tuple(spot for spot in graph.required_spots(node) if is_id(node, draft.inputs, spot))
    needs = graph.required_needs(node)
    aimed = [s for s in ids if s not in needs or node.context in needs[s].kinds]
    by_id = any(s in needs or names_an_id(str(s[-1])) for s in aimed)
    in_collection = read_route(node.operation.path).shape == node.context or _updates(node)
    if node.context and aimed and (by_id or in_collection or not _named_like_a_setting(node)):
        has_items = _has_items(graph, node.context)
        if by_id or node.effect is Effect.ACTION or has_items:
            return ids
    if node.effect is not Effect.ACTION or _named_like_a_setting(node) or _is_switch(node):
        if node.context and in_collection:
            raise _SkipError("it requires no ID or filter, so it could change every row")
        raise _SkipError("it changes a shared setting, and no GET shows its values")
    if ids:
        return ids
    if _could_reach_rows(graph, node):
        raise _SkipError("it requires no ID or filter, so it could act on every row")
    return ()


def _named_like_a_setting(node: Node) -> bool:
    tail = read_route(node.operation.path).tail
    said = {word for segment in tail[-2:] for word in words(segment)}
    verbs = {*words(tail[-1])[:1], *words(tail[-1])[-1:]} if tail else set()
    if node.effect is Effect.CREATE:
        said, verbs = set(words(tail[-1])[-1:] if tail else ()), set()
    named = first_words(node.operation) - {"start", "apply", "save"}
    return bool(said & _SETTING_NOUNS or (verbs | named) & _SETTING_VERBS)


def _is_switch(node: Node) -> bool:
    """All that it takes is yes or no, or one of a few words."""
    schemas = [*_properties(node, _body_schema(node)).values()]
    schemas += [p.schema for p in node.operation.parameters if p.location in ("query", "path")]
    shapes = [flatten(schema, node.operation.defs) for schema in schemas]
    return bool(shapes) and all(s.get("type") == "boolean" or "enum" in s for s in shapes)


def _could_reach_rows(graph: Graph, node: Node) -> bool:
    """False for an action that only works on what it is sent, as `/translate` does."""
    operation = node.operation
    tail = " ".join(read_route(operation.path).tail)
    if node.context or graph.kinds_mentioned(tail, operation.path):
        return True
    names = [*_properties(node, _body_schema(node))]
    names += [p.name for p in operation.parameters if p.location in ("query", "path")]
    if not operation.bodies and not any(p.required for p in operation.parameters):
        return True
    said = f"{operation.summary} {operation.description[:200]}"
    if _EVERY.search(said) and graph.kinds_mentioned(said, operation.path):
        return True
    required = any(graph.required_spots(node))
    filters = (names_an_id(name) or set(words(name)) & _FILTERS for name in names)
    return not required and any(filters)


def _body_schema(node: Node) -> Schema:
    return next((body.schema for body in node.operation.bodies), True)


def _properties(node: Node, schema: Schema) -> Shape:
    properties: Shape = flatten(schema, node.operation.defs).get("properties", {})
    return properties
