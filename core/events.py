"""Checks a stream's events against the schema that the document gives for them.

Documents describe a stream in three ways: by what one event's data holds, by a list of those, or
by the event's own fields (`event`, `id` and `data`), as OpenAPI 3.2 does.
"""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from .body_check import BodyCheck, SchemaMiss
from .operation import DEFS, Schema
from .stream import Stream

_FIELDS = frozenset({"event", "id", "data", "retry"})
_BRANCHES = ("oneOf", "anyOf", "allOf")
_DEEPEST = 8
LAST_EVENT = b"[DONE]"


class EventCheck:
    def __init__(
        self, schema: Schema, defs: Mapping[str, Schema], compiled: Callable[[Schema], BodyCheck]
    ) -> None:
        whole = _resolved(schema, defs)
        item = whole.get("items", True) if isinstance(whole, dict) and "items" in whole else whole
        shapes = list(_shapes(item, defs))
        names = {name for shape in shapes for name in shape.get("properties", ())}
        self.is_text = not names and any(shape.get("type") == "string" for shape in shapes)
        self._has_fields = "data" in names and names <= _FIELDS
        self._data = compiled(item)
        self._event = compiled(_with_parsed_data(item, defs)) if self._has_fields else self._data

    def miss(self, stream: Stream) -> SchemaMiss | None:
        """Of the first event that has one."""
        for name, key, data in stream.events:
            if self._has_fields and stream.framing == "sse":
                misses = [self._event.miss(it) for it in _as_objects(name, key, data)]
                miss = misses[0] if all(misses) else None
            else:
                miss = None if data == LAST_EVENT else self._data.miss(data)
                if miss and miss.keyword == "json" and name:  # such as a `ping`
                    continue
            if miss:
                return replace(
                    miss, message=f"in an event, {miss.message}".replace("the body", "it")
                )
        return None


def _as_objects(name: bytes, key: bytes, data: bytes) -> Iterator[bytes]:
    """With its data as JSON, if it is that, and as text."""
    given = {"event": name, "id": key}
    fields = {label: it.decode(errors="replace") for label, it in given.items() if it}
    with contextlib.suppress(ValueError, RecursionError):
        yield json.dumps(fields | {"data": json.loads(data)}).encode()
    yield json.dumps(fields | {"data": data.decode(errors="replace")}).encode()


def _resolved(schema: Schema, defs: Mapping[str, Schema]) -> Schema:
    for _ in range(_DEEPEST):
        if isinstance(schema, dict) and "$ref" in schema:
            schema = defs.get(schema["$ref"].removeprefix(DEFS), True)
    return schema


def _shapes(schema: Schema, defs: Mapping[str, Schema], depth: int = 0) -> Iterator[dict[str, Any]]:
    shape = _resolved(schema, defs)
    if isinstance(shape, dict) and depth < _DEEPEST:
        yield shape
        for branch in (it for key in _BRANCHES for it in shape.get(key, ())):
            yield from _shapes(branch, defs, depth + 1)


def _with_parsed_data(schema: Schema, defs: Mapping[str, Schema], depth: int = 0) -> Schema:
    """`data` is text, and its `contentSchema` says what the text holds."""
    shape = _resolved(schema, defs)
    if not isinstance(shape, dict) or depth > _DEEPEST:
        return shape
    shape = shape | {
        key: [_with_parsed_data(it, defs, depth + 1) for it in shape[key]]
        for key in _BRANCHES
        if key in shape
    }
    data = shape.get("properties", {}).get("data")
    if isinstance(data, dict):  # a branch may say what it holds, and its parent that it is text
        is_text = data.get("type") == "string" and not data.keys() & {"const", "enum", "pattern"}
        held = data.get("contentSchema", True if is_text else data)
        shape["properties"] = shape["properties"] | {"data": held}
    return shape
