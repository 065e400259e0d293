"""What must hold of the user's feeds before any load: each has a place, enough rows, and none that
a guard would refuse."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ...core.case import Spot, spot_name
from ...core.errors import UsageError
from ...core.feed import Feed
from ...core.operation import Json
from ...core.options import EndpointOptions, Options
from ...core.plan import Load
from ...core.template import folded
from ...fuzzer.graph import Effect, Node
from ..context import RunContext
from ..ledger.rows import slugs
from ..ledger.serials import nameable
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Binding, Draft, UnsentError
from ..resources.feeding import takes
from ..resources.overlap import sent_values
from ..resources.skips import LIFT

_MOST_PARENTS = 1000  # the guard reads what stands under each


def check_feeds(context: RunContext) -> None:
    """Before set-up, which would use up rows that can be used once. Raises UsageError."""
    options, drafter = context.options, context.dispatcher.drafter
    if not options.feeds:
        return
    steps = [(it.endpoint, it.values) for journey in options.journeys for it in journey.steps]
    for endpoint, own in (*options.endpoints.items(), *steps):
        for name, column in own.fed.items():
            if not _takes(context, context.graph.nodes[endpoint], name):
                raise UsageError(
                    f"{column.source}: {endpoint} has no parameter or field {name!r}.",
                    "Name one as the document does, and an inner field as address.city.",
                )
    for name, column in options.fed.items():
        if not any(_takes(context, node, name) for node in context.graph.nodes.values()):
            raise UsageError(
                f"{column.source}: no operation has a parameter or field {name!r}.",
                "Name the feed after one, and give its `column` if that has another name.",
            )

    for node in () if options.journeys else context.scope.tested:
        if spot := _fed_target(context, node):
            why = f"its fed {spot_name(spot)} could name an existing row, and it would change that"
            context.scope.skipped[node.endpoint] = why + LIFT

    def feeds_of(endpoint: str, own: EndpointOptions | None = None) -> set[str]:
        cases = drafter.cases(node := context.graph.nodes[endpoint])
        if cases.first_start is None:
            return set()
        draft = drafter.given(drafter.first(node, cases.first_start), own)
        drafter.feeding.slots(draft, cases)
        return {column.feed for column in draft.fed.values() if column}

    units = [(options.weight(n.endpoint), feeds_of(n.endpoint)) for n in context.scope.tested]
    if options.journeys:
        units = [
            (it.weight, set().union(*(feeds_of(step.endpoint, step.values) for step in it.steps)))
            for it in options.journeys
        ]
    check_lengths(drafter.feeding.feeds(), units, in_journeys(options))


def _fed_target(context: RunContext, node: Node) -> Spot:
    drafter, own = context.dispatcher.drafter, context.options.endpoints.get(node.endpoint)
    start = drafter.cases(node).first_start
    if own is None or start is None:
        return ()
    draft = drafter.given(drafter.first(node, start), own)
    spots = (spot for spot in draft.fed if drafter.feeding.would_change(draft, spot))
    return next(spots, ())


def _takes(context: RunContext, node: Node, name: str) -> bool:
    return takes(node, context.dispatcher.drafter.cases(node), name)


def in_journeys(options: Options) -> Load:
    """The load, with its count of requests as one of journeys if it has any."""
    load, weights = options.load, sum(it.weight for it in options.journeys)
    if not (weights and load.requests):
        return load
    length = sum(it.weight * len(it.steps) for it in options.journeys) / weights
    return replace(load, requests=math.ceil(round(load.requests / length, 6)))


def check_lengths(
    feeds: Mapping[str, Feed], units: Iterable[tuple[float, set[str]]], load: Load
) -> None:
    """`units` has the weight and the feeds of each endpoint or journey."""
    weights: Counter[str | None] = Counter()
    for weight, names in units:
        weights.update(dict.fromkeys((None, *names), weight))
    total = load.requests or (load.rate or 0) * ((load.seconds or 0) + load.warmup)
    for name, feed in feeds.items():
        needed = math.ceil(round(total * weights[name] / (weights[None] or 1), 6))
        if feed.draw == "once" and needed > feed.count - feed.used:
            taken = f", of which set-up took {feed.used:,}" if feed.used else ""
            raise UsageError(
                f"The load needs {needed:,} rows of {feed.label}, which has {feed.count:,}{taken}.",
                "Add rows, with some to spare for set-up; send less; or let it `draw` in turn.",
            )


async def feed_working_requests(context: RunContext) -> None:
    """Set-up may have done without a feed, to learn what the guard must know. From here each
    working request has its feeds, or is not sent."""
    dispatcher, known = context.dispatcher, context.known
    for draft in list(known.working.values()) if context.options.feeds else ():
        endpoint = draft.node.endpoint
        fed = draft if endpoint in known.settings else dispatcher.drafter.given(draft, None)
        if not fed.fed:
            continue
        try:
            if fed.node.writes:
                await guard_rows(dispatcher, fed, (await dispatcher.prepare(fed)).binding)
            known.working[endpoint] = fed
        except UnsentError as error:
            if draft.fed and draft.node.effect is not Effect.DELETE:  # it supplies others too
                known.skip(endpoint, f"{error}{LIFT}")
            context.scope.skipped[endpoint] = f"{error}{LIFT}"


async def guard_rows(dispatcher: Dispatcher, draft: Draft, binding: Binding) -> None:
    """Puts a write's feeds to the guard: a row of each sort that it could tell apart.

    Raises UnsentError.
    """
    drafter, guard = dispatcher.drafter, dispatcher.guard
    if not (draft.fed and draft.node.writes and guard.enabled):
        return
    for spot in set(guard.chosen_keys(draft, binding)).intersection(draft.fed):
        if not binding.existing.complete:
            raise UnsentError(f"no list shows that each fed {spot_name(spot)} is free")
    for name, feed in drafter.options.feeds.items():
        spots = {spot: it.index for spot, it in draft.fed.items() if it and it.feed == name}
        sorts = [(_sort_at(dispatcher, draft, binding, spot), at) for spot, at in spots.items()]
        is_parent = any(spot[0] == "path" and spot[1] not in draft.node.keys for spot in spots)
        if is_parent and feed.count > _MOST_PARENTS and not feed.supplier:
            raise UnsentError(f"{feed.label} has over {_MOST_PARENTS:,} rows to write under")
        seen = set()
        for spot in spots if feed.supplier else ():
            named = (
                None
                if is_parent
                else _named(dispatcher, binding, _field(dispatcher, draft, binding, spot))
            )
            drafter.feeding.restrict(name, named)
        for number, row in enumerate(drafter.feeding.rows_to_guard(name) if spots else (), 1):
            sort = repr(row) if is_parent else tuple(sort_of(row[at]) for sort_of, at in sorts)
            if sort not in seen:
                seen.add(sort)
                cases = drafter.cases(draft.node)
                inputs = drafter.feeding.placed(draft, cases, binding.inputs, {name: row})
                try:
                    await dispatcher.clear(draft, replace(binding, inputs=inputs))
                except UnsentError as error:
                    raise UnsentError(f"with row {number:,} of {feed.label}, {error}") from None


def _field(dispatcher: Dispatcher, draft: Draft, binding: Binding, spot: Spot) -> str:
    node = draft.node
    noun = dispatcher.inventory.noun(node.makes or node.subject or node.context or "")
    return next((name for name, at, _ in sent_values(binding.inputs, noun) if at == spot), "")


def _named(dispatcher: Dispatcher, binding: Binding, field: str) -> set[str]:
    """The values by which an existing row may be known."""
    existing = binding.existing
    named = {*existing.values(field), *existing.keys, *map(folded, dispatcher.guard.identity)}
    return named.union(*(rows.keys for rows in dispatcher.census.of()))


def _sort_at(
    dispatcher: Dispatcher, draft: Draft, binding: Binding, spot: Spot
) -> Callable[[Json], object]:
    """The guard compares a value with those of existing rows, and looks at its form."""
    existing, field = binding.existing, _field(dispatcher, draft, binding, spot)
    taken, known = existing.taken_slugs(field), _named(dispatcher, binding, field)
    numbers = sorted(int(it) for it in existing.values(field) if it.isdecimal() and len(it) < 20)

    def sort_of(value: Json) -> object:
        text = folded(value)
        if text in known or not nameable(value) or (taken and slugs(value) & taken):
            return repr(value)
        if text.removeprefix("-").isdecimal() and len(text) < 20:
            return bisect_left(numbers, int(text)), text[0] in "-0", len(text)
        return repr(value) if len(text) < 6 and text.isalpha() else text.isascii()

    return sort_of
