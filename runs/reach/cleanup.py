"""Deletes what the run created, children first, and says what it could not."""

import contextlib
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import groupby

from ...core.exchange import Request
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.words import plain
from ...reports.text import counted
from .agent import Agent
from .courier import HaltError
from .draft import Attempt, Resource, UnsentError
from .keys import primary_key

_GONE = frozenset({404, 410})
_LISTED = 100  # keys, for each endpoint and reason


class Janitor:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.last: Attempt | None = None  # the latest DELETE that was sent
        self.undeletable: Counter[str] = Counter()  # made in the timed phase, by endpoint
        self._why: dict[Resource, str] = {}
        self._restores: list[tuple[str, Request]] = []

    async def delete(self, resource: Resource) -> bool:
        agent = self.agent
        deleters = agent.graph.kinds[resource.kind].deleters
        self._why[resource] = "no DELETE for it is " + ("allowed" if deleters else "documented")
        for endpoint in sorted(deleters, key=lambda name: name not in agent.working):
            draft = agent.aimed_at(endpoint, resource)
            if draft is None:
                continue
            try:
                attempt, _ = await agent.send(draft)
            except UnsentError as error:
                self._why[resource] = str(error)
                continue
            exchange, self.last = attempt.exchange, attempt
            agent.courier.cleanup_sent += not agent.courier.cleaning
            if exchange.ok or exchange.status in _GONE:
                agent.world.forget(resource)
                self._why.pop(resource, None)
                return True
            self._why[resource] = f"{endpoint} answered {exchange.status or exchange.failure}"
        return False

    async def remember_settings(self, nodes: list[Node]) -> None:
        """A PUT with no ID overwrites something, so what a GET shows there is put back later."""
        agent, graph = self.agent, self.agent.graph
        for node in nodes:
            path, method = node.operation.path, node.operation.method
            if (
                node.effect is not Effect.UPDATE
                or "{" in path
                or f"GET {path}" not in agent.allowed
            ):
                continue
            target = node.operation.base_path + path
            seen = await agent.courier.send(Request("GET", target), f"GET {path}")
            if (
                seen.status == 200
                and isinstance(seen.json(), dict)
                and not graph.required_needs(node)
            ):
                headers = (("Content-Type", "application/json"),)
                self._restores.append((node.endpoint, Request(method, target, headers, seen.body)))

    async def clean_up(self) -> list[str]:
        left: list[str] = []
        with contextlib.suppress(HaltError):
            await self._sweep()
            for _ in range(3):  # a delete that was refused may work once others have
                before = len(self.agent.world.own)
                await self._delete_all()
                stuck = len(self.agent.world.own) == before and self.agent.turns.one_by_one
                if stuck or not self.agent.world.own:
                    break
                self.agent.turns.one_by_one = True
            for endpoint, request in self._restores:
                if not await self._restore(endpoint, request):
                    left.append(f"the value that {endpoint} overwrote: it could not be put back")
        return [*left, *self._leftovers()]

    async def _restore(self, endpoint: str, request: Request) -> bool:
        send = self.agent.courier.send
        now = await send(Request("GET", request.target), f"GET {request.target}")
        return now.body == request.body or (await send(request, endpoint)).ok

    async def _delete_all(self) -> None:
        def depth(resource: Resource) -> int:
            return -sum(1 for _ in resource.lineage())

        newest_first = reversed(self.agent.world.own)
        for _, layer in groupby(sorted(newest_first, key=depth), depth):
            await self.agent.each(list(layer), self.delete)

    async def _sweep(self) -> None:
        """Finds, by their unique values, rows whose create failed halfway or gave no key."""
        agent = self.agent
        for endpoint in {*agent.doubtful, *agent.world.untracked}:
            kind = agent.graph.kinds[str(agent.graph.nodes[endpoint].makes)]
            listers = [agent.working[name] for name in kind.listers if name in agent.working]
            for _ in range(20 if listers and kind.deleters else 0):  # a list may show only a page
                with contextlib.suppress(UnsentError):
                    listing, _ = await agent.send(listers[0])
                    if not await self._delete_strays(endpoint, listing):
                        break

    async def _delete_strays(self, endpoint: str, listing: Attempt) -> bool:
        agent, world = self.agent, self.agent.world
        draft = agent.working.get(endpoint)
        names = {plain(str(spot[-1])) for spot in draft.uniques} if draft else {"name"}
        deleted = False
        for found in world.look(listing) if listing.succeeded else ():
            values = (found.fields[name].value for name in names & found.fields.keys())
            if any(map(world.serials.marks, values)) and not world.knows(found):
                stray = replace(found, own=True)
                world.own[stray] = None
                if await self.delete(stray):
                    deleted = True
                    world.untracked -= Counter([endpoint])
        return deleted

    def _leftovers(self) -> list[str]:
        world = self.agent.world
        left: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for resource in (r for r in world.own if not _parent_gone(r) and not self._echo(r)):
            noun = " ".join(world.noun(resource.kind)) or "resource"
            why = self._why.get(resource, "clean-up was cut short")
            left[noun, resource.source.draft.node.endpoint, why].append(_shown_key(resource))
        lines = [
            f"{counted(len(keys), noun)} from {endpoint}, because {why}: "
            f"{', '.join(keys[:_LISTED])}{', …' * (len(keys) > _LISTED)}"
            for (noun, endpoint, why), keys in left.items()
        ]
        for counts, why in (
            (world.untracked, "no key came back"),
            (+self.undeletable, "no DELETE"),
        ):
            for endpoint, count in counts.items():
                if not self._under_own_parent(endpoint):
                    lines.append(f"whatever {counted(count, 'request')} to {endpoint} made: {why}")
        return lines

    def _echo(self, resource: Resource) -> bool:
        """A plain 200 that only repeats the request is no sign that anything was stored."""
        source, key = resource.source, primary_key(resource.fields)
        kind = self.agent.graph.kinds[resource.kind]
        sent = any(str(value) == key for _, value in source.binding.inputs.walk())
        return sent and source.exchange.status == 200 and not (kind.readers or kind.deleters)

    def _under_own_parent(self, endpoint: str) -> bool:
        attempt = self.agent.reached.get(endpoint)
        picks = attempt.binding.picks.items() if attempt else ()
        return any(spot[0] == "path" and pick.resource.gone for spot, pick in picks)


def _shown_key(resource: Resource) -> str:
    key = primary_key(resource.fields)[:100]
    return key if key.isprintable() and " " not in key else ascii(key)


def _parent_gone(resource: Resource) -> bool:
    """What stands under a deleted parent's path can no longer be reached."""
    picks = resource.source.binding.picks
    return any(spot[0] == "path" and pick.resource.gone for spot, pick in picks.items())
