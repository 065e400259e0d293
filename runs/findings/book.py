"""The run's symptoms, grouped by cause.

Two crashes of one endpoint, with the same error text, are one finding when they have the same
culprit input or the same class of value: a NUL that breaks six fields is one fault, and so is a
field that six odd values break. A finding's id comes from that class, and never from a value.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...core.case import ABSENT, Spot
from ..reach.draft import Attempt, Draft
from .cause import TRIGGERS, culprits, trigger
from .oracle import Symptom

BY_INPUT = frozenset({"server_error", "connection_drop", "timeout"})
_VAGUE = frozenset({"any", "flaky"})
_PER_SYMPTOM = 40


@dataclass(eq=False)
class Entry:
    symptom: Symptom
    attempt: Attempt
    before: Sequence[Attempt] = ()  # what must be sent first, beyond creating its resources
    together: Sequence[Attempt] = ()
    after: Attempt | None = None  # the read that shows the harm
    anonymous: bool = False
    count: int = 1
    trigger: str = ""
    spot: Spot = ()
    cause: str = ""
    examined: bool = False
    least_in_flight: int = 1

    @property
    def endpoint(self) -> str:
        return self.attempt.draft.node.endpoint

    @property
    def id(self) -> str:
        parts = (self.endpoint, *self.symptom.signature, self.trigger)
        return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:6]

    def classify(self, base: Draft | None) -> None:
        draft = self.attempt.draft
        spots = culprits(draft, base) if base else []
        kinds = [
            trigger(draft.inputs.get(s), base.inputs.get(s) if base else ABSENT) for s in spots
        ]
        kinds += ["damaged"] * bool(draft.inputs.damage)
        self.trigger = min(kinds, key=TRIGGERS.index, default="any")
        single = spots[0] if len(spots) == 1 else ()
        self.spot = tuple(key for key in single if isinstance(key, str))

    def akin(self, other: "Entry") -> bool:
        shared = min(len(self.spot), len(other.spot))  # one may lie inside the other
        nested = shared > 1 and self.spot[:shared] == other.spot[:shared]
        return self.trigger == other.trigger or nested or (shared > 0 and self.spot == other.spot)


class Book:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)

    def add(self, entry: Entry, base: Draft | None = None) -> Entry:
        """Returns the entry that now holds it."""
        if entry.symptom.kind in BY_INPUT and not entry.trigger:
            entry.classify(base)
        entries = self._entries[entry.endpoint, *entry.symptom.signature]
        known = next(
            (e for e in entries if (e.trigger, e.spot) == (entry.trigger, entry.spot)), None
        )
        known = known or (entries[0] if len(entries) >= _PER_SYMPTOM else None)
        if known is None:
            entries.append(entry)
            return entry
        known.count += entry.count
        return known

    def unexamined(self, endpoint: str | None = None) -> Iterator[Entry]:
        """Crashes that are unlike any that has been confirmed and shrunk."""
        for (name, kind, _), entries in list(self._entries.items()):
            if kind in BY_INPUT and endpoint in (None, name):
                for entry in list(entries):
                    if not any(other.examined and entry.akin(other) for other in entries):
                        yield entry

    def has(self, endpoint: str, kind: str) -> bool:
        return any(key[:2] == (endpoint, kind) for key in self._entries)

    def groups(self) -> Iterator[list[Entry]]:
        """Each finding's entries. The first gives the id."""
        for entries in self._entries.values():
            groups: list[list[Entry]] = []
            for entry in entries:
                joined = [g for g in groups if any(_one_cause(entry, other) for other in g)]
                groups = [g for g in groups if g not in joined]
                groups.append([*(member for group in joined for member in group), entry])
            for group in groups:
                yield sorted(group, key=_rank)


def _one_cause(one: Entry, other: Entry) -> bool:
    triggers = {one.trigger, other.trigger}
    return one.akin(other) or (bool(triggers & _VAGUE) and triggers <= _VAGUE | {"stored"})


def _rank(entry: Entry) -> tuple[int, bool]:
    return TRIGGERS.index(entry.trigger) if entry.trigger else 0, not entry.examined
