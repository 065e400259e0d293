"""`rubric try`: reach one operation as a run would, and show the requests that it took."""

import re
from collections import Counter
from dataclasses import replace
from difflib import get_close_matches

from ..core.case import Tier
from ..core.errors import StoppedError, UsageError
from ..core.operation import Api
from ..core.options import Options
from ..core.progress import Sent, Stop, Watcher
from ..core.routes import Routes
from ..core.shown_try import ShownTry
from ..core.tally import EndpointTally
from ..core.text import counted, cut
from ..fuzzer.graph import Node
from .context import RunContext, open_context
from .loading.feed_checks import feed_working_requests
from .resources.draft import Attempt, UnsentError
from .results.unreached import quote_of, why_unreached
from .set_up import set_up
from .trying.steps import Planned, chain_of, plan, shown_planned, shown_sent

_SECONDS = 60.0
_MOST_REFUSALS, _MOST_DELETES = 8, 12


class _Log(Watcher):
    def __init__(self) -> None:
        self.all: list[Sent] = []

    def sent(self, sent: Sent) -> None:
        self.all.append(
            replace(sent, exchange=replace(sent.exchange, body=sent.exchange.body[:4096]))
        )


async def try_operation(
    typed: str, options: Options, watcher: Watcher, stop: Stop, *, dry_run: bool
) -> ShownTry:
    def narrowed(options: Options, api: Api) -> Options:
        pattern = f"^{re.escape(_endpoint(typed, api))}$"
        return replace(options, include=(pattern,), tags=())

    options, log = replace(options, reset_target=options.reset_target and not dry_run), _Log()
    planned: list[Planned] = []
    async with open_context(options, watcher, stop, narrowed) as context:
        [node], known = context.scope.selected, context.known
        context.client.watchers.append(log)
        if dry_run:
            known.allowed -= {name for name, it in context.graph.nodes.items() if _acts(it)}
        if node.endpoint not in context.scope.skipped:
            await set_up(context, [node], (Tier.HAPPY,), _SECONDS)
        attempt = known.reached.get(node.endpoint) or known.closest.get(node.endpoint)
        if attempt and not dry_run:
            attempt = await _with_feeds(context, attempt)
        if why := context.scope.skipped.get(node.endpoint) if not attempt else "":
            raise UsageError(f"{node.endpoint} is not sent: {context.redactor.prose(why)}")
        if dry_run and not attempt:
            try:
                await plan(context, node, planned)
            except UnsentError as error:
                raise UsageError(f"{node.endpoint} cannot be sent: {error}.") from None
        failed = _failed_rules(context, attempt) if attempt else []
    if stop.requested:
        raise StoppedError("It was interrupted.", "\n".join(_warnings(context)))
    return _shown(context, node, attempt, planned, failed, log.all)


async def _with_feeds(context: RunContext, attempt: Attempt) -> Attempt | None:
    """Set-up may have done without a feed or a value hook. None if the guard refuses those."""
    endpoint = attempt.draft.node.endpoint
    await feed_working_requests(context)
    fed = context.known.working.get(endpoint)
    if context.options.feeds and endpoint in context.scope.skipped:
        return None
    if fed is None or fed.fed.keys() <= attempt.draft.fed.keys():
        return attempt
    try:
        attempt, _ = await context.dispatcher.send(fed)
    except UnsentError as error:
        context.scope.skipped[endpoint] = str(error)
        return None
    if not attempt.exchange.ok:
        context.known.reached.pop(endpoint, None)
    return attempt


def _acts(node: Node) -> bool:
    return node.writes or node.operation.method not in ("GET", "HEAD", "OPTIONS")


