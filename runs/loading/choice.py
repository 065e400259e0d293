"""Which endpoints and cases a timed phase sends."""

import math
from dataclasses import replace
from itertools import chain, islice, zip_longest

from ...core.case import CASES_PER_TIER, Tier
from ...core.options import Options
from ...core.progress import Progress
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.words import plain
from ..reach.draft import Draft, UnsentError
from ..reach.growth import happy_drafts
from ..reach.keys import NEW_KEYS, at_top, key_names
from ..session import Session


def weight(session: Session, endpoint: str) -> float:
    settings = session.options.endpoints.get(endpoint)
    return settings.weight if settings else 1.0


def sized(session: Session) -> Options:
    """The options, with a default count of requests that has grown with the API."""
    options = session.options
    least = options.requests_each * len(session.scope.tested)
    if options.load.requests is None or options.load.requests >= least:
        return options
    return replace(options, load=replace(options.load, requests=least))


def affordable(session: Session) -> list[Node]:
    """With fewer requests than operations, an even spread of them: the rest need no set-up."""
    nodes, requests = session.scope.tested, session.options.load.requests
    if requests is None or requests >= len(nodes):
        return nodes
    session.warnings.append(
        f"{requests} requests cannot cover {len(nodes)} operations. Raise --requests."
    )
    return [nodes[index * len(nodes) // requests] for index in range(requests)]


async def choose_drafts(session: Session, nodes: list[Node]) -> dict[str, list[Draft]]:
    chosen: dict[str, list[Draft]] = {}
    options, agent = session.options, session.agent
    weights = sum(weight(session, node.endpoint) for node in nodes)

    def wanted(node: Node, tier: Tier) -> int:
        share = weight(session, node.endpoint) / weights / len(options.tiers)
        return min(CASES_PER_TIER[tier], math.ceil((options.load.requests or 10**9) * share))

    async def grow(node: Node) -> None:
        proposed = [c for c in session.proposals.get(node.endpoint, ()) if c.tier is Tier.HAPPY]
        base, count = agent.working[node.endpoint], wanted(node, Tier.HAPPY)
        chosen[node.endpoint] = await happy_drafts(agent, base, count, proposed)
        if len(chosen[node.endpoint]) < count and node.effect is Effect.ACTION and base.refs:
            revived = await session.explorer.settler.revive(
                node.endpoint
            )  # they may have used it up
            if revived is not base:
                chosen[node.endpoint] = await happy_drafts(agent, revived, count, proposed)
        session.watcher.progress(Progress("set-up", len(chosen) / len(nodes), "trying more cases"))

    if Tier.HAPPY in options.tiers:
        reached = [node for node in nodes if node.endpoint in agent.working]
        await session.within(30, lambda: agent.each(reached, grow))
    for node in nodes:
        base = base_draft(session, node)
        if base is None or node.endpoint not in agent.allowed:
            continue
        drafts = chosen.setdefault(node.endpoint, [])
        if Tier.HAPPY in options.tiers and not drafts:
            drafts += _unproved(session, base, wanted(node, Tier.HAPPY))
        for tier in (tier for tier in options.tiers if tier is not Tier.HAPPY):
            with agent.one_step():
                drafts += await _tier(session, base, tier, wanted(node, tier))
    return chosen


def base_draft(session: Session, node: Node) -> Draft | None:
    return session.agent.base(node.endpoint) or session.agent.best_draft(node.endpoint)


def _unproved(session: Session, base: Draft, count: int) -> list[Draft]:
    """Where nothing worked, the document's word is all there is to go by."""
    drafter = session.agent.drafter
    if base.node.endpoint in (*session.agent.working, *session.agent.settings):
        return [base]
    cases = drafter.cases(base.node).tier(Tier.HAPPY)[:count]
    first = drafter.first(base.node, cases[0].inputs) if cases else base
    first = (drafter.creating(first) if base.node.chooses_key else None) or first
    return [drafter.grown(first, case) for case in cases] or [base]


async def _tier(session: Session, base: Draft, tier: Tier, count: int) -> list[Draft]:
    """A case that a guard refuses gives way to the next."""
    agent, node = session.agent, base.node
    proposed = [case for case in session.proposals.get(node.endpoint, ()) if case.tier is tier]
    cases = agent.drafter.cases(node)
    spare = (case for case in islice(cases.changes(base.inputs), 200) if case.tier is tier)
    first = cases.tier(tier, base.inputs)
    local = chain(first, (case for case in spare if case not in first))
    ideas = (agent.drafter.proposed(base, case) for case in proposed)
    mixed = zip_longest(ideas, (agent.drafter.mutated(base, case) for case in local))
    drafts = []
    for draft in (draft for pair in mixed for draft in pair if draft):
        if tier is Tier.EDGE and _renames(session, draft):
            continue
        try:
            await agent.prepare(draft)
        except UnsentError:
            continue
        drafts.append(draft)
        if len(drafts) == count:
            break
    return drafts


def _renames(session: Session, draft: Draft) -> bool:
    """An update that changes its resource's key would leave the next request nothing to update."""
    node, spot = draft.node, draft.case.changed
    if node.effect is not Effect.UPDATE or draft.one_shot or len(spot) < 2:
        return False
    keys = key_names(session.graph, node.subject) | NEW_KEYS
    return plain(str(spot[-1])) in keys and at_top(session.graph, node, spot)
