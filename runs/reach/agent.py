"""One way to send a draft: bind it, guard it, send it, and learn from the answer."""

import contextlib
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import anyio

from ...core.case import Tier
from ...core.errors import RubricError
from ...core.exchange import Exchange, Failure, Request
from ...fuzzer.graph import Graph, Node
from ...fuzzer.wire import Unsendable, encode
from .binder import Binder
from .courier import Courier, HaltError
from .draft import Attempt, Binding, Draft, Resource, UnsentError
from .drafting import Drafter
from .turns import Turns
from .world import World

T = TypeVar("T")
_RECHECKS = 3  # for each endpoint and 5xx status, to see whether overlapping writes cause it


class Agent:
    def __init__(
        self, graph: Graph, world: World, drafter: Drafter, courier: Courier, lanes: int
    ) -> None:
        self.graph = graph
        self.world = world
        self.drafter = drafter
        self.courier = courier
        self.lanes = lanes
        self.binder = Binder(world, drafter, self.make)
        self.turns = Turns()
        self.allowed: set[str] = set()  # the endpoints that may be sent
        self.working: dict[str, Draft] = {}
        self.creating: dict[str, Draft] = {}  # the working drafts that make a resource
        self.closest: dict[str, Attempt] = {}  # the refusal that got furthest, where none works
        self.reached: dict[str, Attempt] = {}  # each endpoint's first valid success
        self.doubtful: Counter[str] = Counter()  # creates that failed, perhaps halfway
        self.on_attempt: Callable[[Attempt], object] = lambda attempt: None
        self.mishaps: Counter[str] = Counter()
        self._rechecked: Counter[tuple[str, int]] = Counter()

    async def prepare(
        self, draft: Draft, making: frozenset[str] = frozenset()
    ) -> tuple[Binding, Request]:
        """Raises UnsentError when a guard objects, or the request cannot travel."""
        node = draft.node
        if node.endpoint not in self.allowed:
            raise UnsentError(f"{node.endpoint} is left out of this run")
        binding = await self.binder.bind(draft, making)
        if objection := self.drafter.objection(draft, binding):
            raise UnsentError(objection)
        try:
            return binding, encode(node.operation, binding.inputs)
        except Unsendable as error:
            raise UnsentError(str(error)) from None

    async def send(
        self,
        draft: Draft,
        *,
        anonymous: bool = False,
        alone: bool = False,
        making: frozenset[str] = frozenset(),
    ) -> tuple[Attempt, Resource | None]:
        """The attempt, and the resource that it created. Nobody is told of it."""
        node = draft.node
        binding, request = await self.prepare(draft, making)
        async with self.turns.take(writes=node.writes, alone=alone) as turn:
            # Ctrl-C must not come between a create and the note that it needs deleting.
            with anyio.CancelScope(shield=bool(node.makes)):
                exchange = await self.courier.send(
                    request, node.endpoint, anonymous=anonymous, patient=bool(node.makes)
                )
                if exchange.failure is Failure.UNSENT:
                    raise UnsentError(exchange.detail)
                attempt = Attempt(draft, binding, exchange)
                made = self._learn(attempt)
        refused = exchange.status == 401 and not anonymous and self.courier.login.present
        if refused and draft is self.working.get(node.endpoint):
            await self.courier.check_login(node.endpoint, worked=True)
        if turn.crowded and exchange.status >= 500 and not (anonymous or alone):
            return await self._alone_instead(replace(attempt, crowded=True), making)
        return attempt, made

    async def _alone_instead(
        self, failed: Attempt, making: frozenset[str]
    ) -> tuple[Attempt, Resource | None]:
        """If a request fails beside a write and works alone, later writes go one by one."""
        key = failed.draft.node.endpoint, failed.exchange.status
        if self.turns.one_by_one and not failed.draft.node.writes:
            return failed, None
        self._rechecked[key] += 1
        if self._rechecked[key] > _RECHECKS or failed.exchange.status == 501:
            return failed, None
        with contextlib.suppress(UnsentError, HaltError):
            again, made = await self.send(failed.draft, alone=True, making=making)
            if 0 < again.exchange.status < 500:
                self.turns.one_by_one = True
                self.on_attempt(failed)
                return again, made
        return failed, None

    async def attempt(self, draft: Draft) -> Attempt:
        """Sends, and passes the result on to be judged."""
        attempt, _ = await self.send(draft)
        self.on_attempt(attempt)
        return attempt

    async def together(self, prepared: Sequence[tuple[Draft, Binding, Request]]) -> list[Attempt]:
        async with self.turns.take(writes=True, alone=True):
            exchanges = await self.courier.send_together([request for _, _, request in prepared])
        attempts = [Attempt(d, b, e) for (d, b, _), e in zip(prepared, exchanges, strict=True)]
        for attempt in attempts:
            self._learn(attempt)
        return attempts

    def _learn(self, attempt: Attempt) -> Resource | None:
        node, exchange = attempt.draft.node, attempt.exchange
        if counts_as_reached(exchange) and attempt.draft.case.tier is not Tier.MALFORMED:
            self.reached.setdefault(node.endpoint, attempt)
        if node.makes and (exchange.failure or exchange.status >= 500):
            self.doubtful[node.endpoint] += 1
        created_and_moved = exchange.status in (302, 303) and node.makes is not None
        return self.world.observe(attempt) if attempt.succeeded or created_and_moved else None

    async def make(self, kind: str, making: frozenset[str] = frozenset()) -> Resource | None:
        """A new resource of the run's own, if a working request can create one."""
        for endpoint in self.graph.kinds[kind].makers if kind in self.graph.kinds else ():
            if draft := self.creating.get(endpoint):
                try:
                    attempt, made = await self.send(draft, making=making)
                except UnsentError:
                    continue
                self.on_attempt(attempt)
                if made and made.own and made.fields:
                    return made
        return None

    async def each(self, items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
        """Works through items a few at a time. Raises HaltError if that was cut short."""
        waiting, halted = iter(items), False

        async def lane() -> None:
            nonlocal halted
            for item in waiting:
                try:
                    with self.one_step():
                        await work(item)
                except HaltError:
                    halted = True
                    return
                await anyio.lowlevel.checkpoint()

        async with anyio.create_task_group() as group:
            for _ in range(self.lanes):
                group.start_soon(lane)
        if halted:
            raise HaltError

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
            self.mishaps[f"{type(error).__name__} in {place.name}, line {place.lineno}"] += 1

    def nodes(self, endpoints: Iterable[str]) -> list[Node]:
        return [self.graph.nodes[endpoint] for endpoint in endpoints if endpoint in self.allowed]

    def base(self, endpoint: str) -> Draft | None:
        """What an endpoint's other requests vary: the one that works, or else came closest."""
        closest = self.closest.get(endpoint)
        return self.working.get(endpoint) or (closest.settled() if closest else None)

    def best_draft(self, endpoint: str) -> Draft | None:
        """An endpoint's working request, or else its first try."""
        node = self.graph.nodes[endpoint]
        if endpoint in self.working or endpoint not in self.allowed:
            return self.working.get(endpoint)
        starts = self.drafter.cases(node).starts()
        return self.drafter.first(node, starts[0]) if starts else None

    def aimed_at(self, endpoint: str, resource: Resource) -> Draft | None:
        """That request, for this very resource."""
        node, draft = self.graph.nodes[endpoint], self.best_draft(endpoint)
        if draft is None:
            return None
        spots = [s for s, need in draft.refs.items() if resource.kind in need.kinds]
        path = [("path", name) for name in node.path_needs if ("path", name) in spots]
        homes = dict.fromkeys(path[-1:] or spots[:1], resource)
        return replace(draft, homes=homes) if homes else None


def counts_as_reached(exchange: Exchange) -> bool:
    """A redirect to a login page is a refusal in all but its status."""
    location = exchange.headers.get("location", "").lower()
    turned_away = exchange.status >= 300 and any(w in location for w in ("login", "signin"))
    return exchange.ok and not turned_away
