"""An odd value that a write accepts may break whatever reads it later."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from ..findings.book import Entry
from ..findings.cause import explain
from ..findings.oracle import crash
from ..findings.shrink import shrink
from ..reach.draft import Attempt, Draft, Resource, UnsentError
from ..reach.keys import target_of

if TYPE_CHECKING:
    from .fuzzer import Fuzzer

_SHRINK_BUDGET = 16  # each try is a write, a read and a delete


async def read_back(
    fuzzer: Fuzzer, write: Attempt, resource: Resource | None, *, delete: bool
) -> None:
    agent = fuzzer.agent
    if resource is None or not resource.own or resource.gone or resource.retired:
        return
    kind = agent.graph.kinds[resource.kind]
    check = next((name for name in (*kind.readers, *kind.listers) if name in agent.working), "")
    first = await _breaks(fuzzer, check, write, resource) if check else None
    if first is None:
        # A create may have answered with a row that other requests rely on.
        if delete and not resource.gone and resource not in agent.world.roles.values():
            await fuzzer.agent.delete(resource)
        return
    known = fuzzer.session.book.knows(first)
    entries = [first]
    try:
        await _spread(fuzzer, entries, write, resource)
        if not known and resource.gone:  # or else it could be what breaks the next try
            entries = await _shrunk(fuzzer, first, write) or entries
    finally:
        for entry in (entry for entry in entries if entry.endpoint in fuzzer.campaigns):
            fuzzer.session.book.add(entry, first_seen=write)


async def _spread(fuzzer: Fuzzer, entries: list[Entry], write: Attempt, resource: Resource) -> None:
    """Adds what else the resource breaks, and deletes it."""
    agent = fuzzer.agent
    kind = agent.graph.kinds[resource.kind]
    for endpoint, draft in list(agent.working.items()):
        uses = any(resource.kind in need.kinds for need in draft.refs.values())
        done = endpoint in kind.deleters or endpoint == entries[0].endpoint
        if (uses or endpoint in kind.listers) and not done and not resource.gone:
            entries += filter(None, [await _breaks(fuzzer, endpoint, write, resource)])
    await _discard(fuzzer, resource)


async def _shrunk(fuzzer: Fuzzer, first: Entry, write: Attempt) -> list[Entry]:
    """The findings again, from the smallest write that breaks the same read in the same way."""
    agent, node = fuzzer.agent, write.draft.node

    async def breakage(draft: Draft, *, spread: bool = False) -> list[Entry]:
        with contextlib.suppress(UnsentError):
            agent.world.release(node.endpoint)
            attempt, made = await agent.send(draft)
            resource = made or target_of(attempt)
            if attempt.succeeded and resource and resource.own:
                entry = await _breaks(fuzzer, first.endpoint, attempt, resource)
                entries = [entry] if entry and entry.symptom == first.symptom else []
                if entries and spread:
                    await _spread(fuzzer, entries, attempt, resource)
                await _discard(fuzzer, resource)
                return entries
        return []

    async def still_fails(draft: Draft) -> bool:
        return bool(await breakage(draft))

    base, required = agent.base(node.endpoint), agent.drafter.cases(node).required
    smallest = await shrink(write.draft, base, still_fails, required, _SHRINK_BUDGET)
    return [] if smallest is write.draft else await breakage(smallest, spread=True)


async def _discard(fuzzer: Fuzzer, resource: Resource) -> None:
    resource.retired = True
    if not resource.gone:
        await fuzzer.agent.delete(resource)


async def _breaks(
    fuzzer: Fuzzer, endpoint: str, write: Attempt, resource: Resource
) -> Entry | None:
    agent = fuzzer.agent
    lists = endpoint in agent.graph.kinds[resource.kind].listers
    draft: Draft | None = agent.working[endpoint] if lists else agent.aimed_at(endpoint, resource)
    with contextlib.suppress(UnsentError):
        attempt = (await agent.send(draft))[0] if draft else None
        symptom = crash(attempt.exchange, attempt.binding.inputs) if attempt else None
        if attempt and symptom and symptom.kind == "server_error":
            base = agent.working.get(write.draft.node.endpoint)
            given = explain(write.draft, base, "").strip() if base else ""
            cause = f"fails after {write.draft.node.endpoint} succeeds {given}".strip()
            before = [resource.source, *(w for w in resource.writes if w is not attempt)]
            return Entry(
                symptom, attempt, before, write=write, trigger="stored", cause=cause, examined=True
            )
    return None
