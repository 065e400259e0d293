"""The book's entries as the report's findings, with no secret in them.

Requests are redacted here, before they are cut or quoted for a shell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.exchange import Exchange
from ...core.operation import Json
from ...core.recipe import Recipe, StoredTemplate
from ...core.redaction import MASK, Redactor
from ...core.run import SEVERITIES, Finding, SeenResponse, SentRequest
from ...core.template import Slot
from ..reach.agent import Agent
from .accepting import accepted_among
from .book import BY_INPUT, Book, Entry
from .cause import explain
from .curl import CurlWriter, Server
from .faults import Traced, bundle, trace
from .recipes import RecipeWriter

_SHOWN_REQUEST, _SHOWN_RESPONSE = 4000, 1000
_ORDER = list(SEVERITIES)


@dataclass(frozen=True)
class Publisher:
    agent: Agent
    redactor: Redactor
    origin: str
    login_arguments: Sequence[str]
    connect_arguments: Sequence[str]
    accepted: Mapping[str, str]  # the causes of known faults, by id

    def findings(self, book: Book) -> list[Finding]:
        found = []
        for entries in book.by_symptom():
            traced = trace(entries, self._cause)
            accepted = accepted_among(traced, self.accepted, book.tried)
            found += [self._finding(*each) for each in bundle(traced, accepted)]
        return sorted(found, key=lambda f: (_ORDER.index(f.kind), f.endpoint, f.id))

    def _finding(self, name: str, traced: Sequence[Traced], accepted: bool) -> Finding:
        entry, hide = traced[0].entry, self.redactor.secrets
        writer = RecipeWriter(self.agent)
        before = [entry.original, *entry.before] if entry.original else entry.before
        recipe = self._scrubbed(writer.write(replace(entry, before=before)))
        values = {name: self._scrubbed_value(value) for name, value in writer.values.items()}
        server = Server(self.origin, self.login_arguments, self.connect_arguments)
        case, exchange = entry.attempt.draft.case, entry.attempt.exchange
        return Finding(
            id=name,
            kind=entry.symptom.kind,
            severity=SEVERITIES[entry.symptom.kind],
            endpoint=entry.endpoint,
            count=sum(one.count for one in traced),
            curl=CurlWriter(self.agent, server, recipe, values).command(),
            title=hide(entry.symptom.title),
            cause=hide(traced[0].fault.cause),
            tier=case.tier.value,
            origin=case.origin,
            accepted=accepted,
            request=self._request(exchange),
            response=self._response(exchange),
            replay=recipe,
            faults=[t.fault.model_copy(update={"cause": hide(t.fault.cause)}) for t in traced],
        )

    def _cause(self, entry: Entry) -> str:
        if entry.cause or entry.symptom.cause:
            return entry.cause or entry.symptom.cause
        base, draft = self.agent.base(entry.endpoint), entry.attempt.draft
        crashed = entry.symptom.kind in BY_INPUT
        if base and (said := explain(draft, base, "fails" if crashed else "seen")):
            return said
        if not crashed:
            return "seen on a valid request"
        worked = entry.endpoint in self.agent.working
        return "fails on a request that also worked" if worked else "fails on a valid request"

    def _request(self, exchange: Exchange) -> SentRequest:
        request, hide = exchange.request, self.redactor.credentials
        body = None if request.body is None else request.body.decode(errors="replace")
        return SentRequest(
            method=request.method,
            target=hide(request.target)[:_SHOWN_REQUEST],
            headers={name: hide(value)[:_SHOWN_REQUEST] for name, value in request.headers},
            body=None if body is None else hide(body)[:_SHOWN_REQUEST],
        )

    def _response(self, exchange: Exchange) -> SeenResponse:
        hide = self.redactor.secrets
        wanted = ("content-type", "location", "retry-after", "www-authenticate")
        return SeenResponse(
            status=exchange.status,
            headers={n: hide(exchange.headers[n])[:200] for n in wanted if n in exchange.headers},
            body=hide(exchange.detail or exchange.text[:20_000])[:_SHOWN_RESPONSE],
        )

    def _scrubbed(self, recipe: Recipe) -> Recipe:
        def scrub(pieces: list[str | Slot]) -> None:
            pieces[:] = [p if isinstance(p, Slot) else self.redactor.credentials(p) for p in pieces]

        stored: list[StoredTemplate] = []
        for step in recipe.every_step:
            stored += [step.request, *([step.undo.request] if step.undo else [])]
        for request in stored:
            for pieces in (request.target, request.body or [], *request.headers.values()):
                scrub(pieces)
        recipe.params = {name: self._scrubbed_value(value) for name, value in recipe.params.items()}
        recipe.detail = self.redactor.learned.mask(recipe.detail)  # it may name the key of a map
        return recipe

    def _scrubbed_value(self, value: Json) -> Json:
        return value if self.redactor.credentials(str(value)) == str(value) else MASK
