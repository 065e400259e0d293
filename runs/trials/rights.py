"""Who can do what: each request is sent by each role, to another user's row and to their own."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace

from ...core.options import ANONYMOUS, PLAIN_ROLE, Right
from ...core.recipe import Expectation
from ...fuzzer.graph import Effect
from ...target.identity import Identity
from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.symptoms import Symptom
from ..resources.draft import Attempt, Draft, Resource, UnsentError
from ..resources.keys import parent_of, target_spot
from ..resources.references import PEOPLE
from ..resources.skips import grants_access, logs_in
from .fields import settable, varied
from .rows import Row, Subject, discard
from .signs import MOMENT, Reading, is_served, is_turned_away, reveals, settled, shows


@dataclass(frozen=True)
class Visit:
    """One user's request, and whether it was let through. None if the answer does not say."""

    attempt: Attempt
    allowed: bool | None
    expect: Expectation
    row: Resource | None = None  # that it was aimed at
    owner: Identity | None = None
    earlier: Attempt | None = None  # the owner's read before it
    after: Attempt | None = None
    child: Resource | None = None  # what a list under the row had to show

    def candidate(self, symptom: Symptom, *more: tuple[str, Attempt]) -> Candidate:
        who = self.attempt.actor.label.capitalize() if self.attempt.actor else ""
        owner = self.owner.label.capitalize() if self.owner else ""
        story = [(f"{owner} makes it", self.row.source)] if self.row else []
        story += [(f"{who} sends this", self.attempt)]
        story += [(f"{owner} then reads", self.after)] if self.after else []
        return Candidate(
            symptom,
            self.attempt,
            [self.child.source] if self.child else [],
            after=self.after,
            shown=[self.earlier] if self.earlier else [],
            expect=self.expect,
            story=[*story, *more],
        )


def role_of(user: Identity) -> str:
    return (user.role or PLAIN_ROLE) if user.logs_in else ANONYMOUS


