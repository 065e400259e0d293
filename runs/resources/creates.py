"""What comes of a write that succeeded: rows for the inventory and the ledger, and evidence."""

import contextlib
from collections import Counter, defaultdict
from itertools import pairwise

from ...core.template import folded
from ...fuzzer.graph import Effect
from ...target.client import Client, HaltError
from ..ledger.ledger import Ledger
from ..ledger.tasks import PATIENCE
from .draft import Attempt, Resource
from .guard import Guard
from .inventory import Inventory
from .keys import target_of
from .proof import Proofs
from .tasks import Tasks
from .undo import LedgerKeeper

_MOST_SETS = 8  # of fields that are no upsert's key, for each create
_MOST_ASKED = 3  # reads to confirm one such set: a server that respells a value never does
_MAY_BE_OLD = "it answers with a row that may have been there before"


class Creates:
    def __init__(
        self,
        inventory: Inventory,
        guard: Guard,
        proofs: Proofs,
        undo: LedgerKeeper,
        ledger: Ledger,
        tasks: Tasks,
        client: Client,
    ) -> None:
        self.latest: dict[str, Resource] = {}  # what each create last gave, proved or not
        self.statuses: dict[str, set[int]] = defaultdict(set)  # its successes
        self._inventory = inventory
        self._guard = guard
        self._proofs = proofs
        self._undo = undo
        self._ledger = ledger
        self._tasks = tasks
        self._client = client
        self._last_own: dict[str, Resource] = {}
        self._asked: Counter[tuple[str, frozenset[str]]] = Counter()
        self._unclaimed: list[Attempt] = []

    async def learn(self, attempt: Attempt) -> Resource | None:
        """Returns the resource that a create answered with."""
        node, exchange, inventory = attempt.draft.node, attempt.exchange, self._inventory
        if node.makes and (exchange.failure or exchange.status >= 500):
            self._ledger.doubtful.add(self.table_of(attempt))
        if not attempt.succeeded and not (node.makes and exchange.status in (302, 303)):
            return None
        target = target_of(attempt)
        updates = node.chooses_key and target and target.kind == node.makes and not target.gone
        stray = inventory.put_at_free_key(attempt) if self._guard.enabled else None
        for row in filter(None, [inventory.observe(attempt), stray]):
            self._undo.record(inventory.add(row))
        if not node.makes or updates:
            return None
        self.statuses[node.endpoint].add(exchange.status)
        try:
            return await self._claim(attempt)
        except HaltError:
            self._unclaimed.append(attempt)
            return None

    def table_of(self, attempt: Attempt) -> str:
        with self._client.acting(attempt.maker):
            return self._undo.open_table(self._proofs.would_make(attempt.draft, attempt.binding))

    async def finish(self) -> None:
        """Before clean-up: proves what the end of a phase cut short, and counts the unproved."""
        while self._unclaimed:
            attempt = self._unclaimed.pop()
            self._ledger.doubtful.add(self.table_of(attempt))
            with contextlib.suppress(HaltError):
                await self._claim(attempt)
                continue
            self._ledger.unknown[self.table_of(attempt), "the run ended before its proof"] += 1
        for waiting in self._proofs.waiting.values():
            for resource, _ in waiting:
                self._count_unproved(resource)
            waiting.clear()
        while self._proofs.ahead.doubted:
            for resource in self._proofs.ahead.doubted.popitem()[1]:
                self._count_unproved(resource)
        self._undo.refresh()

    def disown(self, resource: Resource) -> None:
        """For a row that a create gives whatever it is sent: it may have been there before."""
        self._inventory.forget(resource)
        resource.verdict = "old"
        self._undo.spare(resource)
        self._ledger.unknown[self.table_of(resource.source), _MAY_BE_OLD] += 1

    def note_refused_repeat(self, made: Resource) -> None:
        """The same create again was refused, so its unique values are no upsert's key either."""
        source = made.source
        sent = {name: spot for name, spot, _ in self._inventory.sent(made)}
        constant = {name for name, spot in sent.items() if spot not in source.draft.uniques}
        endpoint = source.draft.node.endpoint
        cleared = self._guard.evidence.inserts.get(endpoint, [])
        if not constant or any(constant <= fields for fields in cleared):
            self._clear(endpoint, frozenset(sent))

    def take_back(self, resource: Resource) -> None:
        """For a new row that is deleted in some way that needs no key."""
        waiting = self._proofs.waiting[resource.source.draft.node.endpoint]
        waiting[:] = [pair for pair in waiting if pair[0] is not resource]
        table = self.table_of(resource.source)
        if resource.own:
            self._inventory.forget(resource)
        elif place := next((it for it in self._ledger.unknown if it[0] == table), None):
            self._ledger.unknown -= Counter([place])

    async def _claim(self, attempt: Attempt) -> Resource:
        """Its maker, or the owner whom it names, may be the only user who can read it."""
        heir = attempt.draft.heir
        with self._client.acting(attempt.maker if heir is None else self._client.named(heir)):
            return await self._claim_as_maker(attempt)

    async def _claim_as_maker(self, attempt: Attempt) -> Resource:
        resource, *promoted = await self._proofs.claim(attempt, await self._tasks.finish(attempt))
        endpoint = attempt.draft.node.endpoint
        rows = [row for row in (*promoted, resource) if row.own and self._take(row)]
        in_turn = [*filter(None, [self._last_own.get(endpoint)]), *rows]
        if rows:
            self._last_own[endpoint] = rows[-1]
        if resource.own:
            resource = self._inventory.add(resource)
        elif resource.source is attempt:
            self._inventory.seen[resource.kind].append(resource)
            if resource.verdict == "unproved":
                self._count_unproved(resource)
            elif resource.verdict == "old" and attempt.exchange.status == 201:
                self._ledger.unknown[self.table_of(attempt), _MAY_BE_OLD] += 1
        self.latest[endpoint] = resource
        with contextlib.suppress(HaltError):
            for earlier, later in pairwise(in_turn):
                await self._compare(earlier, later)
        return resource

    def _take(self, resource: Resource) -> bool:
        """False if the run has that row already."""
        node = resource.source.draft.node
        if self._inventory.add(resource) is not resource:
            return False
        self._guard.evidence.makes_own.add(node.endpoint)
        kind = self._inventory.graph.kinds[resource.kind]
        repeats = resource.fields[resource.key_field].at in resource.source.draft.uniques
        chosen = repeats or self._inventory.serials.is_ours(resource.key)
        can_be_found = kind.readers or kind.deleters
        if chosen and resource.source.exchange.status == 200 and not can_be_found:
            why = "nothing shows whether it stored them"  # the answer only repeats the request
            self._ledger.unknown[self.table_of(resource.source), why] += 1
        else:
            self._undo.record(resource)
        return True

    async def _compare(self, earlier: Resource, later: Resource) -> None:
        """Two rows that stand side by side show that what they share is no upsert's key."""
        one, other = earlier.source, later.source
        in_turn = one.exchange.done <= other.exchange.sent  # in a race, an upsert inserts twice
        alike = one.binding.inputs.path == other.binding.inputs.path and one.user == other.user
        if earlier.gone or earlier.writes or not in_turn or not alike:
            return
        proof = self._proofs.latest.get(other.draft.node.endpoint)
        is_seen = proof and (proof.marked or proof.witnesses or proof.echoes)
        if not is_seen and other.binding.existing.count:
            return  # keys that only answers gave may be those of two jobs on one row
        values = {name: folded(value) for name, _, value in self._inventory.sent(earlier)}
        sent = self._inventory.sent(later)
        shared = frozenset(name for name, _, value in sent if values.get(name) == folded(value))
        endpoint = other.draft.node.endpoint
        if any(shared <= known for known in self._guard.evidence.inserts.get(endpoint, ())):
            return
        # Another request may have deleted or changed the first unnoticed, so the server is asked.
        self._asked[endpoint, shared] += 1
        if self._asked[endpoint, shared] > _MOST_ASKED:
            return
        if (now := await self._proofs.shown_now(earlier)) is not None:
            lost = {name for name in shared & now.keys() if values[name] not in now[name]}
            self._clear(endpoint, shared - lost)

    def _clear(self, endpoint: str, fields: frozenset[str]) -> None:
        cleared = self._guard.evidence.inserts.setdefault(endpoint, [])
        if not any(fields <= known for known in cleared):
            others = [known for known in cleared if not known <= fields]
            cleared[:] = [*others[:_MOST_SETS], fields]

    def _count_unproved(self, resource: Resource) -> None:
        node = resource.source.draft.node
        given = any(held.origin != "sent" for held in resource.fields.values())
        why = "no key in its answer could be proved" if given else "no key came back"
        if node.endpoint in self._tasks.endless:
            why = f"its task did not end within {PATIENCE:g} s"
        if node.effect is Effect.CREATE or node.chooses_key or given:
            self._ledger.unknown[self.table_of(resource.source), why] += 1
