"""Writes down the requests that led to a finding, with slots where IDs and unique values stood."""

from ...core.capture import Source
from ...core.case import Spot
from ...core.operation import Json
from ...core.recipe import Recipe, RecipeStep, StoredTemplate, Undo
from ...fuzzer.wire import template
from ..ledger.serials import FAR_NUMBER
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Pick
from .collector import Candidate


class RecipeWriter:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._steps: dict[Attempt, RecipeStep] = {}
        self._slots: dict[Attempt, dict[Spot, str]] = {}
        self._by_value: dict[Json, str] = {}
        self.values: dict[str, Json] = {}  # what each slot held in this run

    def write(self, candidate: Candidate) -> Recipe:
        earlier = (*candidate.before, *candidate.shown, *candidate.together)
        for attempt in filter(None, (*earlier, candidate.attempt, candidate.after)):
            self._add(attempt)
        for attempt in candidate.shown:
            self._steps[attempt].shown = True
        together = [self._steps.pop(attempt) for attempt in candidate.together]
        after = self._steps.pop(candidate.after) if candidate.after else None
        self._steps[candidate.attempt] = self._steps.pop(candidate.attempt)
        return Recipe(
            steps=list(self._steps.values()),
            anonymous=candidate.anonymous,
            together=together,
            after=after,
            expect=candidate.expect,
            demand=candidate.symptom.demand,
            roles={it.user: it.actor.role for it in self._slots if it.actor and it.actor.role},
            params=_params(candidate),
            detail=candidate.symptom.detail,
        )

    def _add(self, attempt: Attempt) -> None:
        if attempt in self._steps:
            return
        draft, inputs = attempt.draft, attempt.binding.inputs
        slots: dict[Spot, str] = {}
        for spot, pick in attempt.binding.picks.items():
            if pick.resource.own and (name := self._captured(pick)):
                slots[spot] = name
        slots |= self._lead_up(attempt)
        supplied = {}
        for spot, feed in self._dispatcher.drafter.feeding.supplied(draft).items():
            slots[spot] = self._slot("supplied", inputs.get(spot))
            supplied[slots[spot]] = feed.hook
        uniques = {}
        for spot, value in inputs.walk():
            if spot in slots or not isinstance(value, str | int):
                continue
            if spot in draft.uniques and value not in self._by_value:
                self._by_value[value] = self._slot("unique", value)
                uniques[self._by_value[value]] = draft.uniques[spot]
            if value in self._by_value and (spot in draft.uniques or len(str(value)) > 7):
                slots[spot] = self._by_value[value]
        inserts = self._dispatcher.guard.evidence.inserts
        step = RecipeStep(
            endpoint=draft.node.endpoint,
            request=StoredTemplate.of(template(draft.node.operation, inputs, slots)),
            uniques=uniques,
            supplied=supplied,
            inserts=[sorted(fields) for fields in inserts.get(draft.node.endpoint, ())],
            demanded=sorted(draft.demanded, key=str),
            names_existing=any(p.resource.verdict == "old" for p in attempt.binding.picks.values()),
            user=attempt.user,
            unasked=sorted(draft.unasked, key=str),
            heir=draft.heir,
        )
        updates = draft.node.chooses_key and ("path", draft.node.keys[-1]) in draft.refs
        if not updates and (undo := self._dispatcher.undo.undoing(draft.node)) and undo.in_answer:
            names = {spot: f"edit{n}" for n, spot in enumerate(undo.taker.tokens, 1)}
            delete = template(undo.taker.node.operation, undo.aimed.inputs, undo.slots | names)
            step.undo = Undo(
                request=StoredTemplate.of(delete),
                keys=undo.sources(inputs, slots),
                statuses=sorted(undo.statuses),
                tokens={name: undo.taker.tokens[spot] for spot, name in names.items()},
                user=self._deleter(attempt, undo.taker.node.endpoint),
            )
        self._steps[attempt], self._slots[attempt] = step, slots

    def _deleter(self, create: Attempt, endpoint: str) -> str:
        usual = self._dispatcher.client.stand_ins.get(endpoint)
        return usual.name if usual and usual.is_admin else create.user

    def _lead_up(self, attempt: Attempt) -> dict[Spot, str]:
        """Adds what brought its resources to their states, and the read that gave its edit tokens.
        Returns the slots for those."""
        for row in dict.fromkeys(pick.resource for pick in attempt.binding.picks.values()):
            for earlier in row.lead_up:
                if earlier.exchange.done <= attempt.exchange.sent:
                    self._add(earlier)
        slots = {}
        for spot, (other, source) in attempt.draft.copied.items():
            self._add(other)
            slots[spot] = self._slot("token", attempt.binding.inputs.get(spot))
            self._steps[other].captures[slots[spot]] = source
        if read := attempt.binding.read:
            self._add(read)
            for spot, source in attempt.draft.tokens.items():
                slots[spot] = self._slot("token", attempt.binding.inputs.get(spot))
                self._steps[read].captures[slots[spot]] = source
        return slots

    def _captured(self, pick: Pick) -> str | None:
        """The slot that will hold a resource's key. None where the key is a constant."""
        source, held = pick.resource.source, pick.resource.fields[pick.field]
        self._add(source)
        if held.origin == "sent":
            return self._slots[source].get(held.at)
        if held.value in self._by_value:
            return self._by_value[held.value]
        if held.origin == "listed" or held.origin == "task":
            # A curl command cannot find it again, and the old key may be another row's by then.
            listed = self._steps[source].listed
            name = next((name for name, field in listed.items() if field == pick.field), None)
            nowhere = FAR_NUMBER if type(held.value) is int else str(FAR_NUMBER)
            name = name or self._slot("id", nowhere)
            listed[name] = pick.field
            return name
        captures, wanted = self._steps[source].captures, Source(held.origin, held.at)
        name = next((name for name, known in captures.items() if known == wanted), None)
        name = name or self._slot("id", held.value)
        captures[name] = wanted
        return name

    def _slot(self, prefix: str, value: Json) -> str:
        name = f"{prefix}{sum(known.startswith(prefix) for known in self.values) + 1}"
        self.values[name] = value
        return name


def _params(candidate: Candidate) -> dict[str, Json]:
    inputs = candidate.attempt.binding.inputs
    given = {**inputs.query, **inputs.path} if candidate.symptom.kind == "rule" else {}
    return {name: value for name, value in given.items() if ascii(value) == repr(value)}
