"""What follows an endpoint's first success: does it work again, and what did it make?"""

from dataclasses import replace

from ...fuzzer.graph import Effect
from ...fuzzer.graph.words import plain
from .agent import Agent
from .draft import Attempt, Draft, Resource
from .guard import at_top
from .keys import key_names, new_key_spot, primary_key, target_of, target_spot
from .twins import find_twin


class Settler:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.refuses_duplicates: set[str] = set()

    async def settle(self, attempt: Attempt) -> None:
        """Keeps a request that worked, and finds out whether it works again."""
        agent, draft = self.agent, attempt.settled()
        node = draft.node
        if node.effect is Effect.DELETE:
            draft = replace(draft, homes={s: r for s, r in draft.homes.items() if not r.gone})
        agent.working[node.endpoint] = draft
        if not attempt.succeeded and not node.makes:
            return
        if not node.writes:
            self._learn_from_read(attempt)
        elif node.makes and (made := self._made_by(attempt)):
            agent.world.roles.setdefault((node.makes, ""), made)
            await self._settle_maker(attempt, draft)
        elif new_key_spot(draft) and (target := target_of(attempt)) and target.retired:  # renamed
            agent.working[node.endpoint] = replace(draft, one_shot=True, homes={})
        elif node.effect is not Effect.DELETE and attempt.exchange.latency_ms < 1000:
            agent.working[node.endpoint] = await self._repeatable(draft)

    def _made_by(self, attempt: Attempt) -> Resource | None:
        return next((r for r in reversed(self.agent.world.own) if r.source is attempt), None)

    def _learn_from_read(self, attempt: Attempt) -> None:
        agent, node = self.agent, attempt.draft.node
        found = agent.world.look(attempt)
        if not any(p.resource.own for p in attempt.binding.picks.values()):
            agent.courier.remember(
                node.endpoint, attempt.exchange.request, node.operation.needs_login
            )
        spot = target_spot(node, attempt.draft.refs)
        pick = attempt.binding.picks.get(spot)
        if not (pick and node.subject and found):
            return
        need, read = attempt.draft.refs[spot], pick.resource
        if read.kind in need.kinds and primary_key(found[0].fields) == primary_key(read.fields):
            agent.world.keys[read.kind, need.name] = pick.field
            agent.working[node.endpoint] = replace(agent.working[node.endpoint], shifts={})

    async def _settle_maker(self, attempt: Attempt, draft: Draft) -> None:
        agent, node = self.agent, draft.node
        # It accepted a name that nothing had, so the name is its own and no reference.
        made_up = tuple(s for s in draft.refs if s[0] != "path" and s not in attempt.binding.picks)
        draft = (agent.drafter.made_unique(draft, made_up) if made_up else None) or draft
        agent.creating[node.endpoint] = draft
        if not node.chooses_key:
            draft = await self._with_keys(draft)
        draft = await self._repeatable(draft)
        agent.working[node.endpoint] = agent.creating[node.endpoint] = draft
        if node.chooses_key:
            return
        first, made = await agent.send(draft)
        if 400 <= first.exchange.status < 500:  # its resource has been used up by now
            draft = await self.revive(node.endpoint)
            first, made = await agent.send(draft)
        if made and made.source is not first:
            first, made = await self._past_get_or_create(draft, made)
            draft = agent.working[node.endpoint]
        if not made or not made.own or made.source is not first:
            return
        if draft.inputs != attempt.binding.inputs or draft.uniques != attempt.draft.uniques:
            agent.world.roles[made.kind, ""] = made
        await find_twin(agent, made)
        second, again = await agent.send(first.repeated("the same create, sent twice"))
        agent.on_attempt(second)
        if 400 <= second.exchange.status < 500:
            self.refuses_duplicates.add(node.endpoint)
        elif again is made or (again and not again.own):
            agent.drafter.guard.upserts[node.endpoint] = tuple(draft.uniques)

    async def _past_get_or_create(
        self, draft: Draft, old: Resource
    ) -> tuple[Attempt, Resource | None]:
        """A create answered with a row that it had given before. Unique values may get new ones."""
        agent, endpoint = self.agent, draft.node.endpoint
        if old.source.exchange.status != 201:
            agent.world.disown(old)  # it may have been there before the run
            del agent.creating[endpoint]
        unique = agent.drafter.made_unique(draft, ())
        attempt, made = await agent.send(unique or draft)
        shown = (
            {n: held for n, held in made.fields.items() if held.origin != "sent"} if made else {}
        )
        new = attempt.exchange.status == 201 or agent.world.marked(shown)
        if unique and made and made.own and made.source is attempt and new:
            agent.working[endpoint] = agent.creating[endpoint] = unique
            return attempt, made
        if made and endpoint not in agent.creating:
            agent.world.disown(made)  # it answers with one row, whatever it is sent
        return attempt, None

    async def revive(self, endpoint: str) -> Draft:
        """For a request that has stopped working: a form of it that works again, if any."""
        agent = self.agent
        agent.working[endpoint] = await self._repeatable(agent.working[endpoint])
        if endpoint in agent.creating:
            agent.creating[endpoint] = agent.working[endpoint]
        return agent.working[endpoint]

    async def _with_keys(self, draft: Draft) -> Draft:
        """Adds the optional fields by which other operations look the resource up."""
        agent, node = self.agent, draft.node
        wanted = key_names(agent.graph, node.makes) - {"id"}
        for spot, value in agent.drafter.cases(node).additions(draft.inputs):
            if plain(str(spot[-1])) in wanted and at_top(agent.graph, node, spot):
                inputs = draft.inputs.with_value(spot, value)
                grown = agent.drafter.grown(draft, replace(draft.case, inputs=inputs))
                attempt = await agent.attempt(grown)
                draft = attempt.settled() if attempt.succeeded else draft
        return draft

    async def _repeatable(self, draft: Draft) -> Draft:
        """The first form of the request that works a second time."""
        forms = [draft, self.agent.drafter.made_unique(draft, ())]
        forms += [replace(draft, one_shot=True, homes={})] * bool(draft.refs)
        for form in filter(None, forms):
            if form.one_shot:  # its resource has had its one turn
                self.agent.world.release(draft.node.endpoint)
            exchange = (await self.agent.attempt(form)).exchange
            if exchange.ok:
                return form
            if exchange.failure:
                break
        return draft
