"""Gives requests new resources of the run's own, each in the state that is asked for."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

from ...core.exchange import Exchange
from ...fuzzer.graph import Graph
from ...target.client import Client
from ..ledger.tasks import PATIENCE, poll, statuses_in
from .children import Children
from .draft import Attempt, Draft, Resource, State, UnsentError
from .inventory import Inventory
from .routes import Routes
from .tasks import Tasks
from .working import WorkingRequests

_WATCHED = 3.0  # seconds
_PARENTS = 2  # that are made to see whether children come with them


class Sender(Protocol):
    """The dispatcher, which asks this module for resources in turn."""

    graph: Graph
    client: Client
    inventory: Inventory
    known: WorkingRequests
    routes: Routes
    tasks: Tasks
    on_attempt: Callable[[Attempt], object]

    async def send(
        self, draft: Draft, *, making: frozenset[str]
    ) -> tuple[Attempt, Resource | None]: ...

    async def delete(self, resource: Resource) -> Attempt | None: ...


class Supply:
    def __init__(self, sender: Sender, children: Children) -> None:
        self.children = children
        self.born_in: dict[str, State] = {}  # by kind: the state in which its parent has such rows
        self.passing: dict[str, set[str]] = {}  # by kind: statuses that end by themselves
        self.forbidden: set[tuple[str, str]] = set()  # kinds, each with a user who may make none
        self._sender, self._known = sender, sender.known
        self._watched: dict[str, set[str]] = {}
        self._barren: Counter[str] = Counter()
        self._handed_out: dict[str, bool] = {}  # by kind

    async def make(
        self, kind: str, making: frozenset[str] = frozenset(), state: State | None = None
    ) -> Resource | None:
        """None unless working requests can make one, and bring it to that state."""
        if kind not in self._sender.graph.kinds:
            return None
        row = await self._created(kind, making) or await self._with_its_parent(kind, making)
        if row is None:
            return None
        await self._settle(row)
        for step in state.steps if state else ():
            if not await self.advance(row, step, making - {kind}):
                row.retired = True
                return None
        row.state = state
        return row

    async def advance(self, row: Resource, step: Draft, making: frozenset[str]) -> bool:
        aimed = step.aimed_at(row)
        attempt, _ = await self._send(aimed, making) if aimed else (None, None)
        if attempt is None or not attempt.succeeded:
            return False
        await self.note_step(row, attempt)
        return True

    async def note_step(self, row: Resource, step: Attempt) -> None:
        """Waits until a request that succeeded has had its effect on the row."""
        row.lead_up.append(step)
        if not step.draft.node.makes:
            await self._sender.tasks.finish(step)
        await self._settle(row)

    def takes_time(self, row: Resource) -> bool:
        """Whether it had to be waited for, which the timed phase does not do."""
        steps = (row.source, *row.lead_up)
        followed = self._sender.tasks.waited_for
        return row.kind in self.passing or any(it.draft.node.endpoint in followed for it in steps)

    async def born_under(
        self, kind: str, parent: Resource, making: frozenset[str] = frozenset()
    ) -> Resource | None:
        """A row of the run's own that the server has made under this parent, if there is one."""
        listing = await self._list_under(kind, parent, making)
        rows = self.children.adopt(listing, parent) if listing else []
        if rows and kind not in self._handed_out:
            self._handed_out[kind] = await self._are_handed_out(kind, parent, making)
        rows = [] if self._handed_out.get(kind) else rows
        return next((row for row in rows if self._sender.inventory.add(row) is row), None)

    async def _are_handed_out(self, kind: str, like: Resource, making: frozenset[str]) -> bool:
        """Whether a row that a deleted parent had goes to the next, as an address of a pool does.

        The first of two is deleted, since a database may give its highest key out again.
        """
        keys: list[set[str]] = []
        parents: list[Resource] = []
        for turn in range(3):
            if turn == 2:
                if keys[0] & keys[1]:  # names that each parent has for rows of its own
                    return False
                await self._sender.delete(parents[0])
            parent = await self.make(like.kind, making | {like.kind}, like.state)
            listing = await self._list_under(kind, parent, making) if parent else None
            if parent is None or listing is None:
                return True
            parents.append(parent)
            keys.append(self.children.keys_in(listing))
        return bool(keys[0] & keys[2])

    async def _list_under(
        self, kind: str, parent: Resource, making: frozenset[str]
    ) -> Attempt | None:
        for lister in self._known.nodes(self._sender.graph.kinds[kind].listers)[:1]:
            if draft := self._known.aimed_at(lister.endpoint, parent):
                return (await self._send(draft, making))[0]
        return None

    async def _created(self, kind: str, making: frozenset[str]) -> Resource | None:
        for endpoint in self._sender.graph.kinds[kind].makers:
            if draft := self._known.creating.get(endpoint):
                attempt, made = await self._send(draft, making)
                if made and made.own:
                    return made
                if attempt and attempt.exchange.status in (401, 403) and not attempt.unbound():
                    self.forbidden.add((kind, attempt.user))
        return None

    async def _with_its_parent(self, kind: str, making: frozenset[str]) -> Resource | None:
        above = self.children.parent_kind(self._sender.graph.kinds[kind])
        if above is None or above in making:
            return None
        while self._barren[kind] < _PARENTS or kind in self.born_in:
            parent = await self.make(above, making | {above}, self.born_in.get(kind))
            if parent is None:
                return None
            row = await self.born_under(kind, parent, making)
            if row or kind in self.born_in:
                self.born_in.setdefault(kind, State(above))
                return row
            self._barren[kind] += 1
        return None

    async def outwait(
        self, row: Resource, shown: Exchange, may_pass: Callable[[str], bool]
    ) -> bool:
        """Watches a status for a moment, once. If it ends by itself, such rows are waited for."""
        noun, read = self._sender.inventory.noun(row.kind), self._sender.routes.read(row)
        watched = self._watched.setdefault(row.kind, set())
        statuses = set(filter(may_pass, statuses_in(shown, noun))) - watched
        watched |= statuses

        def waits(answer: Exchange) -> bool:
            return statuses <= statuses_in(answer, noun)

        if not statuses or read is None:
            return False
        answer = await poll(self._sender.client, read.request, read.endpoint, waits, _WATCHED)
        if not answer.ok or waits(answer):
            return False
        self.passing.setdefault(row.kind, set()).update(statuses)
        return True

    async def _settle(self, row: Resource) -> None:
        passing, noun = self.passing.get(row.kind), self._sender.inventory.noun(row.kind)
        if passing and (read := self._sender.routes.read(row)):

            def waits(answer: Exchange) -> bool:
                return not passing.isdisjoint(statuses_in(answer, noun))

            await poll(self._sender.client, read.request, read.endpoint, waits, PATIENCE)

    async def _send(
        self, draft: Draft, making: frozenset[str]
    ) -> tuple[Attempt | None, Resource | None]:
        try:
            attempt, made = await self._sender.send(draft, making=making)
        except UnsentError:
            return None, None
        self._sender.on_attempt(attempt)
        return attempt, made
