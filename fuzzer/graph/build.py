"""Works out the kinds of resource, and who makes them, from paths, names and links."""

import re
from dataclasses import replace

from ...core.case import Spot
from ...core.operation import Api, Link, Operation
from ..values.prose import listed_in
from .graph import Graph
from .model import Effect, Kind, Need, Node
from .routes import (
    PathKey,
    Route,
    asks_a_model,
    creating_verb,
    effect_of,
    first_words,
    name_patterns,
    route_of,
    signs_up,
)
from .words import ID_WORDS, KEY_WORDS, NAME_WORDS, is_plural, plain, words

# A path parameter such as `/delay/{seconds}` is a setting, and names no resource.
_QUANTITIES = frozenset(
    "delay second ms duration timeout count n number size length amount quantity limit offset"
    " level percent status".split()
)
_ON_EXISTING = frozenset({"restore", "update", "edit", "modify", "rename", "move"})
_LISTING = frozenset({"list", "all", "search", "filter", "query", "paginate", "find"})


def build_graph(api: Api) -> Graph:
    routes = {operation.endpoint: route_of(operation) for operation in api.operations}
    graph = Graph(api)
    for operation in api.operations:
        route = routes[operation.endpoint]
        graph.nodes[operation.endpoint] = Node(
            operation, effect_of(operation, route), asks_a_model=asks_a_model(operation, route)
        )
        for key in route.keys:
            _kind(graph, key.collection).parameters.update(map(plain, key.parameters))
    for node in graph.nodes.values():
        _find_role(graph, node, routes[node.endpoint])
    for node in graph.nodes.values():
        _find_late_maker(graph, node, routes[node.endpoint])
    graph.index()
    for node in graph.nodes.values():
        _find_needs(graph, node, routes[node.endpoint])
    for node in graph.nodes.values():
        for response in node.operation.responses.values():
            for link in response.links:
                _follow(graph, node, link)
    for node in graph.nodes.values():
        for kind in _kinds_used(graph, node):
            graph.kinds[kind].users.append(node.endpoint)
    return graph


def _kinds_used(graph: Graph, node: Node) -> list[str]:
    """The kinds whose state may decide whether an operation works, or that it may change."""
    needs = graph.required_needs(node)
    path = [need for spot, need in needs.items() if spot[0] == "path"]
    # The last key may be an option or a row that nothing makes, as in `/flags/7/stages/dev/on`.
    used = path[-2:] if node.writes and not node.subject else path[-1:]
    used += [need for spot, need in needs.items() if spot[0] != "path" and node.writes]
    made = (kind for need in used for kind in need.kinds[:2] if graph.kinds[kind].makers)
    return [kind for kind in dict.fromkeys(made) if kind != node.makes or node.chooses_key]


def _kind(graph: Graph, collection: str) -> Kind:
    noun = words(collection.rpartition("/")[2])
    return graph.kinds.setdefault(collection, Kind(collection, noun))


def _make(graph: Graph, node: Node, collection: str) -> None:
    node.makes = collection
    if node.effect is Effect.ACTION:
        node.effect = Effect.CREATE
    _kind(graph, collection).makers.append(node.endpoint)


def _find_role(graph: Graph, node: Node, route: Route) -> None:
    operation, above = node.operation, route.shape.rpartition("/")[0]
    if route.keys and (not route.tail or _deletes_by_verb(node, route)):
        node.subject, node.keys = route.keys[-1].collection, route.keys[-1].parameters
    elif operation.method == "POST" and node.effect is Effect.ACTION:
        if creating_verb(route):
            _make(graph, node, above)
        elif route.shape in graph.kinds or _looks_like_create(operation, route):
            _make(graph, node, route.shape)
    elif node.effect is Effect.READ and operation.method != "HEAD" and not node.asks_a_model:
        if set(route.last[:1]) & _LISTING and above in graph.kinds:
            node.lists = above
        elif route.shape in graph.kinds or (route.tail and is_plural(route.tail[-1])):
            node.lists = route.shape
        if node.lists:
            _kind(graph, node.lists).listers.append(node.endpoint)


