"""Shares one span of time out over the checks' trials, and says which got none."""

import time
from collections.abc import Collection, Iterator
from functools import partial
from itertools import zip_longest

from ..core.progress import Progress
from .checks import CHECKS
from .checks.check import Stage
from .context import RunContext
from .resources.draft import UnsentError
from .trials.lab import Lab, Trial

_SHARES: dict[Stage | None, float] = {"lists": 2, None: 3, "rights": 1, "writes": 4, "table": 1}
_WHO = "who may do what"
Named = tuple[str, Trial]  # with its check's name


async def run_trials(
    context: RunContext, endpoints: Collection[str], seconds: float, *, under_load: bool
) -> None:
    """A stage leaves the time that it does not need to the others. A load test checks only rights,
    and only if it was given users or told what is intended."""
    lab, ends = Lab(context, endpoints), time.monotonic() + seconds
    intends = any(context.options.intended(endpoint) for endpoint in endpoints)
    compares = len(lab.rights.cast) > 1 or intends
    if under_load and not compares:
        return

    async def work(trials: list[Named], share: float) -> None:
        left = dict.fromkeys(trials)
        run = partial(context.dispatcher.each, trials, partial(_run, context, left, len(trials)))
        await context.within(max(0.0, ends - time.monotonic()) * share, run)
        for name, trial in left:
            context.out_of_time[name].add(trial.endpoint)

    shares = list(_SHARES.values())
    plain = lab.rights.plain_roles() if compares or _is_refused_somewhere(lab) else []
    others = [role for role in lab.rights.visitors if role not in plain] if compares else []
    for index, stage in enumerate(_SHARES):
        share = shares[index] / sum(shares[index:])
        if stage in (None, "table"):
            await work(
                list(_survey(lab, others if stage else plain)), share * (0.7 if stage else 1)
            )
        if stage:
            await work(_in_turn(lab, stage, under_load=under_load), share)
    if not compares:
        context.access.clear()
    if not (context.stop.requested or context.client.abort_reason):
        context.unchecked += _lacking_users(lab)


async def _run(context: RunContext, left: dict[Named, None], total: int, named: Named) -> None:
    name, trial = named
    context.watcher.progress(Progress("checks", 1 - len(left) / total, f"{name}: {trial.endpoint}"))
    try:
        await trial.run()
        context.collector.tried.note_probe(trial.endpoint, name)
    except UnsentError:
        pass  # no row could be made for it, which its endpoint's status says
    del left[named]


def _is_refused_somewhere(lab: Lab) -> bool:
    """Then even one user can show that a privileged operation is open."""
    closest = lab.context.known.closest
    return any(closest[name].exchange.status == 403 for name in lab.subjects if name in closest)


def _survey(lab: Lab, roles: list[str]) -> Iterator[Named]:
    for role in roles:
        for endpoint, subject in lab.subjects.items():
            yield _WHO, Trial(endpoint, partial(lab.rights.survey, subject, role))


def _in_turn(lab: Lab, stage: Stage, *, under_load: bool) -> list[Named]:
    """One trial of each check, then the next of each, so that none takes another's time."""
    queues = [
        [(check.kind.name, trial) for trial in check.trials(lab)]
        for check in CHECKS
        if check.kind and check.trials and check.stage == stage
        if not under_load or stage in ("rights", "table")
    ]
    return [named for turn in zip_longest(*queues) for named in turn if named]


def _lacking_users(lab: Lab) -> Iterator[str]:
    context, rights = lab.context, lab.rights
    has_logins = context.client.user.logs_in or any(it.needs_login for it in context.api.operations)
    plain = [user.role for user in rights.cast if not user.is_admin]
    if has_logins and len(rights.cast) < 2:
        yield (
            "cross_user_access, role_bypass and who may do what need more users: give --users FILE."
            f" Rubric made none, as {context.throwaways.why_not}."
        )
    elif has_logins and not plain:
        yield "cross_user_access and role_bypass need a user whose role is not admin."
    elif has_logins and len(set(plain)) == len(plain):
        yield "cross_user_access between equals needs two users of one role, other than admin."
    for role in rights.plain_roles():
        if any(of == role for _, of in rights.visits) and not rights.is_let_in(role):
            yield f"what {rights.visitors[role].label} may do: nothing shows that the login holds."
            for by_role in context.access.values():
                by_role.pop(role, None)
