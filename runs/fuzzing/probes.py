"""Faults that no single odd value finds: ignored logins, and missing or deleted resources."""

import contextlib
from dataclasses import replace

import anyio

from ...core.case import Tier, spot_name
from ...core.operation import Json
from ...fuzzer.graph import Effect, Kind
from ...fuzzer.graph.entities import entities
from ..findings.collector import Candidate
from ..findings.symptoms import Symptom
from ..ledger.rows import TOMBSTONES
from ..resources.draft import Attempt, Draft, Resource, UnsentError, success_of
from .loop import Fuzzer


async def probe(fuzzer: Fuzzer) -> None:
    dispatcher = fuzzer.dispatcher
    tested = [node.endpoint for node in fuzzer.context.scope.tested]
    drafts = [dispatcher.working[endpoint] for endpoint in tested if endpoint in dispatcher.working]
    kinds = [kind for kind in dispatcher.graph.kinds.values() if kind.makers and kind.deleters]
    await dispatcher.each(drafts, lambda draft: _without_login(fuzzer, draft))
    await dispatcher.each(kinds, lambda kind: _after_delete(fuzzer, kind, drafts))
    await dispatcher.each(drafts, lambda draft: _missing(fuzzer, draft))


async def _without_login(fuzzer: Fuzzer, draft: Draft) -> None:
    operation, known = draft.node.operation, fuzzer.context.api.security_schemes
    schemes = [known.get(name) for option in operation.security for name in option]
    if not operation.needs_login or not all(s and s.kind != "other" for s in schemes):
        return
    tries = [(replace(draft, case=replace(draft.case, labelled=False)), "no credentials")]
    for scheme in filter(None, schemes[:1]):
        forged = {"api_key": "forged", "basic": "Basic Zm9yZ2VkOng="}.get(
            scheme.kind, "Bearer forged"
        )
        why = "a made-up credential"
        tries.append((draft.changing((scheme.location, scheme.name), forged, why), why))
    for changed, what in tries:
        attempt, _ = await fuzzer.send(changed, anonymous=True)
        worked = success_of(draft.node, fuzzer.dispatcher.reached).holds(attempt.exchange)
        if attempt.succeeded and worked:  # a login page is a refusal
            title = f"it needs a login, but answered {attempt.exchange.status} without one"
            symptom = Symptom("auth_ignored", title, cause=f"succeeds with {what}")
            fuzzer.context.collector.add(Candidate(symptom, attempt, anonymous=True))
            return
        if attempt.exchange.status >= 500:
            for candidate in fuzzer.context.judge(attempt):
                if candidate.attempt is attempt:
                    candidate.anonymous, candidate.examined, candidate.cause = (
                        True,
                        True,
                        f"fails with {what}",
                    )
    if attempt.exchange.status != 429:
        fuzzer.context.collector.tried.note_probe(operation.endpoint, "anonymous")


async def _missing(fuzzer: Fuzzer, draft: Draft) -> None:
    dispatcher = fuzzer.dispatcher
    for spot in list(draft.refs)[-4:]:
        serial = dispatcher.inventory.serials.next()
        value = dispatcher.drafter.with_missing_key(draft.node, draft.inputs, spot, serial).get(
            spot
        )
        if value != draft.inputs.get(spot):
            why = f"{spot_name(spot)} names a resource that does not exist"
            with contextlib.suppress(UnsentError):
                fuzzer.context.judge((await fuzzer.send(draft.changing(spot, value, why)))[0])


async def _after_delete(fuzzer: Fuzzer, kind: Kind, drafts: list[Draft]) -> None:
    dispatcher, context = fuzzer.dispatcher, fuzzer.context
    resource = await dispatcher.make(kind.id)
    deleter = next((name for name in kind.deleters if name in dispatcher.working), None)
    aimed = dispatcher.aimed_at(deleter, resource) if resource and deleter else None
    if resource is None or aimed is None:
        return
    readers = [
        dispatcher.aimed_at(name, resource)
        for name in kind.readers[:1]
        if name in dispatcher.working
    ]
    living = [(await dispatcher.send(reader))[0] for reader in readers if reader]
    deletion = await dispatcher.attempt(aimed)
    if not deletion.succeeded:
        return
    # Reads first, and last of all a PUT, which may bring the resource back.
    for draft in sorted(drafts, key=lambda d: (d.node.writes, d.node.makes == kind.id)):
        ghost = dispatcher.aimed_at(draft.node.endpoint, resource)
        if ghost is None or not any(kind.id in need.kinds[:1] for need in draft.refs.values()):
            continue
        why = f"{spot_name(next(iter(ghost.resources)))} names a resource that was deleted"
        case = replace(ghost.case, tier=Tier.EDGE, why=why, labelled=False)
        with contextlib.suppress(UnsentError):
            attempt, _ = await fuzzer.send(replace(ghost, case=case, allow_deleted=True))
            for candidate in context.judge(attempt):
                if candidate.attempt is attempt:
                    candidate.before = [deletion]
                    if attempt.exchange.status >= 500:
                        candidate.examined, candidate.confirmed = True, True
                        candidate.cause = f"fails when {why}"
            if living and draft.node is living[0].draft.node and deletion.exchange.status != 202:
                await _still_there(fuzzer, resource, living[0], deletion, attempt)


async def _still_there(
    fuzzer: Fuzzer, resource: Resource, living: Attempt, deletion: Attempt, read: Attempt
) -> None:
    """The same answer as before the delete, with no mark of deletion, and again a moment later."""
    noun = fuzzer.dispatcher.inventory.noun(resource.kind)

    def shows(attempt: Attempt) -> list[Json]:
        return [entity for _, entity in entities(attempt.exchange.json(), noun)]

    def marks(attempt: Attempt) -> list[Json]:
        pairs = (p for entity in shows(attempt) if isinstance(entity, dict) for p in entity.items())
        said = ("state", "status", "active", "enabled", *TOMBSTONES)
        return [pair for pair in pairs if any(word in pair[0].lower() for word in said)]

    keys = [str(held.value) for held in resource.fields.values() if held.origin != "location"]
    ours = [key for key in keys if fuzzer.dispatcher.inventory.serials.is_ours(key)] or keys[:1]
    echoed = [key for key in ours if key in living.exchange.text]
    if read.draft.node.effect is not Effect.READ or not living.succeeded or not echoed:
        return
    for pause in (0.0, 1.0):
        if pause:
            await anyio.sleep(pause)
            read, _ = await fuzzer.dispatcher.send(read.draft)
        if (
            not read.succeeded
            or marks(read) != marks(living)
            or echoed[0] not in read.exchange.text
        ):
            return
    spot = next(iter(read.draft.resources))
    unique = fuzzer.dispatcher.drafter.cases(read.draft.node).unique(read.draft.inputs, spot)
    if unique:  # an endpoint that answers for any key at all proves nothing
        never = read.draft.changing(
            spot, unique.value(fuzzer.dispatcher.inventory.serials.next()), ""
        )
        if (await fuzzer.dispatcher.send(never))[0].succeeded:
            return
    cause = f"still answers {read.exchange.status} after {deletion.draft.node.endpoint} succeeds"
    symptom = Symptom("use_after_delete", "a deleted resource can still be read", cause=cause)
    fuzzer.context.collector.add(Candidate(symptom, read, [deletion]))
