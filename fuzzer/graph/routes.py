"""What a path and a method say about an operation, before any other operation is looked at."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from ...core.operation import Operation
from ..values import flatten
from .model import Effect
from .words import ID_WORDS, KEY_WORDS, Words, plain, words

_OF_MODELS = frozenset({"completion", "message", "chat", "generate"})
_PARAMETER = re.compile(r"\{([^{}]+)\}")
_SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "SEARCH", "PROPFIND"})
_READING = frozenset(
    "search filter query find list count paginate lookup history get fetch scroll aggregate"
    " validate preview render check exist stat".split()
)
_CREATING = frozenset({"create", "new", "add", "insert"})
_DELETING = frozenset({"delete", "remove", "destroy"})
_CHANGING = _CREATING | _DELETING | {"set", "update", "clear", "save", "in", "out", "or", "reset"}
_SIGNING_UP = frozenset({"register", "signup", "registration"})


@dataclass(frozen=True)
class PathKey:
    """A run of path parameters, and the collection that stands before it."""

    collection: str
    parameters: tuple[str, ...]
    field: str  # the `slug` of `/posts/slug/{value}`, or nothing


@dataclass(frozen=True)
class Route:
    keys: tuple[PathKey, ...]
    tail: tuple[str, ...]  # the literal segments after the last parameter
    shape: str  # the path without parameter names, `/by-name` segments or a closing slash

    @property
    def last(self) -> Words:
        return words(self.tail[-1]) if self.tail else ()


@lru_cache(maxsize=20_000)
def read_route(path: str) -> Route:
    keys: list[PathKey] = []
    shape: list[str] = []
    tail: list[str] = []
    for segment in filter(None, re.split(r"[/:](?![^{]*\})", re.split(r"[?#]", path)[0])):
        names = tuple(_PARAMETER.findall(segment))
        if not names:
            shape.append(segment.removesuffix(".json"))
            tail.append(shape[-1])
        elif keys and not tail:  # `/repos/{owner}/{repo}` is one key in two parts
            keys[-1] = PathKey(keys[-1].collection, keys[-1].parameters + names, keys[-1].field)
        else:
            selector = _selector(tail, names[0])
            if selector:
                shape.pop()
            keys.append(PathKey("/" + "/".join(shape), names, selector))
            shape.append("{}")
            tail = []
    return Route(tuple(keys), tuple(tail), "/" + "/".join(shape))


def name_patterns(operation: Operation) -> dict[str, str]:
    """For each path parameter that holds a whole resource name, the pattern of such names."""
    return {
        parameter.name: parameter.schema["pattern"]
        for parameter in operation.parameters
        if parameter.style == "segments" and isinstance(parameter.schema, dict)
    }


def route_of(operation: Operation) -> Route:
    """`/v1/{name}`, for names such as `depots/7/crates/9`, reads as a path to one crate."""
    path = operation.path
    for name, pattern in name_patterns(operation).items():
        spelled = pattern.strip("^$").replace("[^/]+", "{}").removesuffix("/{}")
        path = path.replace(f"{{{name}}}", f"{spelled}/{{{name}}}")
    return read_route(path)


def _selector(tail: list[str], parameter: str) -> str:
    """The field that a segment such as `name` or `by-email` says the next parameter is."""
    if len(tail) < 2 or tail[-1].lower() != tail[-1].lower().removesuffix("s"):
        return ""
    said = words(tail[-1])
    if said[:1] == ("by",):
        return "_".join(said[1:])
    repeats = said == words(parameter)[-1:] and tail[-2].endswith("s")
    return tail[-1] if repeats or plain(tail[-1]) in KEY_WORDS - {"key", "code"} else ""


def effect_of(operation: Operation, route: Route) -> Effect:
    """The effect by name alone. A POST is an action until it is found to make something."""
    last = set(route.last)
    if operation.method == "DELETE" or (route.keys and route.last and last <= _DELETING):
        return Effect.DELETE
    if operation.method in _SAFE_METHODS:
        return Effect.READ
    if operation.method in ("PUT", "PATCH"):
        return Effect.UPDATE
    reads = _only_reads(operation, route) or asks_a_model(operation, route)
    return Effect.READ if reads else Effect.ACTION


def body_fields(operation: Operation) -> Collection[str]:
    shapes = (flatten(body.schema, operation.defs) for body in operation.bodies[:1])
    return [name for shape in shapes for name in shape.get("properties", ())]


def asks_a_model(operation: Operation, route: Route) -> bool:
    """A completion, which stores nothing, though its route is named like a collection."""
    is_named = operation.method == "POST" and not route.keys and set(route.last[-1:]) & _OF_MODELS
    fields = set(body_fields(operation)) if is_named and "201" not in operation.responses else set()
    return bool(fields & {"messages", "prompt"}) and bool(fields & {"model", "max_tokens"})


def _only_reads(operation: Operation, route: Route) -> bool:
    if "201" in operation.responses or set(route.last) & _CHANGING:
        return False
    if route.keys and set(route.last[:1]) & {"validate", "check"}:  # it may record the result
        return False
    named = words(operation.operation_id)[:1] or words(operation.summary)[:1]
    if set(named) & _CHANGING:
        return False
    if set(named) & {"read", "get", "list", "search", "query", "count", "find"}:
        return True
    # `/filter` searches, while `/filters` is a collection.
    return bool(route.last) and not route.tail[-1].endswith("s") and route.last[0] in _READING


def creating_verb(route: Route) -> bool:
    """`/users/create`, or `/users/createWithList`."""
    verb = route.last[:1] if route.last[1:2] == ("with",) else route.last
    return len(route.tail) > 1 and bool(verb) and set(verb) <= _CREATING


def first_words(operation: Operation) -> set[str]:
    """The verbs, as a rule, of its ID and its summary."""
    return {*words(operation.operation_id)[:1], *words(operation.summary)[:1]}


def signs_up(route: Route) -> bool:
    return "".join(route.last) in _SIGNING_UP


def names_an_id(name: str) -> bool:
    return bool(set(words(name)[-1:]) & ID_WORDS)
