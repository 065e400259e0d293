"""One way to send a draft: bind it, guard it, send it, and learn from the answer.

Invariants:
- No write leaves unless `clear` has passed its very values, and told the ledger where to look.
- A create is never cancelled between its sending and the record of what it made.
"""

import contextlib
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import anyio

from ...core.capture import is_key
from ...core.case import Tier, walk
from ...core.errors import RubricError
from ...core.exchange import GONE, Exchange, Failure, Request
from ...core.operation import Json
from ...core.options import Options
from ...core.progress import Purpose
from ...fuzzer.cases import CaseMaker
from ...fuzzer.graph import Effect, Graph, Node
from ...fuzzer.wire import Unsendable, encode
from ...target.client import Client, HaltError, each
from ...target.identity import Identity
from ...target.slashes import Slashes
from ..ledger.ledger import Ledger
from .binder import Binder
from .census import NOTHING, UNKNOWN, Census, Existing
from .children import Children
from .creates import Creates
from .draft import Attempt, Binding, Draft, Resource, UnsentError, counts_as_reached
from .drafting import Drafter
from .guard import Guard
from .inventory import Inventory
from .key_checks import KeyChecks
from .key_spaces import KeySpaces, check_guest
from .keys import parent_of, target_of, target_spot, used_by
from .overlap import check_emptying
from .proof import Proofs
from .routes import Aimed, Routes, listing_of
from .scope import Scope
from .stand_ins import REFUSALS, StandIns
from .supply import Supply
from .tasks import Tasks
from .undo import LedgerKeeper, table_name
from .working import WorkingRequests
from .write_gate import WriteGate

T = TypeVar("T")
_MOST_PARALLEL = 8  # more would only queue at a small server, and blur which request hurt it
_RECHECKS = 3  # for each endpoint and 5xx status, to see whether overlapping writes cause it


