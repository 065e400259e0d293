"""The steps that `rubric try` shows: those that were sent, or those that a dry run would send."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...core.case import Spot
from ...core.exchange import Exchange, Request
from ...core.run import SeenResponse, SentRequest
from ...core.shown_try import ShownStep
from ...fuzzer.graph import Node
from ...fuzzer.wire import Unsendable, encode
from ...reports.shown_request import shown_body, shown_headers
from ..context import RunContext
from ..resources.draft import Attempt, Binding, Draft, UnsentError
from .origins import origins

_SHOWN = 2000  # characters of a body
_ANSWERS_HEADERS = ("content-type", "location", "etag", "retry-after", "www-authenticate")
_ALWAYS_SENT = ("host", "user-agent", "accept-encoding")


@dataclass(frozen=True)
class Planned:
    draft: Draft
    binding: Binding
    request: Request
    known: Mapping[Spot, str] = field(default_factory=dict)  # where its IDs would come from


def chain_of(attempt: Attempt) -> list[Attempt]:
    """The requests that it rests on, in the order in which they were sent, and then itself."""
    rows = [row for pick in attempt.binding.picks.values() for row in pick.resource.lineage()]
    earlier = [it for row in rows for it in (row.source, *row.lead_up)]
    earlier += filter(None, [attempt.binding.read])
    sent = (it for it in dict.fromkeys(earlier) if 0 < it.exchange.done <= attempt.exchange.sent)
    return [*sorted(sent, key=lambda it: it.exchange.sent), attempt]


async def plan(context: RunContext, node: Node, planned: list[Planned], depth: int = 0) -> int:
    """Adds the creates that it needs, and then itself. Returns its number. Raises UnsentError."""
    dispatcher, graph = context.dispatcher, context.graph
    start = dispatcher.drafter.cases(node).first_start
    if start is None:
        raise UnsentError(node.operation.unusable or "no request can be made for it")
    draft = dispatcher.drafter.first(node, start)
    draft = (dispatcher.drafter.creating(draft) if node.chooses_key else None) or draft
    binding, known = await dispatcher.binder.bind(draft), {}
    inputs = binding.inputs
    for spot, need in draft.refs.items() if node.writes or not binding.picks else ():
        makers = (name for kind in need.kinds[:1] for name in graph.kinds[kind].makers)
        maker = next((name for name in makers if name != node.endpoint), None)
        if maker and depth < len(graph.kinds):
            done = [it.draft.node.endpoint for it in planned]
            if maker in done:
                step = done.index(maker) + 1
            else:
                step = await plan(context, graph.nodes[maker], planned, depth + 1)
            inputs = inputs.with_value(spot, f"from-step-{step}")
            known[spot] = f"the key that step {step} would give"
    try:
        request = encode(node.operation, inputs)
    except Unsendable as error:
        raise UnsentError(str(error)) from None
    planned.append(Planned(draft, replace(binding, inputs=inputs), request, known))
    return len(planned)


def shown_sent(context: RunContext, chain: list[Attempt]) -> list[ShownStep]:
    numbers = {attempt: number for number, attempt in enumerate(chain, 1)}
    return [
        ShownStep(
            it.draft.node.endpoint,
            _request(context, it.exchange.hooked or it.exchange.request),
            _response(context, it.exchange),
            _origins(context, Planned(it.draft, it.binding, it.exchange.request), numbers)
            + _hooked(it.exchange),
            it.exchange.latency_ms,
            it.actor.label if it.actor and context.client.users[1:] else "",
        )
        for it in chain
    ]


def shown_planned(context: RunContext, planned: list[Planned]) -> list[ShownStep]:
    return [
        ShownStep(
            it.draft.node.endpoint, _request(context, it.request), None, _origins(context, it, {})
        )
        for it in planned
    ]


def _origins(
    context: RunContext, it: Planned, numbers: Mapping[Attempt, int]
) -> list[tuple[str, str]]:
    hide = context.redactor.prose
    found = origins(context, it.draft, it.binding, numbers, it.known)
    return [(hide(place), hide(origin)) for place, origin in found]


def _hooked(exchange: Exchange) -> list[tuple[str, str]]:
    own = {*_ALWAYS_SENT, *(name.lower() for name, _ in exchange.request.headers)}
    added = exchange.hooked.headers if exchange.hooked else ()
    return [
        (f"header {name}", "the login, or a hook") for name, _ in added if name.lower() not in own
    ]


def _request(context: RunContext, request: Request) -> SentRequest:
    redactor = context.redactor
    headers = (pair for pair in request.headers if pair[0].lower() not in _ALWAYS_SENT)
    return SentRequest(
        method=request.method,
        target=redactor.secrets(request.target)[:_SHOWN],
        headers=dict(shown_headers(headers, redactor)),
        body=shown_body(request.body, redactor, _SHOWN) if request.body else None,
    )


def _response(context: RunContext, exchange: Exchange) -> SeenResponse:
    redactor = context.redactor
    headers = (
        (name, exchange.headers[name]) for name in _ANSWERS_HEADERS if name in exchange.headers
    )
    return SeenResponse(
        status=exchange.status,
        headers=dict(shown_headers(headers, redactor)),
        body=redactor.prose(exchange.detail) or shown_body(exchange.body, redactor, _SHOWN),
    )
