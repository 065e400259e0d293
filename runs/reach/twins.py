"""`POST /teams/7/boards` may make what `DELETE /boards/{id}` deletes. Only a read can prove it."""

import contextlib
from dataclasses import replace

from .agent import Agent
from .draft import Resource, UnsentError


async def find_twin(agent: Agent, made: Resource) -> None:
    """Moves a create with no DELETE to a kind of the same name, if that shows what it made."""
    graph, world, node = agent.graph, agent.world, made.source.draft.node
    kind, inputs = graph.kinds[made.kind], made.source.binding.inputs
    marks = [str(inputs.get(spot)) for spot in made.source.draft.uniques]
    marks = [mark for mark in marks if world.serials.marks(mark)]
    twins = [k for k in graph.kinds.values() if k.noun == kind.noun and k.deleters and k.readers]
    for twin in [k for k in twins if "{" not in k.id and marks and not kind.deleters][:2]:
        read = agent.aimed_at(twin.readers[0], replace(made, kind=twin.id))
        with contextlib.suppress(UnsentError):
            attempt = (await agent.send(read))[0] if read else None
            if attempt and attempt.succeeded and any(m in attempt.exchange.text for m in marks):
                node.makes = twin.id
                twin.makers.append(node.endpoint)
                for resource in world.own:
                    if resource.source.draft.node is node:
                        resource.kind = twin.id
                return
