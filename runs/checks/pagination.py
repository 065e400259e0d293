"""The pages of a list at rest repeat or skip rows, ignore their limit, or never end."""

from collections.abc import Iterator
from functools import partial

from ...core.recipe import Expectation
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.pages import paging_of
from ..resources.draft import Draft
from ..trials.lab import Lab, Trial
from ..trials.lists import Shelf
from ..trials.pages import Flaw, Pages, chained
from .check import Check

PAGINATION = FindingKind(
    "pagination",
    "warning",
    "Sort by a key that no two rows share, such as the time and then the ID. Check the offset's "
    "arithmetic, and that a cursor starts after the row that it names.",
)
_ROWS, _WALKS = 5, 3


def trials(lab: Lab) -> Iterator[Trial]:
    for lister in lab.listers:
        if paging_of(lister.node.operation).size:
            yield Trial(lister.node.endpoint, partial(_trial, lab, lister))


async def _trial(lab: Lab, lister: Draft) -> None:
    async with lab.lists.shelf(lister) as shelf:
        for _ in range(_ROWS):
            await shelf.add()
        if (first := await _flaw(shelf)) is None:
            return
        await shelf.add()
        flaw = await _flaw(shelf)
    if flaw is None:
        return
    pages = chained(flaw.pages)
    story = [(f"Page {number}", page) for number, page in enumerate(pages, 1)][-3:]
    candidate = Candidate(
        Symptom(PAGINATION.name, flaw.title, first.name, flaw.cause),
        pages[-1],
        shelf.creates,
        shown=[flaw.whole, *pages[:-1]],
        expect=Expectation(sign="pages", noun=shelf.noun),
        story=[("In one page", flaw.whole), *story],
    )
    lab.report(candidate)


async def _flaw(shelf: Shelf) -> Flaw | None:
    """Another's request may change the list meanwhile, and then it is walked again."""
    pages = Pages(shelf.dispatcher, await shelf.read(), shelf.noun)
    for _ in range(_WALKS):
        if (walked := await pages.walk()).at_rest:
            return walked.flaw
    return None


CHECK = Check(PAGINATION, trials=trials, stage="lists")
