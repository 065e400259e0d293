"""Which operations a run tests, which it may use on the way, and which it must leave alone."""

from dataclasses import dataclass

from ...core.errors import DocumentError
from ...core.options import Options
from ...core.selection import is_excluded, select
from ...fuzzer.graph import Graph, Node
from .skips import skip_reason


@dataclass(frozen=True)
class Scope:
    selected: list[Node]  # each gets a verdict
    skipped: dict[str, str]  # the reason, by endpoint
    allowed: set[str]

    @property
    def tested(self) -> list[Node]:
        return [node for node in self.selected if node.endpoint not in self.skipped]


def scope_of(graph: Graph, options: Options, logged_in: bool) -> Scope:
    """An excluded operation is never sent. One that is merely not included may serve for set-up
    and clean-up, but a run that includes only reads never writes."""
    operations = select(graph.api, options)
    if not operations:
        raise DocumentError(
            "The document has no operations to test.", "Check that it has `paths`, or give --spec."
        )
    selected = [graph.nodes[operation.endpoint] for operation in operations]
    skipped, lifted = {}, options.allow_destructive
    for endpoint, node in graph.nodes.items():
        if reason := skip_reason(graph, node, allow_destructive=lifted, logged_in=logged_in):
            skipped[endpoint] = reason
    writes = any(node.writes for node in selected)
    allowed = {
        endpoint
        for endpoint, node in graph.nodes.items()
        if endpoint not in skipped
        and (writes or not node.writes)
        and not is_excluded(node.operation, options)
    }
    for endpoint, settings in options.endpoints.items():
        if settings.weight == 0:
            skipped.setdefault(endpoint, "its weight is 0")
    return Scope(selected, skipped, allowed)


def with_helpers(graph: Graph, nodes: list[Node], allowed: set[str]) -> list[Node]:
    """The nodes, and those that make, list and delete what they need."""
    found = {node.endpoint: node for node in nodes}
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        kinds = [kind for need in graph.required_needs(node).values() for kind in need.kinds[:2]]
        for kind in (graph.kinds[name] for name in (*kinds, *filter(None, [node.makes]))):
            makers = kind.makers if kind.id in kinds else []
            for endpoint in (*makers, *kind.listers[:1], *kind.deleters[:1]):
                if endpoint in allowed and endpoint not in found:
                    found[endpoint] = graph.nodes[endpoint]
                    waiting.append(graph.nodes[endpoint])
    return list(found.values())
