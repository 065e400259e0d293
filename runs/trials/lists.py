"""Lists with fresh rows of the run's own in them, to which no other trial writes meanwhile."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator

import anyio

from ...fuzzer.graph.words import Words
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, Resource, UnsentError
from .rows import discard, largest_page, list_with


class Shelf:
    """One list, and the rows that a trial has put in it."""

    def __init__(self, dispatcher: Dispatcher, lister: Draft) -> None:
        self.dispatcher, self.node, self.rows = dispatcher, lister.node, list[Resource]()
        self._lister, kind = lister, dispatcher.graph.kinds[str(lister.node.lists)]
        self.noun: Words = kind.noun
        makers = (dispatcher.known.creating.get(name) for name in kind.makers if kind.deleters)
        self.create = next(filter(None, makers), None)  # of rows that can be deleted again

    @property
    def draft(self) -> Draft:
        """For its largest page."""
        if self.rows:
            return list_with(self.dispatcher, self._lister, self.rows[0])
        return largest_page(self._lister)

    @property
    def creates(self) -> list[Attempt]:
        return [row.source for row in self.rows]

    async def add(self, create: Draft | None = None) -> None:
        draft = create or self.create
        with contextlib.suppress(UnsentError):
            made = (await self.dispatcher.send(draft))[1] if draft else None
            if made and made.own and made not in self.rows:
                self.rows.append(made)

    async def read(self, draft: Draft | None = None) -> Attempt:
        return (await self.dispatcher.send(draft or self.draft))[0]


class Lists:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._locks: dict[Words, anyio.Lock] = defaultdict(anyio.Lock)

    @contextlib.asynccontextmanager
    async def shelf(self, lister: Draft) -> AsyncIterator[Shelf]:
        shelf = Shelf(self._dispatcher, lister)
        async with self._locks[shelf.noun]:
            yield shelf
            await discard(self._dispatcher, shelf.rows)
