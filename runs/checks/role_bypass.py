"""A plain user succeeds at an operation that the document, or its siblings, mark as privileged."""

import re
from collections.abc import Iterator
from functools import partial

from ...core.operation import Operation
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.routes import read_route, signs_up
from ...fuzzer.graph.words import words
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..resources.draft import Attempt
from ..trials.lab import Lab, Trial
from ..trials.rights import Visit
from ..trials.rows import Subject
from ..trials.signs import listed
from .check import Check

ROLE_BYPASS = FindingKind(
    "role_bypass",
    "error",
    "Add the role check that the other privileged routes have, best for the whole group of routes "
    "at once, and answer 403. If every user is meant to do this, state `access` for this endpoint "
    "in rubric.toml.",
)
_ADMIN = r"[`'\"]?(admin\w*|super[- ]?users?|staff)[`'\"]?"
_ONLY = rf"(for )?{_ADMIN}( users?| role| access)?[- ]only"
_THIS = r"((this|the) (endpoint|operation|route|call|request|caller|user) |you |it )?(is )?"
_RIGHT = r"( (role|rights?|privileges?|permissions?|access|scope|users?|account|token))?"
# A whole sentence, or a label of one. Other wording may be about a parameter or another operation.
_SAYS_SO = re.compile(
    rf"(?i)^{_ONLY}\b|[(\[]({_ONLY}|{_ADMIN})[)\]]|[,:-] {_ONLY}$"
    rf"|^{_THIS}(requires?|needs?|must (be|have)|(restricted|reserved|limited) (to|for)"
    rf"|(only )?(available|accessible|open)( only)? (to|for|by)|only for)"
    rf" (an? |the )?(role )?{_ADMIN}{_RIGHT}$"
    rf"|^(an? |the )?{_ADMIN}{_RIGHT} (is |are )?required$"
)
_ONLY_THEY = re.compile(
    rf"(?i)^only (an? |the )?{_ADMIN}( users?)? (can|may|(is|are) allowed to) (\w+)(.*)"
)
_VERBS = {
    Effect.READ: "see view list read get fetch export download",
    Effect.CREATE: "create add make",
    Effect.UPDATE: "update edit change modify replace",
    Effect.DELETE: "delete remove",
    Effect.ACTION: "",
}
_ANY_VERB = "do call use access perform run"
_A_PART = re.compile(r"(?i)\b(others?|all|another|fields?|parameters?|if|when|unless)\b|`")
_NAMED = re.compile(r"(?i)(^|[/:._ -])admin(istration|istrator)?($|[/:._ -])")
_OWN = frozenset({"me", "self", "my", "mine", "current", "login", "logout", "search", "public"})
_NEARLY_ALL = 0.75  # of the rows, since other trials add some meanwhile
_CHANGES = (Effect.CREATE, Effect.UPDATE, Effect.DELETE)


def trials(lab: Lab) -> Iterator[Trial]:
    for role in lab.rights.plain_roles():
        group = _Group(lab, role)
        for endpoint, subject in lab.subjects.items():
            visit = group.success(endpoint)
            is_judged = role not in lab.context.options.intended(endpoint)
            if visit and is_judged and (mark := group.mark(subject, visit)):
                yield Trial(endpoint, partial(_confirm, lab, subject, visit, *mark), role)


async def _confirm(
    lab: Lab, subject: Subject, first: Visit, reason: str, refusal: Attempt | None
) -> None:
    visitor = first.attempt.actor
    visit = await lab.rights.visit(subject, visitor, first.owner) if visitor else None
    if visitor and visit and visit.allowed and not await _sees_less(lab, subject, visit.attempt):
        cause = f"{visitor.label} got {visit.attempt.exchange.status}, though {reason}"
        symptom = Symptom(ROLE_BYPASS.name, "a plain user does what is privileged", cause=cause)
        lab.report(visit.candidate(symptom, *([("A sibling refuses", refusal)] if refusal else [])))


async def _sees_less(lab: Lab, subject: Subject, read: Attempt) -> bool:
    """A list may be open to all, and show the admin alone the rows of others."""
    admin, noun = lab.context.client.admin, lab.dispatcher.inventory.noun(subject.node.lists or "")
    if subject.node.writes or subject.kind or (theirs := listed(read, noun)) is None:
        return False
    if admin is None:  # then only a row can show that it is not merely empty for them
        return subject.node.lists is not None and not theirs
    whole, _ = await lab.dispatcher.send(subject.draft, actor=admin)
    return len(theirs) < _NEARLY_ALL * len(listed(whole, noun) or ())


