"""How to delete what a create will make, worked out beforehand from one that it has made."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...core.capture import Source
from ...core.case import Inputs, Spot
from ...core.template import Template
from ...fuzzer.graph import Node
from ...fuzzer.wire import template
from .agent import Agent
from .draft import Binding, Draft, Resource

_ANY_SUCCESS = frozenset({200, 201, 202, 204, 302, 303})


@dataclass(frozen=True)
class Undoing:
    """Pairs a create with a request that takes the new resource's keys: as a rule, its DELETE."""

    maker: Node
    taker: Draft
    sample: Resource
    aimed: Binding  # the taker, for the sample
    statuses: frozenset[int]  # those with which the maker says that it created

    @property
    def slots(self) -> dict[Spot, str]:
        """The taker's spots that change from one resource to the next, each with a name."""
        spots: list[Spot] = [("path", name) for name in self.taker.node.path_needs]
        spots += [spot for spot, pick in self.aimed.picks.items() if pick.resource is self.sample]
        return {spot: f"key{index}" for index, spot in enumerate(dict.fromkeys(spots))}

    def template(self) -> Template:
        return template(self.taker.node.operation, self.aimed.inputs, self.slots)

    def sources(self, sent: Inputs, slots: Mapping[Spot, str]) -> dict[str, Source]:
        """Where each key is found, for a create that sends `sent` with these slots."""
        places = {need.place: name for name, need in self.maker.path_needs.items()}
        sources = {}
        for spot, name in self.slots.items():
            pick, need = self.aimed.picks.get(spot), self.taker.refs.get(spot)
            if pick and pick.resource is self.sample:
                held = self.sample.fields[pick.field]
                if held.origin == "sent":
                    sources[name] = as_sent(held.at, sent, slots) if held.at else Source("constant")
                else:
                    sources[name] = Source(held.origin, held.at)
            elif need and need.place in places:
                sources[name] = as_sent(("path", places[need.place]), sent, slots)
            else:
                sources[name] = Source("constant", value=self.aimed.inputs.get(spot))
        return sources


def as_sent(spot: Spot, sent: Inputs, slots: Mapping[Spot, str]) -> Source:
    if spot in slots:
        return Source("slot", value=slots[spot])
    value = sent.get(spot)
    return Source("constant", value=value if isinstance(value, str | int) else None)


def undoing(agent: Agent, maker: Node, taker: Draft | None = None) -> Undoing | None:
    """With no taker given, the resource's DELETE. None if there is no such pair."""
    sample = agent.world.samples.get(maker.endpoint)
    if sample is None:
        return None
    deleters = sorted(agent.graph.kinds[sample.kind].deleters, key=lambda e: e not in agent.working)
    for draft in [taker] if taker else filter(None, map(agent.best_draft, deleters)):
        aimed = agent.binder.aim(draft, sample)
        if any(pick.resource is sample and pick.sure for pick in aimed.picks.values()):
            strict = agent.world.tells_created(maker) and sample.source.exchange.status == 201
            return Undoing(
                maker, draft, sample, aimed, frozenset({201}) if strict else _ANY_SUCCESS
            )
    return None
