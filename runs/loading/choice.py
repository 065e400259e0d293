"""Which endpoints and cases a timed phase sends."""

import math
from dataclasses import replace
from itertools import chain, islice, zip_longest

from ...core.case import CASES_PER_TIER, Tier
from ...core.options import Options
from ...core.progress import Progress
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.words import plain
from ..context import RunContext
from ..reach.growth import happy_drafts
from ..resources.draft import Draft, UnsentError
from ..resources.keys import NEW_KEYS, at_top, key_names
from ..resources.skips import logs_in

_GROWTH_SECONDS = 30.0
_MOST_EACH = 1000
_MOST_SIDE_LISTS = 50
_MOST_CASES = 2500  # of a whole API, since each is tried, guarded and encoded before the load


def sized(context: RunContext) -> Options:
    """The options, with a default count of requests that has grown with the API."""
    options = context.options
    each = options.requests_each
    if each:  # a percentile needs some answers beyond it
        limits = (
            it for node in context.scope.tested for it in options.limits(node.endpoint).others
        )
        each = max([each, *(min(it.fewest_answers, _MOST_EACH) for it in limits)])
    least = each * len(context.scope.tested)
    if options.load.requests is None or options.load.requests >= least:
        return options
    return replace(options, load=replace(options.load, requests=least))


def affordable(context: RunContext) -> list[Node]:
    """With fewer requests than operations, an even spread of them: the rest need no set-up."""
    nodes, requests = context.scope.tested, context.options.load.requests
    if requests is None or requests >= len(nodes) or context.options.journeys:
        return nodes
    context.warnings.append(
        f"{requests} requests cannot cover {len(nodes)} operations. Raise --requests."
    )
    return [nodes[index * len(nodes) // requests] for index in range(requests)]


def side_lists(context: RunContext) -> list[Node]:
    """An action or a question to a model may make a row of any kind, which these would show."""
    if not any(it.effect is Effect.ACTION or it.asks_a_model for it in context.scope.tested):
        return []
    listers = (name for kind in context.graph.kinds.values() for name in kind.listers[:1])
    plain_lists = (
        it for it in context.known.nodes(listers) if not context.graph.required_needs(it)
    )
    return list(islice(plain_lists, _MOST_SIDE_LISTS))


async def choose_drafts(context: RunContext, nodes: list[Node]) -> dict[str, list[Draft]]:
    chosen: dict[str, list[Draft]] = {}
    options, dispatcher = context.options, context.dispatcher
    weights = sum(context.options.weight(node.endpoint) for node in nodes)

    def wanted(node: Node, tier: Tier) -> int:
        share = context.options.weight(node.endpoint) / weights / len(options.tiers)
        requests = options.load.requests or math.inf
        return min(CASES_PER_TIER[tier], math.ceil(min(requests, _MOST_CASES) * share))

    async def grow(node: Node) -> None:
        proposed = [c for c in context.proposals.get(node.endpoint, ()) if c.tier is Tier.HAPPY]
        base, count = dispatcher.known.working[node.endpoint], wanted(node, Tier.HAPPY)
        if node.asks_a_model or dispatcher.drafter.feeding.draws_once(base):
            count = 1  # each try costs tokens, or a row
        chosen[node.endpoint] = await happy_drafts(dispatcher, base, count, proposed)
        if len(chosen[node.endpoint]) < count and node.effect is Effect.ACTION and base.refs:
            # The cases that were tried may have used its resource up.
            revived = await context.explorer.verifier.revive(node.endpoint)
            if revived is not base:
                chosen[node.endpoint] = await happy_drafts(dispatcher, revived, count, proposed)
        context.watcher.progress(Progress("set-up", len(chosen) / len(nodes), "trying more cases"))

    if Tier.HAPPY in options.tiers:
        reached = [node for node in nodes if node.endpoint in dispatcher.known.working]
        await context.within(_GROWTH_SECONDS, lambda: dispatcher.each(reached, grow))
    for node in nodes:
        base = context.known.closest_draft(node.endpoint)
        if base is None or node.endpoint not in dispatcher.known.allowed:
            continue
        is_login = logs_in(node) or node.endpoint == context.connection.login.endpoint
        if is_login and node.endpoint not in context.known.working:
            continue  # a load of failed logins gets an account or this machine locked out
        drafts = chosen.setdefault(node.endpoint, [])
        if Tier.HAPPY in options.tiers and not drafts:
            drafts += _unproved(context, base, wanted(node, Tier.HAPPY))
        for tier in (tier for tier in options.tiers if tier is not Tier.HAPPY):
            with dispatcher.one_step():
                drafts += await _tier(context, base, tier, wanted(node, tier))
    return chosen


def _unproved(context: RunContext, base: Draft, count: int) -> list[Draft]:
    """Where nothing worked, the document's word is all there is to go by."""
    drafter = context.dispatcher.drafter
    if base.node.endpoint in (*context.known.working, *context.known.settings):
        return [base]
    cases = drafter.cases(base.node).tier(Tier.HAPPY)[:count]
    first = drafter.first(base.node, cases[0].inputs) if cases else base
    first = (drafter.creating(first) if base.node.chooses_key else None) or first
    return [drafter.grown(first, case) for case in cases] or [base]


async def _tier(context: RunContext, base: Draft, tier: Tier, count: int) -> list[Draft]:
    """A case that a guard refuses gives way to the next."""
    dispatcher, node = context.dispatcher, base.node
    proposed = [case for case in context.proposals.get(node.endpoint, ()) if case.tier is tier]
    cases = dispatcher.drafter.cases(node)
    spare = (case for case in islice(cases.changes(base.inputs), 200) if case.tier is tier)
    first = cases.tier(tier, base.inputs)
    local = chain(first, (case for case in spare if case not in first))
    ideas = (dispatcher.drafter.proposed(base, case) for case in proposed)
    mixed = zip_longest(ideas, (dispatcher.drafter.mutated(base, case) for case in local))
    drafts = []
    for draft in (draft for pair in mixed for draft in pair if draft):
        if tier is Tier.EDGE and _renames(context, draft):
            continue
        try:
            await dispatcher.prepare(draft)
        except UnsentError:
            continue
        drafts.append(draft)
        if len(drafts) == count:
            break
    return drafts


def _renames(context: RunContext, draft: Draft) -> bool:
    """An update that changes its resource's key would leave the next request nothing to update."""
    node, spot = draft.node, draft.case.changed
    if node.effect is not Effect.UPDATE or draft.one_shot or len(spot) < 2:
        return False
    keys = key_names(context.graph, node.subject) | NEW_KEYS
    return plain(str(spot[-1])) in keys and at_top(context.graph, node, spot)
