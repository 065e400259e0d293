"""One user reads, changes or deletes what another made, where such rows are otherwise private.

The server itself must show that they are: a list or a read hides the row from that user, or a
sibling operation refuses them on another's row and not on their own.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from ...core.recipe import Expectation
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.routes import read_route
from ...target.identity import Identity
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.pages import Limit, read_list
from ..ledger.rows import rows_of
from ..resources.draft import Attempt, Draft, Resource, UnsentError
from ..resources.keys import find_marked, marked_field
from ..resources.proof import keys_of
from ..resources.routes import listing_of
from ..trials.lab import Lab, Trial
from ..trials.rights import Visit, ancestors
from ..trials.rows import Subject, list_with
from ..trials.signs import fields_in, reveals
from .check import Check

CROSS_USER_ACCESS = FindingKind(
    "cross_user_access",
    "error",
    "Look the row up by its ID and its owner together, in one place that every route uses, and "
    'answer 404 or 403 for another user\'s. If it is meant to be shared, state `access` as "yes" '
    "for this endpoint in rubric.toml.",
)
# What a stranger does in order to become known to a row.
_FOR_STRANGERS = frozenset("join accept follow subscribe request report apply claim".split())
_FOR_ALL = re.compile(
    r"(?i)\b(any(one|body)|every(one|body)|(any|every|all) (\S+ )?(member|user)s?)\b[^.]{0,40}"
    r"\b(may|can|is allowed|are allowed)\b"
)
_OPEN = frozenset({"public", "ispublic", "shared", "isshared"})
_SHOWN_IN_FULL = 0.8  # of a row's fields; a list with fewer may be a public summary
_LIST = Limit(pages=10, rows=1000, seconds=2.0)
_MOST_LISTS = 6


@dataclass(frozen=True)
class _Privacy:
    reason: str
    refusal: Attempt | None = None


def trials(lab: Lab) -> Iterator[Trial]:
    rights = lab.rights
    for (endpoint, role), visit in rights.visits.items():
        subject, visitor = lab.subjects[endpoint], rights.visitors[role]
        is_judged = role in rights.plain_roles() and not rights.is_public(endpoint)
        if not is_judged or not visit.owner or not _are_equals(lab, subject, visit.owner, visitor):
            continue
        if visit.allowed and role not in lab.context.options.intended(endpoint):
            yield Trial(endpoint, partial(_let_in, lab, subject, visit, role), role)
        if visit.allowed is False and _reads_row(lab, subject):
            yield Trial(endpoint, partial(_in_lists, lab, subject, visit, role), f"{role} lists")
        if visit.allowed is False and subject.node.subject and len(subject.node.path_needs) > 1:
            yield Trial(endpoint, partial(_from_home, lab, subject, visit, role), f"{role} home")


def _are_equals(lab: Lab, subject: Subject, owner: Identity, visitor: Identity) -> bool:
    """Another role may be meant to see more, and a kind that only some can make is about roles."""
    kind = str(subject.kind)
    has_no_more = owner.role == visitor.role or owner.is_admin or visitor.is_throwaway
    return has_no_more and (lab.rights.may_make(kind, visitor) or lab.rights.is_account(kind))


def _reads_row(lab: Lab, subject: Subject) -> bool:
    return subject.node.endpoint in lab.context.graph.kinds[str(subject.kind)].readers


async def _let_in(lab: Lab, subject: Subject, first: Visit, role: str) -> None:
    visitor, owner, node = lab.rights.visitors[role], first.owner, subject.node
    assert owner
    if _FOR_STRANGERS.intersection(read_route(node.operation.path).last) and node.writes:
        return
    if _FOR_ALL.search(f"{node.operation.summary}. {node.operation.description[:500]}"):
        return
    if owner.role != visitor.role:
        async with lab.rights.row_of(subject, visitor):  # shows whether they can have such rows
            pass
    async with lab.rights.row_of(subject, owner) as found:
        row = found[0].resource if found else None
        privacy = await _privacy(lab, subject, row, owner, role) if row else None
    if privacy is None or not _are_equals(lab, subject, owner, visitor):
        return
    visit = await lab.rights.visit(subject, visitor, owner)
    if visit and visit.allowed:
        _report(lab, subject, visit, privacy)


async def _from_home(lab: Lab, subject: Subject, refusal: Visit, role: str) -> None:
    """A handler may check whose the parent is, and not whether the row stands under it."""
    visitor, owner = lab.rights.visitors[role], refusal.owner
    assert owner
    for _ in range(2):
        visit = await lab.rights.visit_from_home(subject, visitor, owner)
        if visit is None or not visit.allowed or visit.expect.sign == "succeeds":
            return
    assert visit
    lab.context.access[subject.node.endpoint][role] = ("yes",)
    why = "they are refused at its own path: they name a parent of their own instead"
    _report(lab, subject, visit, _Privacy(why, refusal.attempt))


def _report(lab: Lab, subject: Subject, visit: Visit, privacy: _Privacy) -> None:
    visitor, owner, node = visit.attempt.actor, visit.owner, subject.node
    assert visitor and owner
    noun = " ".join(lab.dispatcher.inventory.noun(str(subject.kind))) or "row"
    verb = "reads" if not node.writes else "deletes" if node.effect is Effect.DELETE else "changes"
    if node.subject != subject.kind and node.effect is not Effect.UPDATE:
        verb = "acts on" if node.writes else "reads under"
    cause = f"{visitor.label} {verb} the {noun} that {owner.label} made, though {privacy.reason}"
    symptom = Symptom(CROSS_USER_ACCESS.name, f"one user {verb} another's {noun}", cause=cause)
    more = [("Elsewhere, it is hidden", privacy.refusal)] if privacy.refusal else []
    lab.report(visit.candidate(symptom, *more))


async def _privacy(
    lab: Lab, subject: Subject, row: Resource, owner: Identity, role: str
) -> _Privacy | None:
    node, visitor = subject.node, lab.rights.visitors[role]
    for held in (row, *ancestors(row)):
        if refused := _refused(lab, held.kind, role, lambda it, _: _reads_row(lab, it)):
            return refused
    is_open = _says_it_is_open(row)
    listed = await _is_listed(lab, row, owner, visitor)
    for held in ancestors(row) if listed is not False else ():
        if held.user == row.user and await _is_listed(lab, held, owner, visitor) is False:
            listed, is_open = False, _says_it_is_open(held)
    if listed is False and (node.writes or not is_open):
        return _Privacy("their list does not show it")
    if node.subject == row.kind and node.writes:  # all may read a post, and its author change it
        refused = _refused(lab, row.kind, role, lambda it, _: it.node.subject == row.kind)
        is_account = lab.rights.is_account(row.kind) and visitor.role != ""
        return refused or (_Privacy("it is another person's account") if is_account else None)
    has_list = any(
        it in lab.context.known.working for it in lab.context.graph.kinds[row.kind].listers
    )
    if has_list or is_open or not _reads_row(lab, subject):
        return None
    # With no list to go by, a 403 for a write may only say that the row is for all to read.
    may_refuse = "403" in node.operation.responses

    def hides(sibling: Subject, refusal: Attempt) -> bool:
        is_profile = lab.rights.is_account(row.kind)
        by_read = not sibling.node.writes and not is_profile
        return may_refuse or by_read or refusal.exchange.status == 404

    return _refused(lab, row.kind, role, hides)


def _refused(
    lab: Lab, kind: str, role: str, counts: Callable[[Subject, Attempt], bool]
) -> _Privacy | None:
    """A sibling that refuses this role on another's row, and not for the role itself."""
    rights = lab.rights
    for (endpoint, of), visit in rights.visits.items():
        subject, home = lab.subjects[endpoint], rights.at_home.get((endpoint, of))
        if of != role or subject.kind != kind or visit.allowed is not False or not visit.owner:
            continue
        if counts(subject, visit.attempt) and (rights.is_account(kind) or (home and home.allowed)):
            return _Privacy(f"{endpoint} refuses them", visit.attempt)
    return None


