"""Replays the end of a finding whose recipe says what to expect."""

from collections.abc import Sequence

from ...core.recipe import Expectation, Recipe
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt
from ..resources.keys import used_by
from ..trials import signs
from ..trials.pages import Pages
from .steps import Steps
from .verdict import CannotTellError, Outcome, turned_away

_ABOUT_ACCESS = ("succeeds", "refused", "reveals")


async def as_expected(
    dispatcher: Dispatcher, steps: Steps, recipe: Recipe, shown: Sequence[Attempt], own: Attempt
) -> tuple[Outcome, str]:
    """`own` is the finding's request, and `shown` the evidence before it."""
    expect, status = recipe.expect, own.exchange.status
    assert expect
    detail = f"it gave {status or own.exchange.detail}"
    # A 404 may be a missing route, unless the row that it names has just been made.
    has_row = any(pick.proved for pick in own.binding.picks.values())
    is_denied = (
        status == 403 or (status == 401 and own.anonymous) or (status in (404, 410) and has_row)
    )
    if is_denied and expect.sign in _ABOUT_ACCESS:
        return "reproduced" if expect.sign == "refused" else "fixed", detail
    if not is_denied and (turned_away(own) or status in (0, 404) or status >= 500):
        raise CannotTellError(f"it gave {turned_away(own) or own.exchange.outcome}")
    if signs.is_refused(own) and expect.sign in ("loses", "keeps", "repeats"):
        return "fixed", detail
    earlier = shown[-1] if shown else None
    if recipe.after:
        found = await _by_reading(dispatcher, steps, recipe, expect, earlier, own)
    else:
        found = await _by_answers(dispatcher, expect, earlier, own)
    if found is None:
        raise CannotTellError(f"{detail}, and the answers beside it show nothing either way")
    return "reproduced" if found else "fixed", detail


async def _by_answers(
    dispatcher: Dispatcher, expect: Expectation, earlier: Attempt | None, own: Attempt
) -> bool | None:
    if not own.succeeded:
        return None
    if expect.sign in ("succeeds", "refused"):
        return expect.sign == "succeeds"
    if expect.sign == "pages":
        walked = await Pages(dispatcher, own, expect.noun).walk()
        return walked.flaw is not None if walked.at_rest else None
    if earlier is None:
        return None
    if expect.sign == "reveals":
        return signs.reveals(dispatcher.serials, earlier, own)
    if expect.sign == "repeats":
        return signs.repeats(expect.noun, earlier, own)
    if expect.sign == "slower":
        return signs.slower(earlier, own)
    return signs.same_rows(expect, earlier, own)


async def _by_reading(
    dispatcher: Dispatcher,
    steps: Steps,
    recipe: Recipe,
    expect: Expectation,
    earlier: Attempt | None,
    own: Attempt,
) -> bool | None:
    last = recipe.after
    assert last
    if expect.sign == "stores_anyway":
        dispatcher.ledger.doubtful.add(dispatcher.creates.table_of(own))
        listing = await steps.send(last)
        return signs.stores_anyway(dispatcher.serials, own, listing) if listing.succeeded else None
    made = dispatcher.creates.latest.get(own.draft.node.endpoint) if earlier is None else None
    row = made or used_by(own.draft, own.binding)
    key = row.key if row else ""
    before = signs.reading_of(earlier, expect.noun, key) if earlier else None

    async def read() -> signs.Reading | None:
        return signs.reading_of(await steps.send(last), expect.noun, key)

    def is_final(reading: signs.Reading) -> bool:
        """What has changed will not change back, but what has not may still."""
        return signs.shows(expect, before, own, reading) != (expect.sign == "loses")

    patience = signs.CATCH_UP if expect.sign == "loses" else signs.MOMENT
    return signs.shows(expect, before, own, await signs.settled(read, is_final, patience))
