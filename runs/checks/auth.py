"""An operation that needs a login answers without one, or with a made-up one."""

from collections.abc import Collection
from dataclasses import replace

from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind, succeeded
from ..findings.symptoms import Symptom
from ..resources.draft import Attempt, Draft, success_of
from .check import Check

AUTH_IGNORED = FindingKind(
    "auth_ignored",
    "error",
    "The document asks for credentials, and the server answered without them. Add the "
    "authentication check to this route, or remove `security` if it is public.",
    succeeded,
)
_FORGED = {"api_key": "forged", "basic": "Basic Zm9yZ2VkOng="}


async def probe(context: RunContext, endpoints: Collection[str]) -> None:
    drafts = context.known.drafts(endpoints)
    await context.dispatcher.each(drafts, lambda draft: _without_login(context, draft))


async def _without_login(context: RunContext, draft: Draft) -> None:
    operation, known = draft.node.operation, context.api.security_schemes
    schemes = [known.get(name) for option in operation.security for name in option]
    if not operation.needs_login or not all(s and s.kind != "other" for s in schemes):
        return
    tries = {"no credentials": replace(draft, case=replace(draft.case, labelled=False))}
    if scheme := schemes[0]:
        why, forged = "a made-up credential", _FORGED.get(scheme.kind, "Bearer forged")
        tries[why] = draft.changing((scheme.location, scheme.name), forged, why)
    for what, changed in tries.items():
        attempt, _ = await context.measure(changed, context.client.nobody)
        if _was_served(context, attempt):
            title = f"it needs a login, but answered {attempt.exchange.status} without one"
            symptom = Symptom(AUTH_IGNORED.name, title, cause=f"succeeds with {what}")
            context.collector.add(Candidate(symptom, attempt))
            return
        if attempt.exchange.status >= 500:
            for candidate in context.collector.check(attempt):
                candidate.examined, candidate.cause = True, f"fails with {what}"
    if attempt.exchange.status != 429:
        context.collector.tried.note_probe(operation.endpoint, "anonymous")


def _was_served(context: RunContext, attempt: Attempt) -> bool:
    """A login page is a refusal, and so is a 200 that holds other fields in place of the data."""
    node, reached = attempt.draft.node, context.known.reached
    if not attempt.succeeded or not success_of(node, reached).holds(attempt.exchange):
        return False
    got, usual = attempt.exchange.json(), reached[node.endpoint].exchange.json()
    if not isinstance(got, dict) or not isinstance(usual, dict):
        return not (isinstance(got, dict) and isinstance(usual, list))
    data = {name for name, value in usual.items() if value and isinstance(value, dict | list)}
    if data and all(got.get(name) is None for name in data):
        return False
    return not (got.keys() - usual.keys() and usual.keys() - got.keys())


CHECK = Check(AUTH_IGNORED, probe)
