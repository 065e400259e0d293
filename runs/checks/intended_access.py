"""A role can do more, or less, than rubric.toml says that it should."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...core.options import Right
from ...core.recipe import Expectation
from ...core.text import some
from ..context import RunContext
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..trials.lab import Lab, Trial
from ..trials.rights import Visit
from ..trials.signs import is_turned_away
from .check import Check

ACCESS_MISMATCH = FindingKind(
    "access_mismatch",
    "error",
    "Make this route's check of the role and the owner agree with `access` in rubric.toml, or "
    "correct that entry.",
)


def trials(lab: Lab) -> Iterator[Trial]:
    for endpoint, by_role in lab.context.access.items():
        for role, meant in lab.context.options.intended(endpoint).items():
            if meant not in by_role.get(role, [meant]):
                yield Trial(endpoint, partial(_confirm, lab, endpoint, role, meant), role)


async def _confirm(lab: Lab, endpoint: str, role: str, meant: Right) -> None:
    rights, subject, seen = lab.rights, lab.subjects[endpoint], lab.context.access[endpoint]
    if meant == "own" and not rights.has_row(subject) and seen[role] == ("yes",):
        seen[role] = ("own",)  # a list or a create names no row, so it cannot be another's
        return
    first = _belying(lab, endpoint, role, meant)
    visit = await rights.visit(subject, rights.visitors[role], first.owner) if first else None
    if first is None or visit is None or visit.allowed is not first.allowed:
        del seen[role]  # so it counts as untested
        return
    if not visit.allowed and is_turned_away(visit.attempt):
        visit = replace(visit, expect=Expectation(sign="refused"), earlier=None, after=None)
    who, status = rights.visitors[role].label, visit.attempt.exchange.status
    whose = (
        ""
        if not visit.owner
        else " for their own row"
        if visit.owner is visit.attempt.actor
        else " for another's row"
    )
    title = f"the role {role} can do {'more' if visit.allowed else 'less'} than is intended"
    cause = f'{who} got {status}{whose}, and its access is stated as "{meant}"'
    lab.report(visit.candidate(Symptom(ACCESS_MISMATCH.name, title, role, cause)))


def _belying(lab: Lab, endpoint: str, role: str, meant: Right) -> Visit | None:
    away, home = (it.get((endpoint, role)) for it in (lab.rights.visits, lab.rights.at_home))
    if away and away.allowed is not None and away.allowed != (meant == "yes"):
        return away
    if home and home.allowed is not None and home.allowed == (meant == "no"):
        return home
    return away if away and away.allowed is False else None


def untested_intentions(context: RunContext) -> str:
    """Why the run fails, if it could not show that access is as it is stated."""
    untested = [
        f"{node.endpoint} as {role}"
        for node in context.scope.selected
        for role, meant in context.options.intended(node.endpoint).items()
        if context.access.get(node.endpoint, {}).get(role) != (meant,)
        if not context.collector.has(node.endpoint, ACCESS_MISMATCH.name)
    ]
    if not untested or context.stop.requested:
        return ""
    return (
        f"the access that is stated for {some(untested, 2)} could not be tested; it takes a request"
        " that works, a user of that role, and another user who can make the row"
    )


CHECK = Check(ACCESS_MISMATCH, trials=trials, stage="table")
