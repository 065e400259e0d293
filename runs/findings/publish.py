"""The collector's candidates as the report's findings, with no secret in them.

Requests are redacted here, before they are cut or quoted for a shell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...core.exchange import Exchange
from ...core.operation import Json
from ...core.recipe import Recipe
from ...core.redaction import MASK, Redactor
from ...core.run import Evidence, Finding, SeenResponse, SentRequest
from ...core.template import Slot
from ...fuzzer.spec.document import Document
from ...fuzzer.spec.opinion import Dispute, opinions
from ..resources.dispatcher import Dispatcher
from .advice import advise, blame_of
from .collector import BY_INPUT, Candidate, Collector
from .culprit import explain
from .curl import CurlWriter, Server
from .faults import Traced, accepted_among, bundle, trace
from .kinds import FindingKind
from .recipes import RecipeWriter

_SHOWN_REQUEST, _SHOWN_RESPONSE = 4000, 1000


@dataclass(frozen=True)
class Publisher:
    dispatcher: Dispatcher
    redactor: Redactor
    server: Server
    accepted: Mapping[str, str]  # the causes of known faults, by id
    kinds: Mapping[str, FindingKind]  # in the order of a report
    fixes: dict[str, str] = field(default_factory=dict)  # by finding; `findings` fills it in

    def findings(self, collector: Collector, document: Document | None) -> list[Finding]:
        """With the `document`, openapi-core is asked for a second opinion."""
        found: dict[Candidate, Finding] = {}
        for candidates in collector.by_symptom():
            traced = trace(candidates, self._cause)
            accepted = accepted_among(traced, self.accepted, collector.tried)
            for name, bundled, is_accepted in bundle(traced, accepted):
                found[bundled[0].candidate] = self._finding(name, bundled, is_accepted)
        disputes = {it: dispute for it in found if (dispute := self._dispute(it))}
        given = opinions(document, list(disputes.values())) if document else []
        for candidate, opinion in zip(disputes, given, strict=False):
            if opinion.valid is not None:
                said = "disagrees" if opinion.valid else "agrees"
                found[candidate] = found[candidate].model_copy(update={"second_opinion": said})
        order = list(self.kinds)
        return sorted(found.values(), key=lambda f: (order.index(f.kind), f.endpoint, f.id))

    def _dispute(self, candidate: Candidate) -> Dispute | None:
        part, attempt = self.kinds[candidate.symptom.kind].breaks, candidate.attempt
        if part is None or (
            part == "response" and (attempt.exchange.cut or attempt.exchange.stream)
        ):
            return None
        return Dispute(attempt.draft.node.operation, attempt.exchange, part)

    def _finding(self, name: str, traced: Sequence[Traced], accepted: bool) -> Finding:
        candidate, hide = traced[0].candidate, self.redactor.secrets
        writer = RecipeWriter(self.dispatcher)
        before = [candidate.original, *candidate.before] if candidate.original else candidate.before
        recipe = self._scrubbed(writer.write(replace(candidate, before=before)))
        values = {name: self._scrubbed_value(value) for name, value in writer.values.items()}
        case, exchange = candidate.attempt.draft.case, candidate.attempt.exchange
        kind = self.kinds[candidate.symptom.kind]
        works = candidate.endpoint in self.dispatcher.known.working
        self.fixes[name] = advise(kind, blame_of(candidate, works=works))
        return Finding(
            id=name,
            kind=candidate.symptom.kind,
            severity=kind.severity,
            endpoint=candidate.endpoint,
            count=sum(one.count for one in traced),
            curl=CurlWriter(self.dispatcher, self.server, recipe, values).command(),
            title=hide(candidate.symptom.title),
            cause=hide(traced[0].fault.cause),
            tier=case.tier.value,
            origin=case.origin,
            accepted=accepted,
            request=self._request(exchange),
            response=self._response(exchange),
            trace_id=exchange.trace,
            evidence=[
                Evidence(
                    caption=hide(caption),
                    request=self._request(shown.exchange),
                    response=self._response(shown.exchange),
                )
                for caption, shown in candidate.story
            ],
            replay=recipe,
            faults=[t.fault.model_copy(update={"cause": hide(t.fault.cause)}) for t in traced],
        )

    def _cause(self, candidate: Candidate) -> str:
        if candidate.cause or candidate.symptom.cause:
            return candidate.cause or candidate.symptom.cause
        base, draft = self.dispatcher.known.base(candidate.endpoint), candidate.attempt.draft
        crashed = candidate.symptom.kind in BY_INPUT
        verb, state = "fails" if crashed else "seen", self._state(candidate)
        if base and (said := explain(draft, base, verb)):
            return f"{said} and {state}" if state else said
        if state:
            return f"{verb} when {state}"
        if not crashed:
            return "seen on a valid request"
        worked = candidate.endpoint in self.dispatcher.known.working
        return "fails on a request that also worked" if worked else "fails on a valid request"

    def _state(self, candidate: Candidate) -> str:
        """`the order's status is paid`, where that is not the state that the endpoint works in."""
        state = candidate.attempt.draft.state
        working = self.dispatcher.known.working.get(candidate.endpoint)
        if state is None or not state.steps or (working and working.state is state):
            return ""
        noun = " ".join(self.dispatcher.inventory.noun(state.kind))
        return f"the {noun}'s {state}" if state.shown else f"it is sent {state}"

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
        hide = self.redactor.credentials
        stored = [step.request for step in recipe.every_step]
        stored += [step.undo.request for step in recipe.every_step if step.undo]
        for request in stored:
            for pieces in (request.target, request.body or [], *request.headers.values()):
                pieces[:] = [p if isinstance(p, Slot) else hide(p) for p in pieces]
        recipe.params = {name: self._scrubbed_value(value) for name, value in recipe.params.items()}
        recipe.detail = self.redactor.learned.mask(recipe.detail)  # it may name the key of a map
        return recipe

    def _scrubbed_value(self, value: Json) -> Json:
        return value if self.redactor.credentials(str(value)) == str(value) else MASK
