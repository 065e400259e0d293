"""More requests that work, grown from the first by adding optional parts one at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from ...core.case import ABSENT, Case, Inputs, Spot, Tier, spot_name
from ...core.exchange import is_error
from ...core.operation import Json
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, UnsentError, counts_as_reached

_SECONDS = 3.0  # of the server's time, for one endpoint


def optional_parts(dispatcher: Dispatcher, base: Draft) -> list[tuple[Spot, Json]]:
    """Leaves out conditional headers, which work or fail with the state of the resource."""
    return [
        (spot, value)
        for spot, value in dispatcher.drafter.cases(base.node).additions(base.inputs)
        if spot[0] != "header" or not str(spot[1]).lower().startswith(("if-", "range", "idempot"))
    ]


def with_part(dispatcher: Dispatcher, base: Draft, spot: Spot, value: Json) -> Draft:
    inputs = base.inputs.with_value(spot, value)
    case = Case(base.case.endpoint, Tier.HAPPY, f"{spot_name(spot)} is given", inputs)
    return dispatcher.drafter.grown(base, case)


async def happy_drafts(
    dispatcher: Dispatcher, base: Draft, wanted: int, proposed: Sequence[Case]
) -> list[Draft]:
    """Valid requests that the server was seen not to refuse. One that crashes it stays in."""
    if base.node.endpoint in dispatcher.known.settings:
        return [base]
    kept, spent, refusals = [base], 0.0, 0
    richest = base
    for change in _changes(dispatcher, base, proposed) if wanted > 1 else ():
        if len(kept) >= wanted or refusals > wanted // 2 + 4 or spent > _SECONDS:
            break
        if isinstance(change, Case):
            draft = dispatcher.drafter.grown(base, change)
        else:
            draft = with_part(dispatcher, richest, *change)
        if any(draft.inputs == other.inputs for other in kept):
            continue
        try:
            attempts = [await dispatcher.attempt(draft)]
            if attempts[0].succeeded and base.node.makes:  # some values only work once
                attempts.append(await dispatcher.attempt(draft))
        except UnsentError:
            continue
        spent += sum(attempt.exchange.done - attempt.exchange.due for attempt in attempts)
        if all(map(_not_refused, attempts)) and _as_proved(dispatcher, attempts[-1]):
            kept.append(draft)
            if attempts[-1].succeeded and not isinstance(change, Case):
                richest = draft
        else:
            refusals += 1
    return kept


def _changes(
    dispatcher: Dispatcher, base: Draft, proposed: Sequence[Case]
) -> Iterator[Case | tuple[Spot, Json]]:
    """Whole cases, and optional parts to add, in turn."""
    cases = dispatcher.drafter.cases(base.node)
    varied = [c for c in cases.tier(Tier.HAPPY, base.inputs) if c.inputs != base.inputs]
    yield from (case for case in varied if case.origin == "example")
    others = [case for case in varied if case.origin != "example"]
    for turn in zip_longest(proposed, optional_parts(dispatcher, base), others):
        yield from filter(None, turn)
    for case in cases.tier(Tier.HAPPY)[1:]:  # other values throughout, if the server takes them
        yield replace(case, inputs=_onto(base, case.inputs))


def _onto(base: Draft, inputs: Inputs) -> Inputs:
    headers = (("header", name) for name in base.inputs.header)  # such as an `If-Match` that works
    for spot in (*base.refs, *base.uniques, *base.tokens, *headers):
        if inputs.get(spot) is not ABSENT:
            inputs = inputs.with_value(spot, base.inputs.get(spot))
    return inputs


def _as_proved(dispatcher: Dispatcher, attempt: Attempt) -> bool:
    """Whether a create made a row of the run's own, where its plain form does."""
    node = attempt.draft.node
    if node.endpoint not in dispatcher.known.creating or node.chooses_key or not attempt.succeeded:
        return True
    made = dispatcher.creates.latest.get(node.endpoint)
    return made is None or made.source is not attempt or made.own


def _not_refused(attempt: Attempt) -> bool:
    return counts_as_reached(attempt) or is_error(attempt.exchange.outcome)