class Rights:
    """Tables are by endpoint and role."""

    def __init__(self, context: RunContext) -> None:
        self.visits: dict[tuple[str, str], Visit] = {}  # to another's row, or to none
        self.at_home: dict[tuple[str, str], Visit] = {}  # to a row of their own
        self.cast = context.client.cast
        # The last of each role, so that the main user can be the one who is visited.
        self.visitors = {role_of(user): user for user in (*self.cast, context.client.nobody)}
        self._context, self._dispatcher, self._client = context, context.dispatcher, context.client
        self._barren: set[tuple[str, Identity]] = set()  # kinds of which a user can make no row

    def plain_roles(self) -> list[str]:
        return [role for role, user in self.visitors.items() if user.logs_in and not user.is_admin]

    def is_let_in(self, role: str) -> bool:
        """Whether anything shows that the server takes this user's login."""
        visits = (it for (_, of), it in (*self.visits.items(), *self.at_home.items()) if of == role)
        return role == ANONYMOUS or any(
            it.attempt.exchange.status != 401 and self._needs_login(it.attempt) for it in visits
        )

    def _needs_login(self, attempt: Attempt) -> bool:
        node = attempt.draft.node
        anonymous = self.visits.get((node.endpoint, ANONYMOUS))
        return not anonymous.allowed if anonymous else not self.is_public(node.endpoint)

    def is_public(self, endpoint: str) -> bool:
        """Whether the document says that it needs no login, as opposed to saying nothing."""
        operation = self._context.graph.nodes[endpoint].operation
        return not operation.needs_login and any(
            o.needs_login for o in self._context.api.operations
        )

    def is_account(self, kind: str) -> bool:
        """Such a row is its own user's, and not that of whoever made it."""
        graph = self._context.graph
        makers = (graph.nodes[name] for name in graph.kinds[kind].makers)
        return not PEOPLE.isdisjoint(graph.kinds[kind].noun[-1:]) and any(
            map(grants_access, makers)
        )

    def may_make(self, kind: str, user: Identity) -> bool:
        """False once the server has refused them."""
        return user.logs_in and (kind, user.name) not in self._dispatcher.supply.forbidden

    async def survey(self, subject: Subject, role: str) -> None:
        visitor, key = self.visitors[role], (subject.node.endpoint, role)
        if logs_in(subject.node):
            return
        # A second user need not send what the usual one can show: writes have side effects.
        usual = self._client.usual_actor(subject.node.endpoint)
        local = usual if role_of(usual) == role and usual.logs_in else visitor
        if visit := await self.visit(subject, visitor if self.has_row(subject) else local):
            self.visits[key] = visit
        may_be_own = self.has_row(subject) and visitor.logs_in and not (visit and visit.allowed)
        if may_be_own and (home := await self.visit(subject, local, local)):
            self.at_home[key] = home
        if rights := self._rights(subject, role):
            self._context.access.setdefault(subject.node.endpoint, {})[role] = rights

    def _rights(self, subject: Subject, role: str) -> tuple[Right, ...]:
        key, visitor = (subject.node.endpoint, role), self.visitors[role]
        away, home = (it[key].allowed if key in it else None for it in (self.visits, self.at_home))
        if away or (away is None and home is None):
            return ("yes",) if away else ()
        if not self.has_row(subject):  # a row that was there before may be one user's
            return ("own", "no") if subject.node.path_needs and visitor.logs_in else ("no",)
        if self.is_account(str(subject.kind)) and visitor.logs_in and not home:
            return "own", "no"
        if home:
            return ("own",) if away is False else ("yes", "own")
        peers = [user for user in self.cast if role_of(user) == role] or [visitor]
        has_none = not all(self.may_make(str(subject.kind), user) for user in peers)
        return ("no",) if home is False or has_none else ("own", "no")

    def has_row(self, subject: Subject) -> bool:
        """Whether a request acts on a row of the run's own, and does not merely refer to one."""
        aims = subject.spot[:1] == ("path",) or not subject.node.makes
        return aims and bool(subject.kind and target_spot(subject.node, subject.draft.refs))

    async def visit(
        self, subject: Subject, visitor: Identity, owner: Identity | None = None
    ) -> Visit | None:
        """To a fresh row of `owner`, or of the first other user who can make one."""
        if not self.has_row(subject):
            return await self._without_row(subject, visitor)
        for maker in [owner] if owner else self._owners(str(subject.kind), visitor):
            async with self.row_of(subject, maker) as found:
                if found:
                    row, child = found
                    visit = await self._on_row(subject, row, visitor)
                    return visit and replace(visit, row=row.resource, owner=maker, child=child)
        return None

    async def visit_from_home(
        self, subject: Subject, visitor: Identity, owner: Identity
    ) -> Visit | None:
        """To the owner's row, in a path that names a new parent of the visitor's own."""
        async with self.row_of(subject, owner) as found:
            row = found[0] if found else None
            parent = parent_of(row.resource) if row and row.resource else None
            refs = subject.draft.refs.items()
            spots = [
                s for s, need in refs if s[0] == "path" and parent and parent.kind in need.kinds
            ]
            if row is None or parent is None or not spots or spots[0] == subject.spot:
                return None
            with self._client.acting(visitor):
                theirs = await self._dispatcher.supply.make(parent.kind)
            if theirs is None:
                return None
            mixed = replace(
                row.draft, resources={**row.draft.resources, spots[0]: theirs}, mixed=True
            )
            visit = await self._on_row(subject, row, visitor, mixed)
            await discard(self._dispatcher, [theirs])
        return replace(visit, row=row.resource, owner=owner) if visit else None

    def _owners(self, kind: str, visitor: Identity) -> Iterator[Identity]:
        """Peers first."""
        maker = self._context.known.first_working(self._context.graph.kinds[kind].makers)
        usual = self._client.usual_actor(maker or "")
        others = (user for user in dict.fromkeys([usual, *self.cast]) if user is not visitor)
        peers_first = sorted(others, key=lambda it: it.role != visitor.role or not visitor.logs_in)
        yield from (user for user in peers_first if user is usual or self.may_make(kind, user))

    @contextlib.asynccontextmanager
    async def row_of(
        self, subject: Subject, owner: Identity
    ) -> AsyncIterator[tuple[Row, Resource | None] | None]:
        """With a child, where the request lists the row's children."""
        kind, node, supply = str(subject.kind), subject.node, self._dispatcher.supply
        resource = child = None
        if (kind, owner) not in self._barren:
            with self._client.acting(owner):
                resource = await supply.make(kind, state=subject.draft.state)
                child = await self._child(node.lists, resource) if resource and node.lists else None
        if resource is None:
            if not (subject.draft.state and subject.draft.state.steps):
                self._barren.add((kind, owner))
            yield None
            return
        row = subject.on(resource)
        row.user = None if resource.user else owner
        yield row, child
        await discard(self._dispatcher, [*row.made, *filter(None, [child]), resource])

    async def _child(self, kind: str, parent: Resource) -> Resource | None:
        known = self._context.known
        maker = known.first_working(self._context.graph.kinds[kind].makers)
        draft = known.aimed_at(maker, parent) if maker else None
        with contextlib.suppress(UnsentError):
            return (await self._dispatcher.send(draft))[1] if draft else None
        return None

    async def _without_row(self, subject: Subject, visitor: Identity) -> Visit | None:
        draft = subject.draft
        names_old_row = draft.node.writes and draft.node.path_needs and not draft.node.makes
        if names_old_row or not await self._is_shared_setting(draft, visitor):
            return None
        # What it refers to is the visitor's own, as it would be in real use.
        with self._client.acting(visitor if visitor.logs_in else None):
            try:
                attempt, made = await self._dispatcher.send(draft, actor=visitor)
            except UnsentError:
                return None
        await discard(self._dispatcher, [made] if made else [])
        return self._plain(attempt)

    def _plain(self, attempt: Attempt) -> Visit:
        return Visit(attempt, self._let_through(attempt), Expectation(sign="succeeds"))

    async def _is_shared_setting(self, draft: Draft, visitor: Identity) -> bool:
        """True for all that is no setting. One user's values must not replace another's."""
        endpoint = draft.node.endpoint
        if endpoint not in self._context.known.settings:
            return True
        for path in self._dispatcher.watched_for.get(endpoint, ()):
            if read := self._context.known.best_draft(f"GET {path}"):
                usual, _ = await self._dispatcher.send(read)
                theirs, _ = await self._dispatcher.send(read, actor=visitor)
                is_same = theirs.succeeded and theirs.exchange.body == usual.exchange.body
                return is_same or theirs.exchange.status in (401, 403)
        return False

    def _let_through(self, attempt: Attempt) -> bool | None:
        if attempt.exchange.status >= 500:
            self._context.collector.check(attempt)
        return True if is_served(attempt) else False if is_turned_away(attempt) else None

    async def _on_row(
        self, subject: Subject, row: Row, visitor: Identity, sent: Draft | None = None
    ) -> Visit | None:
        assert row.resource
        sent = sent or row.draft
        if row.resource.user == visitor.name and visitor.logs_in:
            with self._client.acting(visitor):
                attempt = await row.send(row.draft, visitor)
            return self._plain(attempt) if attempt else None
        if not subject.node.writes:
            return await self._read(row, sent, visitor)
        earlier = await row.read()
        draft, fields = self._visible_change(subject, row, sent, earlier)
        attempt = await row.send(draft, visitor)
        if attempt is None:
            return None
        deletes = subject.node.effect is Effect.DELETE and subject.node.subject == row.resource.kind
        allowed = self._let_through(attempt)
        if allowed is None or earlier is None or earlier.row is None or not (deletes or fields):
            acts = allowed and not attempt.draft.node.makes
            if acts and await self._takes_any_key(subject, visitor):
                allowed = None
            return Visit(attempt, allowed, Expectation(sign="succeeds"))
        return await self._effect(row, earlier, attempt, [""] if deletes else fields)

    async def _read(self, row: Row, sent: Draft, visitor: Identity) -> Visit | None:
        owners, attempt = await row.send(row.draft), await row.send(sent, visitor)
        if attempt is None:
            return None
        allowed = self._let_through(attempt)
        if not allowed or owners is None or not is_served(owners):
            return Visit(attempt, allowed, Expectation(sign="succeeds"))
        serials = self._dispatcher.serials
        if not reveals(serials, owners, attempt):  # unless there was nothing to show
            allowed = False if reveals(serials, owners, owners) else None
        return Visit(attempt, allowed, Expectation(sign="reveals"), earlier=owners)

    def _visible_change(
        self, subject: Subject, row: Row, draft: Draft, earlier: Reading | None
    ) -> tuple[Draft, list[str]]:
        """The update with new values in a few fields that a read shows, and those fields."""
        changed: list[str] = []
        if not subject.updates or earlier is None:
            return draft, []
        fields = [
            it for it in settable(self._dispatcher, draft, row.noun) if it.name in earlier.values
        ]
        texts = [it for it in fields if isinstance(earlier.get(it.name), str)]
        for field in (texts or fields)[:3]:
            if other := next(varied(self._dispatcher, draft, field, earlier.get(field.name)), None):
                draft, changed = other, [*changed, field.name]
        return draft, changed

    async def _effect(self, row: Row, earlier: Reading, write: Attempt, fields: list[str]) -> Visit:
        """A 2xx may mean that the server found nothing of the visitor's to change, and a refusal
        may come after the change."""
        signs = [Expectation(sign="changes", field=name, noun=row.noun) for name in fields]

        def shown(after: Reading | None) -> Expectation | None:
            return next((it for it in signs if shows(it, earlier, write, after)), None)

        after = await settled(
            row.read, lambda reading: bool(shown(reading)), MOMENT if write.succeeded else 0
        )
        if after and (expect := shown(after)):
            return Visit(write, True, expect, earlier=earlier.attempt, after=after.attempt)
        if not write.succeeded:
            return Visit(write, False, Expectation(sign="succeeds"))
        if write.draft.node.operation.method == "PUT" and row.resource and write.actor:
            await self._undo_upsert(row, row.resource, write.actor)
        # It was a refusal only if the owner's request does show. A DELETE may merely archive.
        control = await row.send(write.draft) if after else None
        is_shown = control and shown(await settled(row.read, lambda it: bool(shown(it)), MOMENT))
        return Visit(write, False if is_shown else None, signs[0])

    async def _undo_upsert(self, row: Row, resource: Resource, visitor: Identity) -> None:
        """The PUT may have made the visitor a row of their own, at a key that was free for them."""
        known, dispatcher = self._context.known, self._dispatcher
        deleter = known.first_working(self._context.graph.kinds[resource.kind].deleters)
        if deleter and (aimed := dispatcher.routes.aim(deleter, resource)):
            await self._client.send(aimed.request, deleter, visitor, "clean-up")

    async def _takes_any_key(self, subject: Subject, visitor: Identity) -> bool:
        """Whether it answers 2xx for a row that does not exist."""
        dispatcher, draft, spot = self._dispatcher, subject.draft, subject.spot
        inputs = dispatcher.drafter.with_missing_key(
            draft.node, draft.inputs, spot, dispatcher.serials.next()
        )
        with contextlib.suppress(UnsentError):
            missing = draft.changing(spot, inputs.get(spot), "no such row")
            return (
                spot not in missing.refs
                and (await dispatcher.send(missing, actor=visitor))[0].succeeded
            )
        return False


def ancestors(row: Resource) -> Iterator[Resource]:
    while parent := parent_of(row):
        yield parent
        row = parent