class Dispatcher:
    def __init__(
        self,
        graph: Graph,
        options: Options,
        maker: CaseMaker,
        client: Client,
        ledger: Ledger,
        scope: Scope,
    ) -> None:
        self.graph = graph
        self.client = client
        self.ledger = ledger
        self.serials = ledger.serials
        self.parallel = min(options.load.concurrency, _MOST_PARALLEL)
        self.watched_for: dict[str, tuple[str, ...]] = {}  # the path that shows each setting
        self.restores: dict[str, Request] = {}  # with the guard lifted: puts a setting back
        self.accepted_writes: dict[tuple[str, tuple[str, ...]], Attempt] = {}  # one of each sort
        self.may_make: dict[str, str] = {}  # by action: the noun of rows that may be new
        self.on_attempt: Callable[[Attempt], object] = lambda attempt: None
        self.internal_errors: Counter[str] = Counter()
        self.write_gate = WriteGate()
        self.inventory = Inventory(graph, ledger)
        self.census = Census(client, self.serials)
        identity = client.user.login.identity
        self.guard = guard = Guard(graph, maker, self.serials, self.census, identity, scope.allowed)
        guard.enabled = not options.allow_destructive
        self.drafter = Drafter(graph, maker, guard, options)
        self.known = known = WorkingRequests(self.drafter, scope.allowed, scope.skipped)
        nodes = list(graph.nodes.values())
        client.slashes = Slashes(client.sender.origin, nodes, known.allowed, known.reached)
        self.binder: Binder = Binder(
            self.inventory,
            self.drafter,
            client,
            lambda kind, making, state: self.supply.make(kind, making, state),
            lambda resource: self.routes.locate(resource),
        )
        self.routes: Routes = Routes(graph, self.binder, known, client.sender.origin)
        self.proofs = Proofs(self.inventory, guard, self.routes, client)
        self.undo = LedgerKeeper(
            self.inventory, self.drafter, known, self.routes, self.proofs, ledger
        )
        self.tasks = Tasks(self.inventory, known, client)
        self.creates = Creates(
            self.inventory, guard, self.proofs, self.undo, ledger, self.tasks, client
        )
        children = Children(self.inventory, self.census, self.routes, identity)
        self.supply: Supply = Supply(self, children)
        self.cut_off: list[Attempt] = []  # those that were in flight when the server went down
        self._keys = KeyChecks(guard, self.routes, self.proofs, client)
        self._key_spaces = KeySpaces(self.serials, self.routes, self.proofs, client)
        self._stand_ins = StandIns(graph, client, known)
        self._existing: dict[str, Existing] = {}  # by table
        self._rechecked: Counter[tuple[str, int]] = Counter()

    async def prepare(
        self, draft: Draft, making: frozenset[str] = frozenset(), actor: Identity | None = None
    ) -> Aimed:
        """Raises UnsentError when a guard objects, or the request cannot travel."""
        self._check_allowed(draft.node, actor)
        binding = await self._with_tokens(draft, await self.binder.bind(draft, making))
        binding = await self.clear(draft, binding, actor)
        try:
            return Aimed(draft, binding, encode(draft.node.operation, binding.inputs))
        except Unsendable as error:
            raise UnsentError(str(error)) from None

    async def _with_tokens(self, draft: Draft, binding: Binding) -> Binding:
        row = used_by(draft, binding) if draft.tokens else None
        read = await self.read(row) if row else None
        if read is None or not read.succeeded:
            return binding
        inputs, body = binding.inputs, read.exchange.json()
        for spot, source in draft.tokens.items():
            if not is_key(token := source.read(body, read.exchange.headers, {})):
                return binding
            inputs = inputs.with_value(spot, token)
        return replace(binding, inputs=inputs, read=read)

    async def read(self, resource: Resource) -> Attempt | None:
        """Reads one row, if an operation can. Nobody is told."""
        aimed = self.routes.read(resource)
        return (await self.deliver(aimed, self.owner(resource, aimed)))[0] if aimed else None

    def owner(self, resource: Resource, aimed: Aimed | Draft) -> Identity:
        """Who sends this request for a row: its owner, unless only an admin may."""
        node = aimed.node if isinstance(aimed, Draft) else aimed.draft.node
        usual = self.client.usual_actor(node.endpoint)
        if not resource.own or (usual.is_admin and usual is not self.client.user):
            return usual
        return (resource.user and self.client.named(resource.user)) or usual

    async def clear(self, draft: Draft, binding: Binding, actor: Identity | None = None) -> Binding:
        """The way of every write: reads what the guard needs to know, asks it, and tells the
        ledger where a new row will be. Raises UnsentError."""
        node = draft.node
        self._check_allowed(node, actor)
        if not node.writes:
            return binding
        if actor is None or actor.is_anonymous:
            actor = self.client.actor_for(node.endpoint)
        if self.guard.enabled:
            await self._key_spaces.check(binding, actor)
        is_usual = actor.is_anonymous or actor is self.client.usual_actor(node.endpoint)
        if self.guard.enabled and not is_usual:
            check_guest(self.graph, binding)
        # What exists, and which keys are free, may differ from user to user.
        with self.client.acting(None if is_usual and not actor.name else actor):
            return await self._clear(draft, binding)

    async def _clear(self, draft: Draft, binding: Binding) -> Binding:
        node = draft.node
        if self.guard.enabled:
            check_emptying(node, self.census, self.client.actor_for(node.endpoint))
        binding = replace(binding, existing=await self._rows_beside(draft, binding))
        binding = replace(binding, absent=await self._keys.free_keys(draft, binding))
        await self._keys.vouch(draft, binding)
        self.drafter.check(draft, binding)
        if node.makes:
            await self.proofs.ahead.look(node.endpoint)
            self.undo.open_table(self.proofs.would_make(draft, binding))
        if node.effect is not Effect.DELETE and node.endpoint not in self.known.settings:
            self.undo.note_values(draft, binding)
        return binding

    def _check_allowed(self, node: Node, actor: Identity | None) -> None:
        is_throwaway = (actor or self.client.actor_for(node.endpoint)).is_throwaway
        if is_throwaway and node.endpoint in self.known.own_account:
            return
        if node.endpoint not in self.known.allowed:
            left_out = f"{node.endpoint} is left out of this run"
            raise UnsentError(self.known.skipped.get(node.endpoint, left_out))

    async def _rows_beside(self, draft: Draft, binding: Binding) -> Existing:
        """The existing rows among which a write makes or changes one."""
        target = binding.picks.get(target_spot(draft.node, draft.refs))
        if not draft.node.makes:
            is_own = target is not None and target.resource.own
            return target.resource.source.binding.existing if target and is_own else UNKNOWN
        planned = self.proofs.would_make(draft, binding)
        kind = self.graph.kinds[planned.kind]  # an order from a cart stands beside all orders
        if parent_of(planned) and ("{" in kind.id or not kind.listers):
            return NOTHING
        name = table_name(planned)
        if self._existing.get(name, UNKNOWN) is UNKNOWN:
            listing = self.routes.listing(planned)
            if listing is None:
                return UNKNOWN
            # An odd parent ID, such as 7.5, may be read as one of the run's own.
            odd = draft.case.changed[:1] == ("path",) and not draft.node.chooses_key
            lasting = not odd and not (listing.filtered and any(r.own for r in planned.lineage()))
            # Another user's list is read late, when it may hold rows that the run has made.
            lasting &= self.client.actor_for(listing.endpoint) is self.client.user
            self._existing[name] = await self.census.take(planned.kind, listing, lasting=lasting)
        return self._existing[name]

    async def existing_rows(self, kind: str, lister: Aimed) -> list[Json]:
        """What a list held before the run wrote to it. Reading it also tells the guard its keys."""
        listing = listing_of(self.graph, lister)
        await self.census.take(kind, listing)
        return self.census.rows(kind, listing)

    async def send(
        self,
        draft: Draft,
        *,
        actor: Identity | None = None,
        purpose: Purpose = "set-up",
        alone: bool = False,
        making: frozenset[str] = frozenset(),
    ) -> tuple[Attempt, Resource | None]:
        """The attempt, and the resource that it answered with if it creates. Nobody is told."""
        endpoint = draft.node.endpoint
        self._stand_ins.follow_maker(draft.node)
        aimed = await self.prepare(draft, making, actor)
        sender = actor or self.client.actor_for(endpoint)
        attempt, made = await self.deliver(aimed, sender, purpose, alone)
        refused = attempt.exchange.status == 401 and sender.logs_in and not attempt.guest
        if refused and draft is self.known.working.get(endpoint):
            await self.client.check_login(endpoint, sender, worked=True)
        again = partial(self.send, draft, purpose=purpose, alone=alone, making=making)
        if actor is None and (other := await self._stand_ins.try_another(attempt, again)):
            return other
        if attempt.crowded and not (sender.is_anonymous or attempt.guest or alone):
            return await self._alone_instead(attempt, making)
        return attempt, made

    async def deliver(
        self, aimed: Aimed, actor: Identity, purpose: Purpose = "set-up", alone: bool = False
    ) -> tuple[Attempt, Resource | None]:
        """Sends a request whose binding came from `clear`."""
        node = aimed.draft.node
        # Ctrl-C must not come between a create and the note that it needs deleting.
        with anyio.CancelScope(shield=bool(node.makes)):
            async with self.write_gate.take(writes=node.writes, alone=alone) as turn:
                exchange = await self._send_or_doubt(aimed, actor, purpose)
            crowded = turn.crowded and exchange.status >= 500
            guest = not actor.is_anonymous and actor is not self.client.usual_actor(node.endpoint)
            attempt = Attempt(aimed.draft, aimed.binding, exchange, crowded, actor, guest)
            made = await self._learn(attempt)
            if attempt.succeeded and node.writes and (guest or aimed.draft.heir is not None):
                await self._ask_owner(attempt, made or target_of(attempt))
        return attempt, made

    async def _ask_owner(self, write: Attempt, row: Resource | None) -> None:
        """A 2xx does not say that another user has deleted a row, or that it has changed hands."""
        heir, deletes = write.draft.heir, write.draft.node.effect is Effect.DELETE
        if row is None or not row.own or row.gone or not (deletes or heir is not None):
            return
        read, owner = self.routes.read(row), self.client.named(row.user)
        with contextlib.suppress(HaltError):
            answer = await self.client.send(read.request, read.endpoint, owner) if read else None
            if answer and answer.status in GONE and heir is None:
                self.inventory.forget(row, deleted=True)
            elif read and answer and answer.status in REFUSALS and heir is not None:
                theirs = await self.client.send(
                    read.request, read.endpoint, self.client.named(heir)
                )
                self._hand_over(row, heir, theirs)

    def _hand_over(self, row: Resource, heir: str, theirs: Exchange) -> None:
        """The heir may number rows for themselves, and then has another row at its key."""
        row.retired = True
        if theirs.status == 200 and any(self.serials.is_ours(it) for _, it in walk(theirs.json())):
            row.heir = heir
            self.undo.record(row)
            return
        with self.client.acting(self.client.named(heir)):
            planned = self.proofs.would_make(row.source.draft, row.source.binding)
        self.ledger.unknown[self.undo.open_table(planned), "it went to another user"] += 1

    async def _send_or_doubt(self, aimed: Aimed, actor: Identity, purpose: Purpose) -> Exchange:
        draft, binding, request = aimed.draft, aimed.binding, aimed.request
        node, before = draft.node, self.client.sent.total()
        try:
            exchange = await self.client.send(
                request, node.endpoint, actor, purpose, patient=bool(node.makes)
            )
        except HaltError:
            if node.makes and self.client.sent.total() > before:  # it may have arrived
                self.ledger.doubtful.add(table_name(self.proofs.would_make(draft, binding)))
            if lost := self.client.pulse.lost(request):
                self.cut_off.append(Attempt(draft, binding, lost, actor=actor))
            raise
        if exchange.failure is Failure.UNSENT:
            raise UnsentError(exchange.detail)
        return exchange

    async def _alone_instead(
        self, failed: Attempt, making: frozenset[str]
    ) -> tuple[Attempt, Resource | None]:
        """If a request fails beside a write and works alone, later writes go one by one."""
        key = failed.draft.node.endpoint, failed.exchange.status
        if self.write_gate.one_by_one and not failed.draft.node.writes:
            return failed, None
        self._rechecked[key] += 1
        if self._rechecked[key] > _RECHECKS or failed.exchange.status == 501:
            return failed, None
        with contextlib.suppress(UnsentError, HaltError):
            again, made = await self.send(failed.draft, alone=True, making=making)
            if 0 < again.exchange.status < 500:
                self.write_gate.one_by_one = True
                self.on_attempt(failed)
                return again, made
        return failed, None

    async def attempt(self, draft: Draft) -> Attempt:
        """Sends, and passes the result on to be judged."""
        attempt, _ = await self.send(draft)
        self.on_attempt(attempt)
        return attempt

    async def together(self, prepared: Sequence[Aimed]) -> list[Attempt]:
        requests, endpoint = [aimed.request for aimed in prepared], prepared[0].endpoint
        async with self.write_gate.take(writes=True, alone=True):
            exchanges = await self.client.send_together(requests, endpoint)
        actor, pairs = self.client.actor_for(endpoint), zip(prepared, exchanges, strict=True)
        attempts = [Attempt(it.draft, it.binding, answer, actor=actor) for it, answer in pairs]
        with anyio.CancelScope(shield=True):
            for attempt in attempts:
                await self._learn(attempt)
        return attempts

    async def _learn(self, attempt: Attempt) -> Resource | None:
        node, exchange = attempt.draft.node, attempt.exchange
        is_valid = attempt.draft.case.tier is not Tier.MALFORMED
        if counts_as_reached(attempt) and is_valid and not attempt.guest:
            self.known.reached.setdefault(node.endpoint, attempt)
        if node.writes and not 400 <= exchange.status < 500:
            named = (pick for pick in attempt.binding.picks.values() if not pick.proved)
            sort = node.endpoint, tuple(pick.resource.key for pick in named)
            if sort not in self.accepted_writes or not self.accepted_writes[sort].succeeded:
                self.accepted_writes[sort] = attempt
        return await self.creates.learn(attempt)

    async def delete(self, resource: Resource) -> Attempt | None:
        """Deletes a resource before clean-up would. Returns the last DELETE that was sent."""
        deleters, attempt = self.graph.kinds[resource.kind].deleters, None
        for endpoint in sorted(deleters, key=lambda name: name not in self.known.working):
            draft = self.known.aimed_at(endpoint, resource)
            with contextlib.suppress(UnsentError):
                if draft and not resource.gone:
                    owner = self.owner(resource, draft) if resource.user else None
                    with self.client.acting(None):
                        attempt, _ = await self.send(draft, actor=owner, purpose="clean-up")
        return attempt

    async def each(self, items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
        """Works through items a few at a time. Raises HaltError if that was cut short."""

        async def step(item: T) -> None:
            with self.one_step():
                await work(item)

        await each(items, step, self.parallel, self.client.pauses)

    @contextlib.contextmanager
    def one_step(self) -> Iterator[None]:
        """A fault of Rubric's own in one step is reported, and does not cost the whole run."""
        try:
            yield
        except UnsentError:
            pass
        except (HaltError, RubricError):
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            what = f"{type(error).__name__} in {place.name}, line {place.lineno}"
            self.internal_errors[what] += 1
