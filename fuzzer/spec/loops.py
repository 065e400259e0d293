"""Cuts references that come back to a schema without going into any part of the value."""

from collections.abc import Iterator
from typing import Any

from .limits import MAX_DEPTH, too_deep
from .nodes import place
from .schemas import Schemas
from .subschemas import IN_PLACE, target, within


def cut_loops(schemas: Schemas) -> None:
    """A validator would never finish such a loop, and a very long chain overflows its stack."""

    def referring(name: str) -> Iterator[dict[str, Any]]:
        return iter([part for part in within(schemas.defs[name], IN_PLACE) if "$ref" in part])

    lengths: dict[str, int] = {}  # of the longest chain from each finished definition
    for start in schemas.defs:
        path = {} if start in lengths else {start: referring(start)}
        while path:
            name = next(reversed(path))
            part = next(path[name], None)
            if part is None:
                del path[name]
                lengths[name] = 1 + max((lengths[target(p)] for p in referring(name)), default=0)
                if lengths[name] > MAX_DEPTH:
                    source = schemas.sources[name]
                    raise too_deep(
                        f"The chain of $refs at {place(source.file.label, source.keys())}"
                    )
            elif target(part) in path:
                schemas.sources[name].warn("is defined by itself; that $ref is ignored")
                del part["$ref"]
            elif target(part) not in lengths:
                path[target(part)] = referring(target(part))