def _says_it_is_open(row: Resource) -> bool:
    found = find_marked(row.source.exchange.json(), (), {row.key.casefold(): ("body", "")})
    values = fields_in(found.row if found else row.source.exchange.json())
    return any((name in _OPEN and it is True) or it == "public" for name, (_, it) in values.items())


async def _is_listed(lab: Lab, row: Resource, owner: Identity, visitor: Identity) -> bool | None:
    """True if any list shows the visitor the row, and False if one shows it only to its owner."""
    context, marks, hidden = lab.context, lab.dispatcher.proofs.marks(row.source), None
    listers = [it for it in context.graph.kinds[row.kind].listers if it in context.known.working]

    def is_it(listed: object) -> bool:
        return row.key in keys_of(listed) and (not marks or bool(marked_field(listed, marks)))

    for aimed in lab.dispatcher.routes.each(listers[:3], row):
        shown = []
        for user in (owner, visitor):
            with context.client.acting(user):
                listing = listing_of(context.graph, aimed).model_copy(update={"filtered": False})
                listed = await read_list(
                    context.client, listing, _LIST, lambda p: any(map(is_it, p))
                )
            is_there = listed is not None and any(map(is_it, listed.rows))
            shown.append(is_there if is_there or (listed and listed.complete) else None)
        if shown[1]:
            return True
        hidden = False if shown == [True, False] else hidden
    return hidden


