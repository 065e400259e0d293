"""An odd value that a write accepts may break whatever reads it later."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from ..findings.book import Entry
from ..findings.cause import explain
from ..findings.oracle import crash
from ..reach.draft import Attempt, Draft, Resource, UnsentError

if TYPE_CHECKING:
    from .fuzzer import Fuzzer


async def read_back(
    fuzzer: Fuzzer, write: Attempt, resource: Resource | None, *, delete: bool
) -> None:
    agent = fuzzer.agent
    if resource is None or not resource.own or resource.gone or resource.retired:
        return
    kind = agent.graph.kinds[resource.kind]
    checks = [name for name in (*kind.readers, *kind.listers) if name in agent.working][:1]
    spoiled = bool(checks) and await _breaks(fuzzer, checks[0], write, resource)
    if spoiled:
        for endpoint, draft in list(agent.working.items()):
            uses = any(resource.kind in need.kinds for need in draft.refs.values())
            last = endpoint in kind.deleters or endpoint in checks
            if (uses or endpoint in kind.listers) and not last and not resource.gone:
                await _breaks(fuzzer, endpoint, write, resource)
    if (delete or spoiled) and not resource.gone and not _in_use(fuzzer, resource, spoiled):
        await fuzzer.session.janitor.delete(resource)


def _in_use(fuzzer: Fuzzer, resource: Resource, spoiled: bool) -> bool:
    """A create may have answered with a row that other requests rely on."""
    resource.retired = spoiled
    return not spoiled and resource in fuzzer.agent.world.roles.values()


async def _breaks(fuzzer: Fuzzer, endpoint: str, write: Attempt, resource: Resource) -> bool:
    agent = fuzzer.agent
    lists = endpoint in agent.graph.kinds[resource.kind].listers
    draft: Draft | None = agent.working[endpoint] if lists else agent.aimed_at(endpoint, resource)
    with contextlib.suppress(UnsentError):
        if draft is None:
            return False
        attempt, _ = await agent.send(draft)
        symptom = crash(attempt.exchange, attempt.binding.inputs)
        if symptom is None or symptom.kind != "server_error":
            return False
        base = agent.working.get(write.draft.node.endpoint)
        given = explain(write.draft, base, "").strip() if base else ""
        cause = f"fails after {write.draft.node.endpoint} succeeds {given}".strip()
        before = [resource.source, *(w for w in resource.writes if w is not attempt)]
        entry = Entry(symptom, attempt, before, trigger="stored", cause=cause, examined=True)
        if endpoint in fuzzer.campaigns:
            fuzzer.session.book.add(entry)
        return True
    return False
