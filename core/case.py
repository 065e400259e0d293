"""What a request says, before it is encoded. Cases hold no credentials."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any, Literal, TypeAlias

from .operation import Json

# Where a value stands: ("path", "id"), ("query", "limit"), ("body", "items", 0, "sku").
Spot: TypeAlias = tuple[str | int, ...]
Origin: TypeAlias = Literal["example", "generated", "learned", "llm"]
UNSET = "RUBRICUNSET"  # in a recorded request, for what was a variable or a credential
PARTS = ("path", "query", "header", "cookie", "body")


class Tier(StrEnum):
    HAPPY = "happy_path"
    EDGE = "edge_cases"
    MALFORMED = "malformed"


CASES_PER_TIER = {Tier.HAPPY: 17, Tier.EDGE: 17, Tier.MALFORMED: 16}


class _Absent(Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT  # no value at all, as opposed to JSON's null


@dataclass(frozen=True)
class Inputs:
    """JSON values for each part of a request. Never changed in place: copies share structure."""

    path: Mapping[str, Json] = field(default_factory=dict)
    query: Mapping[str, Json] = field(default_factory=dict)
    header: Mapping[str, Json] = field(default_factory=dict)
    cookie: Mapping[str, Json] = field(default_factory=dict)
    body: Json = ABSENT
    media_type: str | None = None
    damage: str = ""  # names a way to break the encoded body, such as cutting it short

    def get(self, spot: Spot) -> Json:
        return dig(getattr(self, str(spot[0])), spot[1:])

    def with_value(self, spot: Spot, value: Json) -> "Inputs":
        """A copy with `value` at `spot`. Missing containers are made, and ABSENT removes."""
        part = str(spot[0])
        return Inputs(**vars(self) | {part: _put(getattr(self, part), spot[1:], value)})

    def without(self, spot: Spot) -> "Inputs":
        return self if self.get(spot) is ABSENT else self.with_value(spot, ABSENT)

    def walk(self) -> Iterator[tuple[Spot, Json]]:
        """Every parameter, the body and all that they hold, containers before their contents."""
        for part in PARTS[:-1]:
            for name, value in getattr(self, part).items():
                yield from walk(value, (part, name))
        if self.body is not ABSENT:
            yield from walk(self.body, ("body",))


@dataclass(frozen=True)
class Case:
    endpoint: str
    tier: Tier
    why: str
    inputs: Inputs
    changed: Spot = ()  # the one place where it differs from a valid request, if there is one
    origin: Origin = "generated"
    labelled: bool = True  # False when the document does not settle whether it is valid


def dig(value: Json, keys: Spot) -> Json:
    """The value under `keys`, or ABSENT."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key, ABSENT)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return ABSENT
    return value


def walk(value: Json, spot: Spot = ()) -> Iterator[tuple[Spot, Json]]:
    yield spot, value
    if isinstance(value, dict):
        for key, child in value.items():
            yield from walk(child, (*spot, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from walk(child, (*spot, index))


def spot_name(spot: Spot) -> str:
    """A spot as people say it: `items[0].sku`, `query parameter limit`, `the body`."""
    inner = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in spot[1:])
    inner = inner.removeprefix(".")
    if spot[0] == "body":
        return inner or "the body"
    return (
        f"{spot[0]} {inner}" if spot[0] in ("header", "cookie") else f"{spot[0]} parameter {inner}"
    )


def _put(holder: Json, keys: Spot, value: Json) -> Any:
    if not keys:
        return value
    key = keys[0]
    child = _put(dig(holder, (key,)), keys[1:], value)
    if isinstance(key, int):
        items = holder if isinstance(holder, list) else []
        return [*items[:key], *([] if child is ABSENT else [child]), *items[key + 1 :]]
    fields = {**(holder if isinstance(holder, dict) else {}), key: child}
    if child is ABSENT:
        del fields[key]
    return fields
