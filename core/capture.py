"""Reading the keys of a new resource out of the exchange that created it."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from urllib.parse import unquote

from .case import ABSENT, Spot, dig
from .operation import Json


@dataclass(frozen=True)
class Source:
    """Where one key or edit token comes from."""

    kind: Literal["body", "text", "location", "header", "slot", "constant"]
    keys: Spot = ()  # into the response's JSON; for a location, if the JSON holds it
    value: Json = None  # the constant, or the name of the slot or the header

    def read(self, body: Json, headers: Mapping[str, str], slots: Mapping[str, Json]) -> Json:
        if self.kind in ("body", "text"):
            return dig(body, self.keys)
        if self.kind == "location":
            place = dig(body, self.keys) if self.keys else headers.get(self.value or "location")
            return last_segment(place) if isinstance(place, str) else ABSENT
        if self.kind == "constant":
            return self.value
        return (slots if self.kind == "slot" else headers).get(self.value, ABSENT)


@dataclass(frozen=True)
class Capture:
    pool: str
    sources: Mapping[str, Source]  # by the name of the slot that the key will fill
    statuses: frozenset[int] = frozenset({201})  # those that mean "created", not "already there"
    foreign: Mapping[str, frozenset[str]] = field(default_factory=dict)  # keys that are not ours
    table: str = ""  # the ledger's name for what this create makes
    spent: bool = False  # its rows are for clean-up alone
    among: Spot | None = None  # a list in the answer; the sources are then into any one of its rows
    # Where the status does not say "created": how the answers for rows that were proved looked.
    least: Mapping[str, int] = field(default_factory=dict)  # by slot, the first key of a sequence
    flags: Mapping[str, bool] = field(default_factory=dict)  # such as `"created": true`

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(source.kind for source in self.sources.values())

    @cached_property
    def reads_headers(self) -> bool:
        return bool(self.kinds & {"location", "header"})

    def row(
        self, body: Json, headers: Mapping[str, str], slots: Mapping[str, Json]
    ) -> dict[str, Json] | None:
        """The new resource's keys, or None when one is missing or is somebody else's."""
        row = {}
        if self.among is not None:
            rows = dig(body, self.among)
            body = random.choice(rows) if isinstance(rows, list) and rows else ABSENT
        for name, source in self.sources.items():
            value = source.read(body, headers, slots)
            if not is_key(value) or str(value) in self.foreign.get(name, ()):
                return None
            if self.least and str(value).isdecimal() and int(value) < self.least.get(name, 0):
                return None
            row[name] = value
        if self.flags and any(dig(body, (name,)) is (not it) for name, it in self.flags.items()):
            return None
        return row


def last_segment(location: str) -> str:
    return unquote(location.partition("?")[0].partition("#")[0].rstrip("/").rpartition("/")[2])


def is_key(value: Json) -> bool:
    """Whether a value names one resource. In a path, an empty or dotted one names its parent."""
    return type(value) is int or (type(value) is str and value not in ("", ".", ".."))
