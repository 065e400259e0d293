"""Reading the keys of a new resource out of the exchange that created it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from urllib.parse import unquote

from .case import ABSENT, Spot, dig
from .operation import Json


@dataclass(frozen=True)
class Source:
    """Where one key comes from."""

    kind: Literal["body", "text", "location", "slot", "constant"]
    keys: Spot = ()  # into the response's JSON
    value: Json = None  # the constant, or the slot's name


@dataclass(frozen=True)
class Capture:
    pool: str
    sources: Mapping[str, Source]  # by the name of the slot that the key will fill
    statuses: frozenset[int] = frozenset({201})  # those that mean "created", not "already there"
    foreign: Mapping[str, frozenset[str]] = field(default_factory=dict)  # keys that are not ours
    table: str = ""  # the ledger's name for what this create makes

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(source.kind for source in self.sources.values())

    def row(self, body: Json, location: str, slots: Mapping[str, Json]) -> dict[str, Json] | None:
        """The new resource's keys, or None when one is missing or is somebody else's."""
        row = {}
        for name, source in self.sources.items():
            if source.kind in ("body", "text"):
                value = dig(body, source.keys)
            elif source.kind == "location":
                value = last_segment(location)
            elif source.kind == "slot":
                value = slots.get(source.value, ABSENT)
            else:
                value = source.value
            if not is_key(value) or str(value) in self.foreign.get(name, ()):
                return None
            row[name] = value
        return row


def last_segment(location: str) -> str:
    return unquote(location.partition("?")[0].partition("#")[0].rstrip("/").rpartition("/")[2])


def is_key(value: Json) -> bool:
    """Whether a value names one resource. In a path, an empty or dotted one names its parent."""
    return type(value) is int or (type(value) is str and value not in ("", ".", ".."))
