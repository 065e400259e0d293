"""An operation crashes on the ID of a resource that does not exist."""

import contextlib
from collections.abc import Collection

from ...core.case import spot_name
from ..context import RunContext
from ..resources.draft import Draft, UnsentError
from .check import Check

_MOST_IDS = 4  # of one request


async def probe(context: RunContext, endpoints: Collection[str]) -> None:
    drafts = context.known.drafts(endpoints)
    await context.dispatcher.each(drafts, lambda draft: _with_missing_ids(context, draft))


async def _with_missing_ids(context: RunContext, draft: Draft) -> None:
    drafter, serials = context.dispatcher.drafter, context.dispatcher.serials
    for spot in list(draft.refs)[-_MOST_IDS:]:
        value = drafter.with_missing_key(draft.node, draft.inputs, spot, serials.next()).get(spot)
        if value != draft.inputs.get(spot):
            why = f"{spot_name(spot)} names a resource that does not exist"
            with contextlib.suppress(UnsentError):
                attempt, _ = await context.measure(draft.changing(spot, value, why))
                context.collector.check(attempt)


CHECK = Check(probe=probe)
