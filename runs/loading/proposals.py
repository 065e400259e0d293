"""The journeys that a document suggests: browse a collection, and see one row through its life."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...fuzzer.graph import Effect, Graph, Node
from ..resources.skips import skip_reason

_MOST_JOURNEYS = 8


@dataclass(frozen=True)
class Proposal:
    name: str
    steps: list[str]
    actions: list[str]  # no document says in which order they work


def propose_journeys(graph: Graph) -> list[Proposal]:
    """The longest, with names of their own."""
    named = {it.name: it for kind in graph.kinds for it in _of_kind(graph, kind)}
    return sorted(named.values(), key=lambda it: -len(it.steps + it.actions))[:_MOST_JOURNEYS]


def _of_kind(graph: Graph, name: str) -> Iterator[Proposal]:
    kind = graph.kinds[name]

    def usable(endpoints: list[str], ids: int) -> list[Node]:
        nodes = (graph.nodes[it] for it in endpoints if len(graph.nodes[it].path_needs) == ids)
        return [
            it
            for it in nodes
            if not skip_reason(graph, it, allow_destructive=False, logged_in=True)
        ]

    listers, makers = usable(kind.listers, 0), usable(kind.makers, 0)
    if not kind.noun or not (listers or makers):
        return
    on_one = [name for name, node in graph.nodes.items() if _names_a_row(node, kind.id)]
    reader, noun = [it.endpoint for it in usable(kind.readers, 1)[:1]], "-".join(kind.noun)
    if listers and reader:
        yield Proposal(f"browse-{noun}", [listers[0].endpoint, *reader], [])
    children = [it.endpoint for it in usable(on_one, 1) if it.effect is Effect.CREATE][:1]
    updates = [it.endpoint for it in usable(on_one, 1) if it.effect is Effect.UPDATE and it.subject]
    actions = [it.endpoint for it in usable(on_one, 1) if it.effect is Effect.ACTION]
    later = [
        *children,
        *updates[:1],
        *reader,
        *(it.endpoint for it in usable(kind.deleters, 1)[:1]),
    ]
    if makers and (later or actions):
        yield Proposal(f"new-{noun}", [makers[0].endpoint, *dict.fromkeys(later)], actions)


def _names_a_row(node: Node, kind: str) -> bool:
    return any(need.kinds[:1] == (kind,) for need in node.path_needs.values())
