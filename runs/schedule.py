"""Shares one span of time out over the checks' trials, and says which got none."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from itertools import zip_longest

from ..core.progress import Progress
from .checks import CHECKS
from .checks.check import Stage
from .context import RunContext
from .resources.draft import UnsentError
from .trials.lab import Lab, Trial

_WHO = "who may do what"
_OVERRUN = 2.5  # times a step's share, for the trials that it has begun
Named = tuple[str, Trial]  # with its check's name


async def run_trials(
    context: RunContext, endpoints: Collection[str], seconds: float, *, under_load: bool
) -> None:
    """A load test checks only rights, and only if it was given users or told what is intended."""
    lab = Lab(context, endpoints)
    intends = any(context.options.intended(endpoint) for endpoint in endpoints)
    compares = len(lab.rights.cast) > 1 or intends
    if under_load and not compares:
        return
    plain = lab.rights.plain_roles() if compares or _is_refused_somewhere(lab) else []
    others = [role for role in lab.rights.visitors if role not in plain] if compares else []
    steps = [  # each with its share of the time
        (0 if under_load else 2, partial(_in_turn, lab, "lists")),
        (3, partial(_survey, lab, plain)),
        (1.5, partial(_in_turn, lab, "rights")),
        (0 if under_load else 4, partial(_in_turn, lab, "writes")),
        (1, partial(_survey, lab, others)),
        (0.5, partial(_in_turn, lab, "table")),
    ]
    schedule = _Schedule(context, seconds)
    for _ in range(2):  # the second round gives what time is left to those that had too little
        schedule.missed.clear()
        for index, (share, trials) in enumerate(steps):
            if share:
                await schedule.work(trials(), share / sum(it for it, _ in steps[index:]))
    context.out_of_time |= schedule.missed
    if not compares:
        context.access.clear()
    if not (context.stop.requested or context.client.abort_reason):
        context.unchecked += _left_out(lab)


class _Schedule:
    def __init__(self, context: RunContext, seconds: float) -> None:
        self.missed: dict[str, set[str]] = defaultdict(set)  # endpoints, by check
        self._context, self._ends = context, time.monotonic() + seconds
        self._done: set[tuple[str, str, str]] = set()

    async def work(self, trials: list[Named], share: float) -> None:
        """Begins trials for this share of the time that is left."""
        context, left = self._context, max(0.0, self._ends - time.monotonic())
        waiting = [named for named in trials if _key(named) not in self._done]
        last_start, begun = time.monotonic() + share * left, Counter[str]()

        async def run(named: Named) -> None:
            name, trial = named
            if time.monotonic() > last_start:
                return
            begun[name] += 1
            detail = f"{name}: {trial.endpoint}"
            context.watcher.progress(Progress("checks", begun.total() / len(waiting), detail))
            try:
                await trial.run()
                context.collector.tried.note_probe(trial.endpoint, name)
            except UnsentError:
                pass  # no row could be made for it, which its endpoint's status says
            self._done.add(_key(named))

        if waiting:
            each = partial(context.dispatcher.each, waiting, run)
            await context.within(min(left, _OVERRUN * share * left), each)
        for name, trial in (named for named in waiting if _key(named) not in self._done):
            self.missed[name].add(trial.endpoint)


def _key(named: Named) -> tuple[str, str, str]:
    return named[0], named[1].endpoint, named[1].part


def _is_refused_somewhere(lab: Lab) -> bool:
    """Then even one user can show that a privileged operation is open."""
    closest = lab.context.known.closest
    return any(closest[name].exchange.status == 403 for name in lab.subjects if name in closest)


def _survey(lab: Lab, roles: list[str]) -> list[Named]:
    return [
        (_WHO, Trial(endpoint, partial(lab.rights.survey, subject, role), role))
        for role in roles
        for endpoint, subject in lab.subjects.items()
    ]


def _in_turn(lab: Lab, stage: Stage) -> list[Named]:
    """One trial of each check, then the next of each, so that none takes another's time."""
    queues = [
        [(check.kind.name, trial) for trial in check.trials(lab)]
        for check in CHECKS
        if check.kind and check.trials and check.stage == stage
    ]
    return [named for turn in zip_longest(*queues) for named in turn if named]


def _left_out(lab: Lab) -> Iterator[str]:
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
    if sign_up := context.throwaways.skipped_sign_up:
        yield f"mass_assignment at {sign_up}: no DELETE takes the ID of the account that it makes."
    for role in rights.plain_roles():
        if any(of == role for _, of in rights.visits) and not rights.is_let_in(role):
            yield f"what {rights.visitors[role].label} may do: nothing shows that the login holds."
            for by_role in context.access.values():
                by_role.pop(role, None)
