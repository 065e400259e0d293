"""The rows that were there before the run wrote anything, as far as lists show them."""

from collections.abc import Collection
from dataclasses import dataclass

from ...core.ledger import Listing
from ...core.operation import Json
from ...target.client import Client
from ..ledger.pages import Limit, Listed, read_list
from ..ledger.rows import values_of
from ..ledger.serials import Serials
from .existing import UNKNOWN, Existing

SAMPLE = Limit(pages=10, rows=1000, seconds=3.0)


@dataclass(frozen=True)
class Reading:
    kind: str
    listing: Listing
    listed: Listed
    existing: Existing
    lasting: bool  # the list will still be there after clean-up


class Census:
    def __init__(self, client: Client, serials: Serials) -> None:
        self._client = client
        self._serials = serials
        self.readings: dict[tuple[str, str], Reading] = {}  # by kind and path
        self._failed: set[str] = set()

    async def take(
        self, kind: str, listing: Listing, limit: Limit = SAMPLE, *, lasting: bool = True
    ) -> Existing:
        """Reads each list once. It must come before the first write to that list."""
        target = "".join(map(str, listing.request.target))
        place = kind, target.partition("?")[0]
        if place not in self.readings and target not in self._failed:
            listed = await read_list(self._client, listing, limit)
            if listed is None:
                self._failed.add(target)
            elif place not in self.readings:  # another request may have got there first
                listed.rows = [row for row in listed.rows if not self._is_marked(row)]
                existing = Existing(listed.rows, complete=listed.complete)
                self.readings[place] = Reading(kind, listing, listed, existing, lasting)
        return self.readings[place].existing if place in self.readings else UNKNOWN

    def of(self, kinds: Collection[str] | None = None) -> list[Existing]:
        """Every list that has been read of these kinds, or of any."""
        return [r.existing for r in self.readings.values() if kinds is None or r.kind in kinds]

    def _is_marked(self, row: Json) -> bool:
        return any(len(at) < 2 and self._serials.is_ours(v) for _, at, v in values_of(row))