class _Group:
    """What one role could and could not do."""

    def __init__(self, lab: Lab, role: str) -> None:
        self._lab, self._rights, self._role = lab, lab.rights, role
        operations = lab.context.api.operations
        # Where most of an API stands under /admin, that is its name and no mark.
        self._names_count = 2 * sum(map(_is_named_so, operations)) <= len(operations)
        marked = [name for name, it in lab.subjects.items() if self._documented(it.node)]
        refused = sum(self._refusal(name) is not None for name in marked)
        is_stated = bool(self._rights.visitors[role].role or lab.context.client.admin)
        self._is_plain = is_stated or 2 * refused > len(marked)

    def success(self, endpoint: str) -> Visit | None:
        tables = (self._rights.visits, self._rights.at_home)
        visits = (table.get((endpoint, self._role)) for table in tables)
        return next((visit for visit in visits if visit and visit.allowed), None)

    def mark(self, subject: Subject, visit: Visit) -> tuple[str, Attempt | None] | None:
        """Why it counts as privileged, with a sibling's refusal if that is the reason."""
        node = subject.node
        if self._rights.is_public(node.endpoint) or signs_up(read_route(node.operation.path)):
            return None
        if (said := self._documented(node)) and self._is_plain:
            return said, None
        is_own_row = visit.owner is visit.attempt.actor
        if is_own_row or _OWN.intersection(re.split(r"\W+", node.operation.path.lower())):
            return None
        for siblings, fewest in self._siblings(node):
            refusals = [self._refusal(name) for name in siblings if self._is_known(name)]
            if len(refusals) >= fewest and all(refusals) and (first := refusals[0]):
                others = f" and {len(refusals) - 1} more" if refusals[1:] else ""
                return f"they are refused at {first.draft.node.endpoint}{others}", first
        return None

    def _documented(self, node: Node) -> str:
        operation = node.operation
        prose = f"{operation.summary}. {operation.description[:1000]}".replace("*", "")
        for sentence in (" ".join(it.split()) for it in re.split(r"[.;]+(?:\s|$)|\n\n", prose)):
            if _SAYS_SO.search(sentence) or _is_only_for_them(node, sentence):
                return f'the document says "{sentence[:80]}"'
        needed = [
            [it for scopes in choice.values() for it in scopes] for choice in operation.scopes
        ]
        if needed and all(any(map(_NAMED.search, scopes)) for scopes in needed):
            return "the document asks for an admin's scope"
        if self._names_count and _is_named_so(operation):
            return "its path or its tag says admin"
        return ""

    def _siblings(self, node: Node) -> Iterator[tuple[list[str], int]]:
        """Groups of operations that go together, each with how many must refuse to mark it."""
        others = [it.node for it in self._lab.subjects.values() if it.node is not node]
        kind, works = node.makes or node.subject, self._lab.context.known.working
        # Anybody may open a ticket that only staff can change, and read a catalogue.
        is_guarded = node.effect is not Effect.CREATE or self._documents_403_apart(node)
        if kind and node.effect in _CHANGES and is_guarded:
            alike = (
                it for it in others if it.effect in _CHANGES and kind in (it.makes, it.subject)
            )
            yield [it.endpoint for it in alike], 1 if node.effect is not Effect.CREATE else 2
        above = _collection(node)
        near = [it for it in others if above and _collection(it) == above]
        refuses_reads = any(not it.writes and it.endpoint in works for it in near)
        if is_guarded and (node.writes or refuses_reads):
            yield [it.endpoint for it in near], 2

    def _documents_403_apart(self, node: Node) -> bool:
        """Whether it lists a 403 that the other creates of this user do not."""
        subjects = self._lab.subjects.items()
        creates = [it.node for name, it in subjects if it.creates and self.success(name)]
        listing = [it for it in creates if "403" in it.operation.responses]
        return listing == [node] and len(creates) > 1

    def _is_known(self, endpoint: str) -> bool:
        return self.success(endpoint) is not None or self._refusal(endpoint) is not None

    def _refusal(self, endpoint: str) -> Attempt | None:
        """For the role itself, and not for whose row it is."""
        key, rights = (endpoint, self._role), self._rights
        visit = rights.at_home.get(key) or rights.visits.get(key)
        if visit is None or visit.attempt.exchange.status != 403 or self.success(endpoint):
            return None
        kind = self._lab.subjects[endpoint].kind
        if kind and rights.is_account(kind):
            return None
        is_for_all = self._lab.context.access.get(endpoint, {}).get(self._role) == ("no",)
        return visit.attempt if is_for_all else None


def _is_only_for_them(node: Node, sentence: str) -> bool:
    """ "Only admins can …", of what this very operation does."""
    found = _ONLY_THEY.match(sentence)
    if found is None or _A_PART.search(found.groups()[-1]):
        return False
    own = (*words(node.operation.summary)[:1], *read_route(node.operation.path).last)
    return found.groups()[-2].lower() in (*f"{_ANY_VERB} {_VERBS[node.effect]}".split(), *own)


def _is_named_so(operation: Operation) -> bool:
    above = operation.path.rstrip("/").rpartition("/")[0]  # `/groups/7/admin` only names one
    return any(_NAMED.search(text) for text in (above, *operation.tags))


def _collection(node: Node) -> str:
    """`/reports` for `/reports/sales`, and the innermost one for a path under a row."""
    return node.context or node.operation.path.rstrip("/").rpartition("/")[0]


CHECK = Check(ROLE_BYPASS, trials=trials, stage="rights")