def _endpoint(typed: str, api: Api) -> str:
    """By its name, its operationId, or a request's method and path."""
    method, _, path = typed.strip().partition(" ")
    name, ids = f"{method.upper()} {path.strip()}", {it.operation_id: it for it in api.operations}
    endpoints = [operation.endpoint for operation in api.operations]
    if name in endpoints:
        return name
    if typed and typed in ids:
        return ids[typed].endpoint
    if found := Routes(api.operations).endpoint_of(method.upper(), path.strip()):
        return found
    verb, tail = f"{method.upper()} ", "/" + path.strip().lstrip("/")
    if len(based := [it for it in endpoints if it.startswith(verb) and it.endswith(tail)]) == 1:
        base = based[0].removeprefix(verb).removesuffix(tail)
        if all(it.path.startswith(base) for it in api.operations):
            return based[0]
    near = get_close_matches(name.strip(), endpoints, 3, 0.4)
    raise UsageError(
        f"The document has no operation {typed!r}.",
        f"The nearest: {', '.join(near)}." if near else "`rubric inspect` lists them.",
    )


def _failed_rules(context: RunContext, attempt: Attempt) -> list[str]:
    rules, inputs = context.rules.for_endpoint(attempt.draft.node.endpoint), attempt.binding.inputs
    params = {**inputs.query, **inputs.path}
    failures = rules.failures(attempt.exchange, Tier.HAPPY, params) if rules else {}
    return [f"rule {rule} failed: {evidence}" for rule, evidence in failures.items()]


def _shown(
    context: RunContext,
    node: Node,
    attempt: Attempt | None,
    planned: list[Planned],
    failed: list[str],
    log: list[Sent],
) -> ShownTry:
    hide, endpoint = context.redactor.prose, node.endpoint
    chain, is_reached = chain_of(attempt) if attempt else [], endpoint in context.known.reached
    verdict, settings = "", ""
    if planned:
        verdict = (
            "No write was sent. A real try may change values, as the guard or the server asks."
        )
    elif attempt and is_reached:
        verdict = "; ".join([f"it answered {attempt.exchange.status}", *failed])
        verdict += "; existing data changed" if context.changed else ""
    else:
        unreached = why_unreached(context, endpoint, EndpointTally())
        search = context.explorer.searches.get(endpoint)
        objection = "" if attempt or search is None else search.objection
        verdict = context.client.abort_reason or objection or unreached.reason
        settings = unreached.settings
    shown = {it.exchange.done for it in chain}
    rest = [sent for sent in log if sent.exchange.done not in shown]
    refused = (it.exchange for it in rest if it.endpoint == endpoint and not it.exchange.ok)
    refusals = (
        f"{it.outcome} {cut(context.redactor.secrets(quote_of(it)), 160)}" for it in refused
    )
    deletes = [
        it for it in rest if it.purpose == "clean-up" and it.exchange.request.method != "GET"
    ]
    others = Counter(
        it.endpoint or "a probe"
        for it in rest
        if it.exchange.request.method == "GET" or it.purpose != "clean-up"
    )
    lines = [_line(sent) for sent in deletes[:_MOST_DELETES]]
    lines += [f"and {len(deletes) - _MOST_DELETES:,} more"] if deletes[_MOST_DELETES:] else []
    return ShownTry(
        endpoint,
        shown_planned(context, planned) or shown_sent(context, chain),
        (is_reached or bool(planned)) and not failed and not context.changed,
        context.redactor.secrets(verdict) if failed else hide(verdict),
        hide(settings),
        list(dict.fromkeys(refusals))[:_MOST_REFUSALS],
        [f"{name} ×{count}" for name, count in others.most_common()],
        list(map(hide, lines)),
        _warnings(context),
    )


def _line(sent: Sent) -> str:
    request = sent.exchange.request
    return f"{request.method} {request.target}  {sent.exchange.outcome}"


def _warnings(context: RunContext) -> list[str]:
    errors = context.dispatcher.internal_errors
    faults = [
        f"Rubric hit a fault of its own in {counted(n, 'step')}: {it}" for it, n in errors.items()
    ]
    return [
        context.redactor.prose(text) for text in (*context.traces_left, *faults, *context.warnings)
    ]
