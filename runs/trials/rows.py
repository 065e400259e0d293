"""A request, a fresh row of the run's own to send it to, and a way to read that row."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from ...core.case import ABSENT, Spot
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.words import Words
from ...target.identity import Identity
from ..context import RunContext
from ..ledger.pages import paging_of
from ..ledger.rows import field_name
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, Resource, UnsentError
from ..resources.keys import used_spot
from .signs import Reading, reading_of


@dataclass
class Row:
    dispatcher: Dispatcher
    draft: Draft  # the subject's request, aimed at it
    resource: Resource | None  # None for a throwaway user's own account
    reader: Draft | None
    user: Identity | None = None  # who sends all its requests, where that is not its owner

    @property
    def noun(self) -> Words:
        return self.dispatcher.inventory.noun(self.resource.kind) if self.resource else ("user",)

    async def send(self, draft: Draft, actor: Identity | None = None) -> Attempt | None:
        """None if a guard objects. Returns once a task that it starts has ended."""
        dispatcher = self.dispatcher
        owner = dispatcher.owner(self.resource, draft) if self.resource else None
        try:
            attempt, made = await dispatcher.send(draft, actor=actor or self.user or owner)
        except UnsentError:
            return None
        if attempt.succeeded and draft.node.writes and not draft.node.makes:
            await dispatcher.tasks.finish(attempt)
        if made and made is not self.resource:
            self.made.append(made)
        return attempt

    async def read(self) -> Reading | None:
        read = await self.send(self.reader) if self.reader else None
        key = self.resource.key if self.resource else ""
        return reading_of(read, self.noun, key) if read else None

    def __post_init__(self) -> None:
        self.made: list[Resource] = []  # by the requests that it was sent


class Subject:
    """One endpoint's request. `kind` is that of the run's own row which it names, if it does."""

    def __init__(self, context: RunContext, known: Attempt) -> None:
        dispatcher, node = context.dispatcher, known.draft.node
        self.dispatcher, self.node = dispatcher, node
        self.draft = replace(context.known.working.get(node.endpoint, known.draft), resources={})
        self.spot: Spot = used_spot(known.draft, known.binding)
        self.kind = known.binding.picks[self.spot].resource.kind if self.spot else None
        if node.chooses_key and node.endpoint in context.known.creating:  # a PUT also replaces
            self.draft = dispatcher.drafter.first(node, self.draft.inputs)
            self.spot, self.kind = ("path", node.keys[-1]), node.makes
        if self.spot not in self.draft.refs:
            self.spot, self.kind = (), None

    @property
    def updates(self) -> bool:
        is_update = self.node.effect is Effect.UPDATE or self.node.chooses_key
        return is_update and self.kind is not None

    @property
    def creates(self) -> bool:
        return self.node.makes is not None and not self.node.chooses_key

    @contextlib.asynccontextmanager
    async def row(self) -> AsyncIterator[Row]:
        """A new one, of the user as whom the task acts. Raises UnsentError if none can be made."""
        resource = await self.dispatcher.supply.make(str(self.kind), state=self.draft.state)
        if resource is None:
            raise UnsentError(f"no row could be made for {self.node.endpoint}")
        row = self.on(resource)
        yield row
        await discard(self.dispatcher, [*row.made, resource])

    def on(self, resource: Resource) -> Row:
        draft = replace(self.draft, resources={self.spot: resource})
        return Row(
            self.dispatcher, draft, resource, reader_of(self.dispatcher, resource, self.node)
        )


class OwnAccount(Subject):
    """An update of the account of whoever asks. Each of its rows is a new throwaway user."""

    def __init__(self, context: RunContext, node: Node) -> None:
        self.dispatcher, self.node, self._throwaways = context.dispatcher, node, context.throwaways
        self.spot, self.kind = (), None

    @property
    def updates(self) -> bool:
        return True

    @contextlib.asynccontextmanager
    async def row(self) -> AsyncIterator[Row]:
        drafter, user = self.dispatcher.drafter, await self._throwaways.make()
        reader = await self._throwaways.open_own_account(self.node, user) if user else None
        start = drafter.cases(self.node).first_start
        if user is None or reader is None or start is None:
            raise UnsentError(f"no throwaway user could send {self.node.endpoint}")
        row = Row(self.dispatcher, drafter.first(self.node, start), None, reader, user)
        present = await row.read()
        for spot, _ in start.walk():  # what it must send stays as it is, so the login holds
            if "pass" in str(spot[-1]).lower():
                raise UnsentError(f"{self.node.endpoint} takes a password")
            value = present.get(field_name(spot[-1:])) if present and spot[1:] else ABSENT
            if value not in (ABSENT, None) and not isinstance(value, dict):
                row.draft = row.draft.with_inputs(row.draft.inputs.with_value(spot, value))
        self.draft = row.draft
        yield row


def reader_of(dispatcher: Dispatcher, resource: Resource, node: Node | None = None) -> Draft | None:
    """The GET at an update's own path, or else the row's read, or else its list."""
    known, kind = dispatcher.known, dispatcher.graph.kinds[resource.kind]
    beside = [f"GET {node.operation.path}"] if node and node.effect is Effect.UPDATE else []
    for draft in known.drafts([*beside, *kind.readers]):
        if aimed := draft.aimed_at(resource):
            return replace(aimed, allow_deleted=True)
    lists = (list_with(dispatcher, it, resource) for it in known.drafts(kind.listers))
    return next(lists, None)


def list_with(dispatcher: Dispatcher, lister: Draft, resource: Resource) -> Draft:
    """The largest page of the list that would show a row."""
    above = list(resource.lineage())[1:]
    parents = {
        spot: parent
        for spot, need in lister.refs.items()
        for parent in above[::-1]
        if parent.kind in need.kinds
    }
    return replace(largest_page(lister), resources=parents)


def largest_page(lister: Draft) -> Draft:
    paging = paging_of(lister.node.operation)
    if not paging.size:
        return lister
    return lister.changing(("query", paging.size), paging.largest, "its largest page")


async def discard(dispatcher: Dispatcher, rows: list[Resource]) -> None:
    """So that a quota or a list is as the next trial expects it. Clean-up has the rest."""
    for row in rows:
        if row.own and not row.gone and row not in dispatcher.inventory.roles.values():
            row.retired = True
            await dispatcher.delete(row)
