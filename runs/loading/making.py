"""From what set-up has found to a plan: for the main user, and then for each of the others."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from ...core.plan import Plan
from ...core.progress import Progress
from ...core.text import counted, some
from ...fuzzer.graph import Node
from ...target.identity import Identity
from ..context import RunContext
from ..resources.draft import Draft
from .choice import choose_drafts
from .feed_checks import check_lengths, feed_working_requests
from .journeys import Journeys
from .planner import Planner

_SPREAD_SECONDS, _USERS_SECONDS = 30.0, 120.0
_FASTEST = 50_000  # requests a second, for how many keys a run by time could use


async def make_plan(planner: Planner, journeys: Journeys, nodes: list[Node]) -> Plan:
    """Raises UsageError for a journey or a feed that cannot work."""
    context = planner.context
    options, dispatcher = context.options, context.dispatcher
    users = context.client.users[: min(max(1, len(options.users)), options.load.concurrency)]
    if options.journeys:
        dispatcher.undo.refresh()
        for journey in options.journeys:
            context.watcher.progress(Progress("set-up", None, f"rehearsing {journey.name}"))
            await journeys.plan(journey)
        users = await _for_each_user(context, users, journeys.plan_as)
    else:
        users = await _plan_endpoints(planner, nodes, users)
    _name_stand_ins(planner)
    plan = planner.plan(journeys.plans, users)
    units = [(it.weight, {n for step in it.steps for n in step.feeds}) for it in plan.endpoints]
    if plan.journeys:
        units = [
            (it.weight, {n for leg in it.legs[""] for n in leg.step.feeds}) for it in plan.journeys
        ]
    check_lengths(plan.feeds, units, plan.load)
    drawn = {name for step in plan.steps for name in step.feeds}
    unused = [
        feed.label for name, feed in options.feeds.items() if name not in drawn and not feed.words
    ]
    context.warnings += [f"No measured request drew on {some(unused, 2)}."] if unused else []
    return plan


async def _plan_endpoints(
    planner: Planner, nodes: list[Node], users: list[Identity]
) -> list[Identity]:
    context, dispatcher = planner.context, planner.dispatcher
    await feed_working_requests(context)
    nodes = [node for node in nodes if node.endpoint not in context.scope.skipped]
    chosen = await choose_drafts(context, nodes)
    cases = [chosen[node.endpoint] for node in context.scope.tested if chosen.get(node.endpoint)]
    planner.planned |= {endpoint: [] for endpoint in chosen}
    load, options = context.options.load, context.options
    total = load.requests or (load.rate or _FASTEST) * ((load.seconds or 0) + load.warmup)
    each = (
        total / sum(options.weight(node.endpoint) for node in nodes) / len(options.tiers)
        if nodes
        else 0
    )

    def share(drafts: Sequence[Draft]) -> float:
        return each * options.weight(drafts[0].node.endpoint)

    async def spread(drafts: Sequence[Draft]) -> None:
        await planner.spread.find(drafts, share(drafts), len(users))

    async def plan_as(user: Identity) -> None:
        for drafts in cases:
            with dispatcher.one_step():
                await planner.add_as(user, drafts, share(drafts), len(users))

    context.watcher.progress(Progress("set-up", None, "gathering keys"))
    # Reads come first: lists are then free of the rows that are made for writes.
    in_order = sorted(cases, key=lambda drafts: drafts[0].node.writes)
    await context.within(_SPREAD_SECONDS, partial(dispatcher.each, in_order, spread))
    dispatcher.undo.refresh()
    for drafts in cases:
        await planner.add(drafts)
    return await _for_each_user(context, users, plan_as)


async def _for_each_user(
    context: RunContext, users: list[Identity], plan_as: Callable[[Identity], Awaitable[None]]
) -> list[Identity]:
    """Returns those for whom there was time."""
    ready = {users[0]}

    async def work(user: Identity) -> None:
        context.watcher.progress(Progress("set-up", len(ready) / len(users), f"as {user.label}"))
        with context.client.acting(user):
            await plan_as(user)
        ready.add(user)

    if users[1:]:
        await context.within(_USERS_SECONDS, partial(context.dispatcher.each, users[1:], work))
    if len(ready) < len(users) and not context.client.halted:
        context.warnings.append(
            f"Only {len(ready):,} of {counted(len(users), 'user')} sent load: set-up had no time"
            " to make rows for the others."
        )
    return [user for user in users if user in ready]


def _name_stand_ins(planner: Planner) -> None:
    if missed := planner.stood_in_for:
        users = sorted({user for labels in missed.values() for user in labels})
        planner.context.warnings.append(
            f"The main user sent the share of {some(users, 2)} at {some(list(missed), 2)}: it did"
            " not work for them, or was not known to leave their data alone."
        )