def _deletes_by_verb(node: Node, route: Route) -> bool:
    """`POST /things/{id}/delete`."""
    return node.effect is Effect.DELETE and node.operation.method != "DELETE" and not route.tail[1:]


def _looks_like_create(operation: Operation, route: Route) -> bool:
    if not route.tail or signs_up(route):
        return False
    named = first_words(operation)
    located = any("location" in response.headers for response in operation.responses.values())
    created = "201" in operation.responses or located or bool(named & {"create", "add"})
    # A verb after an ID, such as `/clone`, acts on that ID even when it answers 201.
    return (is_plural(route.tail[-1]) and len(route.last) < 3) or (created and not route.keys)


def _find_late_maker(graph: Graph, node: Node, route: Route) -> None:
    """Ways to create that count only where no plain POST does, or after it."""
    method = node.operation.method
    if node.makes or not node.writes or node.effect is Effect.DELETE:
        return
    if node.subject and method in ("PUT", "POST") and not _is_option(graph, node, route.keys[-1]):
        makers = graph.kinds[node.subject].makers
        if method == "POST" and first_words(node.operation) & _ON_EXISTING:
            return
        if "201" in node.operation.responses or all(graph.nodes[m].chooses_key for m in makers):
            node.makes = node.subject
            makers.append(node.endpoint)
            makers.sort(key=lambda maker: graph.nodes[maker].operation.method == "PUT")
    elif method == "PUT" and _puts_one(graph, node, route):
        node.effect = Effect.CREATE
        _make(graph, node, route.shape)
    elif method == "POST" and route.tail:
        _find_side_maker(graph, node, route)


def _puts_one(graph: Graph, node: Node, route: Route) -> bool:
    """A PUT of one object on a collection that nothing else adds to."""
    kind = graph.kinds.get(route.shape)
    return kind is not None and bool(kind.parameters) and not kind.makers and graph.takes_one(node)


def _find_side_maker(graph: Graph, node: Node, route: Route) -> None:
    """`POST /register` makes a user, `POST /locks/acquire-lease` may make a lease, and
    `POST /workers/heartbeat`, which requires a name, may make the worker of that name."""
    above = route.shape.rpartition("/")[0]
    if signs_up(route):
        users = [k.id for k in graph.kinds.values() if k.noun in (("user",), ("account",))]
        _make(graph, node, min(users, key=len, default="/users"))
        return
    named = graph.kinds.get(f"{above}/{route.last[-1]}s") if route.last else None
    holder = graph.kinds.get(above)
    required = {plain(str(spot[-1])) for spot in graph.required_spots(node)} & NAME_WORDS
    kind = named or (holder if holder and holder.parameters & required else None)
    if kind and not kind.makers:  # it stays an action, so that it keeps every guard
        node.makes = kind.id
        kind.makers.append(node.endpoint)


def _is_option(graph: Graph, node: Node, key: PathKey) -> bool:
    """A part of a path that names no row: a quantity, or one of the words that its prose lists."""
    kind, last = graph.kinds[key.collection], words(key.parameters[-1])[-1:]
    if kind.supplied or set(last) & ID_WORDS:
        return False
    described = [it for it in node.operation.parameters if it.name in key.parameters]
    if all(len(listed_in(parameter.description)) > 1 for parameter in described):
        return True
    if is_plural(key.collection) or set(last) & (KEY_WORDS - {"code"}):
        return False
    return bool({*last, *kind.noun[-1:]} & _QUANTITIES)


