"""Which operation a request is for, by its method and path alone."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from .operation import Operation

_PLACEHOLDER = re.compile(r"\{[^{}]+\}")
_ESCAPED_SLASH = re.compile("%2f", re.IGNORECASE)


class _Route(NamedTuple):
    endpoint: str
    base_path: str
    path: re.Pattern[str]
    query: frozenset[str]  # the pairs that its key pins
    literal: int  # characters, since `/users/me` wins over `/users/{id}`


class Routes:
    def __init__(self, operations: Iterable[Operation] = ()) -> None:
        self._routes: dict[str, list[_Route]] = defaultdict(list)
        for operation in operations:
            path, _, query = operation.wire_path.partition("?")
            literals = [unquote(it) for it in _PLACEHOLDER.split(path.removesuffix("/"))]
            spans = any(parameter.style == "segments" for parameter in operation.parameters)
            form = re.compile((".+" if spans else "[^/]+").join(map(re.escape, literals)), re.S)
            pinned = frozenset(pair for pair in query.split("&") if pair and "{" not in pair)
            size = len("".join([*literals, *pinned]))
            route = _Route(operation.endpoint, unquote(operation.base_path), form, pinned, size)
            self._routes[operation.method].append(route)
        for routes in self._routes.values():
            routes.sort(key=lambda route: -route.literal)

    def endpoint_of(self, method: str, target: str, *, any_base: bool = False) -> str | None:
        path, _, query = target.partition("?")
        path, pairs = unquote(_ESCAPED_SLASH.sub("_", path)).removesuffix("/"), query.split("&")
        routes = [it for it in self._routes.get(method, ()) if it.query.issubset(pairs)]
        for route in routes:
            if path.startswith(route.base_path) and route.path.fullmatch(
                path, len(route.base_path)
            ):
                return route.endpoint
        for start in [at for at, it in enumerate(path) if it == "/"] if any_base else ():
            for route in routes:
                if route.literal > 1 and route.path.fullmatch(path, start):
                    return route.endpoint
        return None
