"""An odd value that a write accepts may break whatever reads it later."""

import contextlib

from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.culprit import explain
from ..findings.shrink import shrink
from ..findings.symptoms import crash
from ..resources.draft import Attempt, Draft, Resource, UnsentError
from ..resources.keys import target_of
from .check import Check, Fuzzed

_SHRINK_BUDGET = 16  # each try is a write, a read and a delete


async def follow(context: RunContext, fuzzed: Fuzzed) -> None:
    write, dispatcher = fuzzed.attempt, context.dispatcher
    resource = fuzzed.made or target_of(write)
    if not write.succeeded or not write.draft.node.writes:
        return
    if resource is None or not resource.own or resource.gone or resource.retired:
        return
    kind = dispatcher.graph.kinds[resource.kind]
    check = context.known.first_working([*kind.readers, *kind.listers])
    first = await _breaks(context, check, write, resource) if check else None
    if first is None:
        # A create may have answered with a row that other requests rely on.
        is_relied_on = resource in dispatcher.inventory.roles.values()
        if fuzzed.made and not resource.gone and not is_relied_on:
            await dispatcher.delete(resource)
        return
    known = context.collector.knows(first)
    candidates = [first]
    try:
        await _spread(context, candidates, write, resource)
        if not known and resource.gone:  # or else it could be what breaks the next try
            candidates = await _shrunk(context, first, write) or candidates
    finally:
        tested = {node.endpoint for node in context.scope.tested}
        for candidate in candidates:
            if candidate.endpoint in tested:
                context.collector.add(candidate, first_seen=write)


async def _spread(
    context: RunContext, candidates: list[Candidate], write: Attempt, resource: Resource
) -> None:
    """Adds what else the resource breaks, and deletes it."""
    kind = context.graph.kinds[resource.kind]
    for endpoint, draft in list(context.known.working.items()):
        uses = any(resource.kind in need.kinds for need in draft.refs.values())
        done = endpoint in kind.deleters or endpoint == candidates[0].endpoint
        if (uses or endpoint in kind.listers) and not done and not resource.gone:
            candidates += filter(None, [await _breaks(context, endpoint, write, resource)])
    await _discard(context, resource)


async def _shrunk(context: RunContext, first: Candidate, write: Attempt) -> list[Candidate]:
    """The findings again, from the smallest write that breaks the same read in the same way."""
    dispatcher, node = context.dispatcher, write.draft.node

    async def breakage(draft: Draft, *, spread: bool = False) -> list[Candidate]:
        with contextlib.suppress(UnsentError):
            dispatcher.inventory.release(node.endpoint)
            attempt, made = await dispatcher.send(draft)
            resource = made or target_of(attempt)
            if attempt.succeeded and resource and resource.own:
                candidate = await _breaks(context, first.endpoint, attempt, resource)
                candidates = [candidate] if candidate and candidate.symptom == first.symptom else []
                if candidates and spread:
                    await _spread(context, candidates, attempt, resource)
                await _discard(context, resource)
                return candidates
        return []

    async def still_fails(draft: Draft) -> bool:
        return bool(await breakage(draft))

    base, required = context.known.base(node.endpoint), dispatcher.drafter.cases(node).required
    smallest = await shrink(write.draft, base, still_fails, required, _SHRINK_BUDGET)
    return [] if smallest is write.draft else await breakage(smallest, spread=True)


async def _discard(context: RunContext, resource: Resource) -> None:
    resource.retired = True
    if not resource.gone:
        await context.dispatcher.delete(resource)


async def _breaks(
    context: RunContext, endpoint: str, write: Attempt, resource: Resource
) -> Candidate | None:
    dispatcher, known = context.dispatcher, context.known
    lists = endpoint in dispatcher.graph.kinds[resource.kind].listers
    draft = known.working[endpoint] if lists else known.aimed_at(endpoint, resource)
    with contextlib.suppress(UnsentError):
        attempt = (await dispatcher.send(draft))[0] if draft else None
        symptom = crash(attempt.exchange, attempt.binding.inputs) if attempt else None
        if attempt and symptom and symptom.kind == "server_error":
            base = known.working.get(write.draft.node.endpoint)
            given = explain(write.draft, base, "").strip() if base else ""
            cause = f"fails after {write.draft.node.endpoint} succeeds {given}".strip()
            before = [resource.source, *(w for w in resource.writes if w is not attempt)]
            return Candidate(
                symptom, attempt, before, write=write, trigger="stored", cause=cause, examined=True
            )
    return None


CHECK = Check(follow=follow)