def _find_needs(graph: Graph, node: Node, route: Route) -> None:
    shape = route.shape
    while shape and not (shape in graph.kinds and graph.kinds[shape].supplied):
        shape = shape.rpartition("/")[0]
    node.context = shape or None
    for key in route.keys:
        if _is_option(graph, node, key):
            continue
        kind = graph.kinds[key.collection]
        alike = graph.kinds_called(kind.noun, node.operation.path, exactly=True)
        for position, name in enumerate(key.parameters):
            named = graph.named_kinds(name, node.operation.path) if position == 0 else ()
            if len(key.parameters) > 1:  # the parts of one key belong to one resource
                named = (*graph.named_kinds(key.parameters[-1], node.operation.path), *named)
            named = named or _namesakes(graph, kind, name)
            own = (kind.id,) if kind.makers else ()
            kinds = tuple(dict.fromkeys((*own, *alike, kind.id, *named)))
            place = f"{key.collection}/{position}"
            need = Need(kinds, key.field or name, place=place)
            if pattern := name_patterns(node.operation).get(name):
                need = Need((kind.id,), "name", place=place, pattern=pattern)
            node.path_needs[name] = need
            graph.kinds[need.kinds[0]].key_names.add(need.name)
    if not set(node.keys) <= node.path_needs.keys():
        node.subject, node.keys = None, ()
    elif node.subject:
        _serve_subject(graph, node)


def _namesakes(graph: Graph, kind: Kind, parameter: str) -> tuple[str, ...]:
    """`/raw/{filepath}` takes what `/contents/{filepath}` makes, if nothing else supplies it."""
    name = plain(parameter)
    if kind.supplied or name in KEY_WORDS:
        return ()
    return tuple(k.id for k in graph.kinds.values() if k.supplied and name in k.parameters)[:3]


def _serve_subject(graph: Graph, node: Node) -> None:
    need = node.path_needs[node.keys[-1]]
    own = graph.kinds[str(node.subject)]
    # `DELETE /teams/{id}/users/{user}` ends a membership, and does not delete the user.
    nested = len(node.path_needs) > len(node.keys)
    for kind in (graph.kinds[name] for name in need.kinds):
        if kind is own or (kind.noun == own.noun and not nested and not own.makers):
            if node.effect is Effect.DELETE:
                kind.deleters.append(node.endpoint)
            elif node.operation.method == "GET":
                kind.readers.append(node.endpoint)


def _follow(graph: Graph, source: Node, link: Link) -> None:
    """A link overrides what the names suggest."""
    target = graph.nodes.get(link.endpoint)
    for name, expression in link.parameters.items() if target else ():
        pointer = _body_pointer(expression)
        if target is None or not pointer:
            continue
        name = re.sub(r"^(path|query|header|cookie)\.", "", name)
        known = target.path_needs.get(name)
        kind = _linked_kind(graph, source)
        if known and known.kinds[0] != kind.id and graph.kinds[known.kinds[0]].makers:
            continue  # the response only mentions a resource that has a maker of its own
        if known is None:
            target.linked[name] = Need((kind.id,), name, pointer=pointer)
        elif source.makes or not known.pointer:
            kinds = tuple(dict.fromkeys((kind.id, *known.kinds)))
            target.path_needs[name] = replace(known, kinds=kinds, pointer=pointer)
            deletes = target.effect is Effect.DELETE and name in target.keys and source.makes
            if deletes and target.endpoint not in kind.deleters and len(pointer) < 3:
                kind.deleters.append(target.endpoint)


def _linked_kind(graph: Graph, source: Node) -> Kind:
    if source.makes is None and source.effect is Effect.ACTION and not source.path_needs:
        _make(graph, source, source.operation.path)
    if source.makes:
        return graph.kinds[source.makes]
    kind = _kind(graph, source.lists or source.subject or source.operation.path)
    if source.endpoint not in kind.listers:
        source.lists = kind.id
        kind.listers.append(source.endpoint)
    return kind


def _body_pointer(expression: object) -> Spot:
    prefix = "$response.body#/"
    if not isinstance(expression, str) or not expression.startswith(prefix):
        return ()
    parts = (p.replace("~1", "/").replace("~0", "~") for p in expression[len(prefix) :].split("/"))
    return tuple(int(part) if part.isdecimal() else part for part in parts)
