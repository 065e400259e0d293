"""Goes through a journey once, as one user, to learn which answer gives each step its IDs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import anyio

from ...core.capture import is_key
from ...core.case import Spot
from ...core.operation import Json
from ...core.options import JourneyOptions, StepOptions
from ...fuzzer.graph import Effect, Need, Node
from ...fuzzer.graph.entities import Fields, Held, entities, fields_of
from ...fuzzer.graph.words import KEY_WORDS, plain
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, Resource, UnsentError, counts_as_reached
from ..resources.journey_steps import no_source
from ..resources.keys import cookies_after, target_spot
from .feed_checks import guard_rows

_LONGEST_PAUSE = 2.0  # seconds


@dataclass(eq=False)
class Taken:
    """A step that was sent."""

    step: StepOptions
    attempt: Attempt
    offers: list[Resource] = field(default_factory=list)  # rows that later steps may name
    deleted: list[Resource] = field(default_factory=list)  # of those that the journey made


class Rehearsal:
    def __init__(self, dispatcher: Dispatcher, journey: JourneyOptions, turn: int = 0) -> None:
        """Each `turn` takes another row of a list."""
        self.taken: list[Taken] = []
        self._dispatcher, self._journey, self._turn = dispatcher, journey, turn
        self._cookies: dict[str, Json] = {}

    @property
    def is_complete(self) -> bool:
        is_whole = len(self.taken) == len(self._journey.steps)
        return is_whole and counts_as_reached(self.taken[-1].attempt)

    async def run(self) -> None:
        """Ends at a step that fails. Raises UnsentError if a guard refuses one, and UsageError if
        nothing gives an ID."""
        client, known = self._dispatcher.client, self._dispatcher.known
        for step in self._journey.steps:
            # A setting's values are the main user's, and a stand-in has rights that others lack.
            is_usual = step.endpoint in client.stand_ins or step.endpoint in known.settings
            with client.acting(None if is_usual else client.acting_as):
                try:
                    taken = await self._take(step)
                except UnsentError as error:
                    raise UnsentError(f"its step {step.endpoint} was not sent: {error}") from None
            if taken is None:
                return
            self.taken.append(taken)
            if not counts_as_reached(taken.attempt):
                return
            if len(self.taken) < len(self._journey.steps):
                await anyio.sleep(min(step.think[0], _LONGEST_PAUSE))

    async def _take(self, step: StepOptions) -> Taken | None:
        dispatcher = self._dispatcher
        base = dispatcher.known.closest_draft(step.endpoint)
        if base is None or step.endpoint not in dispatcher.known.allowed:
            raise UnsentError(dispatcher.known.skipped.get(step.endpoint, "it cannot be made"))
        plain_draft = replace(base, state=None, resources={})
        if step.endpoint not in dispatcher.known.settings:
            plain_draft = dispatcher.drafter.given(plain_draft, step.values)
        draft = self._aimed(step, plain_draft)
        if draft is None:
            return None
        living = [row for it in self.taken for row in it.offers if row.own and not row.gone]
        try:
            attempt, made = await dispatcher.send(self._with_cookies(draft))
        except UnsentError:  # it may not refer to a listed row, but one of the run's own will do
            kept = {s: row for s, row in draft.resources.items() if row.own or s[0] == "path"}
            if kept == draft.resources or target_spot(draft.node, draft.refs) not in (*kept, ()):
                raise
            draft = replace(draft, resources=kept)
            attempt, made = await dispatcher.send(self._with_cookies(draft))
        dispatcher.on_attempt(attempt)
        await guard_rows(dispatcher, attempt.draft, attempt.binding)
        attempt = self._without_cookies(attempt, draft)
        offers = [made] if made else list(self._shown_in(attempt))
        return Taken(step, attempt, offers, [row for row in living if row.gone])

    def _aimed(self, step: StepOptions, draft: Draft) -> Draft | None:
        """At the rows of earlier steps. None if a list that should give one was empty."""
        node, graph, drafter = draft.node, self._dispatcher.graph, self._dispatcher.drafter
        fixed = {*draft.fed, *drafter.pins(node, draft.inputs, draft.given)}
        explicit = {*step.values.params, *step.values.fed}
        needs = {
            s: need for s in fixed if s[-1] not in explicit and (need := graph.need_at(node, s))
        }
        needs = {spot: need for spot, need in needs.items() if spot[0] == "path"} | dict(draft.refs)
        key: Spot = ("path", node.keys[-1]) if node.chooses_key else ()
        if key in draft.uniques and node.operation.method == "PUT":  # it replaces, if it can
            needs[key] = node.path_needs[node.keys[-1]]
        rows: dict[Spot, Resource] = {}
        for spot, need in needs.items():
            others = [rows[at] for at in rows if needs[at].role != need.role]
            row = self._made(need, others)
            if (row is None or row.gone) and spot in draft.refs:
                row = self._offered(need) or row or self._mentioned(need)
            if row:
                rows[spot] = row
        target = target_spot(node, draft.refs)
        if target in draft.refs and target not in rows and target != key:
            need = draft.refs[target]
            if any(it.attempt.draft.node.lists in need.kinds for it in self.taken):
                return None
            raise no_source(step, need, graph)
        return replace(
            draft,
            refs={**draft.refs, **{spot: needs[spot] for spot in rows}},
            uniques={spot: it for spot, it in draft.uniques.items() if spot not in rows},
            fed={spot: it for spot, it in draft.fed.items() if spot not in rows},
            resources=rows,
            allow_deleted=True,
        )

    def _made(self, need: Need, but: list[Resource]) -> Resource | None:
        made = (it for it in reversed(self.taken) if it.attempt.draft.node.makes in need.kinds)
        rows = [row for it in made for row in it.offers if row not in but]
        return min(rows, key=lambda row: row.gone, default=None)

    def _offered(self, need: Need) -> Resource | None:
        rows = (row for it in reversed(self.taken) for row in it.offers)
        return next((row for row in rows if row.kind in need.kinds and not row.own), None)

    def _mentioned(self, need: Need) -> Resource | None:
        """An answer may hold another row's key, as an order holds its `invoice_id`."""
        noun, name = self._dispatcher.inventory.noun(need.kinds[0]) if need.kinds else (), need.name
        last = "".join(noun[-1:])
        names = [plain(name)] if plain(name) not in KEY_WORDS else []
        names += [last + plain(name), f"{''.join(noun)}id", f"{last}id", last] if noun else []
        for taken in reversed(self.taken):
            attempt, fields = taken.attempt, _answered(self._dispatcher, taken.attempt)
            sent = set(map(str, attempt.binding.inputs.path.values()))
            is_result = attempt.draft.node.effect is Effect.ACTION and "id" in fields
            bare = ["id"] if is_result and str(fields["id"].value) not in sent else []
            if held := next((fields[it] for it in (*names, *bare) if it in fields), None):
                row = Resource(
                    next(iter(need.kinds), ""), {plain(name): held, "id": held}, "old", attempt
                )
                taken.offers.append(row)
                return row
        return None

    def _shown_in(self, attempt: Attempt) -> Iterator[Resource]:
        """One row of a list, and those that the user's own values named in the path."""
        node, inputs = attempt.draft.node, attempt.binding.inputs
        if node.lists and (rows := self._dispatcher.inventory.rows_in(attempt, node.lists)):
            yield rows[self._turn % len(rows)]
        for name, need in node.path_needs.items():
            value = inputs.path.get(name)
            if ("path", name) not in attempt.draft.refs and need.kinds and is_key(value):
                held = Held(value, "sent", ("path", name))
                yield Resource(need.kinds[0], {plain(need.name): held, "id": held}, "old", attempt)

    def _with_cookies(self, draft: Draft) -> Draft:
        inputs = replace(draft.inputs, cookie={**draft.inputs.cookie, **self._cookies})
        return replace(draft, case=replace(draft.case, inputs=inputs))

    def _without_cookies(self, attempt: Attempt, draft: Draft) -> Attempt:
        """In the timed phase each connection has its own. Takes those that the answer sets."""
        cookie = {
            n: it for n, it in attempt.binding.inputs.cookie.items() if n not in self._cookies
        }
        binding = replace(attempt.binding, inputs=replace(attempt.binding.inputs, cookie=cookie))
        if _keeps_cookies(self._dispatcher, draft.node):
            self._cookies |= {n: it for n, it in cookies_after(attempt).items() if n not in cookie}
        return replace(attempt, draft=draft, binding=binding)


def _keeps_cookies(dispatcher: Dispatcher, node: Node) -> bool:
    """As the timed phase does: a write's answer could make a user who has logged in another."""
    return node.operation.method == "GET" or not dispatcher.client.user.logs_in


def _answered(dispatcher: Dispatcher, attempt: Attempt) -> Fields:
    node, body = attempt.draft.node, attempt.exchange.json()
    noun = dispatcher.inventory.noun(node.makes or node.lists or node.subject or "")
    fields = fields_of(body, "body", ()) if isinstance(body, dict) else {}
    for at, entity in entities(body, noun):
        return fields | fields_of(entity, "body", at)
    return fields
