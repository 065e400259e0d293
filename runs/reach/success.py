"""Whether an attempt worked, by the definition that the timed phase uses too."""

from collections.abc import Mapping

from ...core.success import Success
from ...fuzzer.graph import Node
from .draft import Attempt


def counts_as_reached(attempt: Attempt) -> bool:
    return Success.of(attempt.draft.node.operation).holds(attempt.exchange)


def success_of(node: Node, reached: Mapping[str, Attempt]) -> Success:
    """What the document allows, narrowed by the endpoint's first success."""
    success, first = Success.of(node.operation), reached.get(node.endpoint)
    return success.after(first.exchange) if first else success