async def _in_lists(lab: Lab, subject: Subject, refusal: Visit, role: str) -> None:
    """A row whose read refuses a user may still reach them in a list, a search or an export."""
    visitor, owner, rights = lab.rights.visitors[role], refusal.owner, lab.rights
    home = rights.at_home.get((subject.node.endpoint, role))
    if owner is None or not (home and home.allowed):
        return
    suspects = list(_lists_of(lab, subject, role))
    for is_last in (False, True) if suspects else ():
        async with rights.row_of(subject, owner) as found:
            row = found[0].resource if found else None
            leaks = [(it, await _leak(lab, it, row, owner, visitor)) for it in suspects if row]
        suspects = [draft for draft, leak in leaks if leak]
        for _, leak in leaks if is_last else ():
            if leak and row:
                _report_leak(lab, row, owner, refusal, *leak)
        if not suspects:
            return


def _lists_of(lab: Lab, subject: Subject, role: str) -> Iterator[Draft]:
    kind = lab.context.graph.kinds[str(subject.kind)]

    def fits(node: Node) -> bool:
        beside = node.operation.path.startswith(f"{kind.id}/") and node.lists in (None, kind.id)
        return node.endpoint in kind.listers or beside

    reads = (it for it in lab.context.known.drafts(lab.endpoints) if not it.node.writes)
    for draft in [it for it in reads if not it.node.path_needs and fits(it.node)][:_MOST_LISTS]:
        endpoint = draft.node.endpoint
        if role not in lab.context.options.intended(endpoint) and not lab.rights.is_public(
            endpoint
        ):
            yield draft


async def _leak(
    lab: Lab, lister: Draft, row: Resource, owner: Identity, visitor: Identity
) -> tuple[Attempt, Attempt] | None:
    """The owner's read of the row, and the visitor's list that shows nearly all of it."""
    dispatcher, noun = lab.dispatcher, lab.dispatcher.inventory.noun(row.kind)
    with contextlib.suppress(UnsentError):
        listing, _ = await dispatcher.send(list_with(dispatcher, lister, row), actor=visitor)
        read = await dispatcher.read(row)
        if read is None or not reveals(dispatcher.serials, read, listing):
            return None
        marks, whole = (
            dispatcher.proofs.marks(row.source),
            dispatcher.proofs.row_in(row, read.exchange),
        )
        shown = [
            it for it in rows_of(listing.exchange.json(), noun) or () if marked_field(it, marks)
        ]
        share = len(fields_in(shown[0])) / max(1, len(fields_in(whole))) if shown else 0
        return (read, listing) if share >= _SHOWN_IN_FULL else None
    return None


def _report_leak(
    lab: Lab, row: Resource, owner: Identity, refusal: Visit, read: Attempt, listing: Attempt
) -> None:
    assert listing.actor
    noun, who = " ".join(lab.dispatcher.inventory.noun(row.kind)) or "row", listing.actor.label
    cause = (
        f"it shows {who} the {noun} that {owner.label} made, though"
        f" {refusal.attempt.draft.node.endpoint} refuses them"
    )
    story = [
        (f"{owner.label.capitalize()} makes it", row.source),
        (f"{who.capitalize()} sends this", listing),
        ("Elsewhere, it is hidden", refusal.attempt),
    ]
    symptom = Symptom(CROSS_USER_ACCESS.name, f"one user reads another's {noun}", cause=cause)
    expect = Expectation(sign="reveals")
    lab.report(Candidate(symptom, listing, shown=[read], expect=expect, story=story))


CHECK = Check(CROSS_USER_ACCESS, trials=trials, stage="rights")
