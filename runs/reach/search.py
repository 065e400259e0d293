"""The search for one endpoint's first working request: best first, steered by the refusals."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

from ...core.capture import is_key
from ...core.case import ABSENT, Inputs, Spot
from ...fuzzer.graph import Need, Node
from ...fuzzer.graph.words import KEY_WORDS, words
from ...fuzzer.hints import Repair, gist, repairs
from ...fuzzer.values.shapes import members
from ..ledger.serials import is_wide
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, Resource, UnsentError, counts_as_reached

_FINAL = frozenset({0, 405, 429, 501, 502, 503, 504})  # no other input would help
_MOST_OBJECTIONS = 120  # they cost no request
# The cheapest draft is tried next. What each sort of change adds, and each further one of its sort:
_NEXT_START = 2.5
_GUARDS_OFFER, _NEXT_ALTERNATIVE = 0.02, 0.01
_REPAIR, _NEXT_REPAIR = 1, 0.7
_OTHER_ID, _NEXT_ID = 1.5, 0.8
_GUESS, _NEXT_GUESS = 4, 0.5
_SETBACK = 2  # for all that follows a refusal which got no further
_PROGRESS = {415: 0, 406: 0, 401: 0, 400: 1, 422: 1, 403: 2, 404: 2, 409: 3}


class Search:
    def __init__(self, dispatcher: Dispatcher, node: Node) -> None:
        self.dispatcher, self.known = dispatcher, dispatcher.known
        self.node = node
        self.cases = dispatcher.drafter.cases(node)
        self.objection = ""  # why nothing could be sent, if nothing could
        self._tried: set[str] = set()
        self._too_early: set[str] = set()  # tried while nothing could give one of their IDs
        self._queue: list[tuple[float, int, Draft, tuple[Spot, ...]]] = []
        self._order = count(0, -1)

    @property
    def best(self) -> Attempt | None:
        return self.known.closest.get(self.node.endpoint)

    async def run(self, tries: int) -> Attempt | None:
        """Starts again from the beginning and from its best so far, since there are new rows."""
        gists: set[tuple[int, str]] = set()
        self._queue, stale, steers = [], 0, _MOST_OBJECTIONS
        self._tried -= self._too_early
        again = [self.best.draft] if self.best else []
        for index, draft in enumerate([*again, *self._starts()]):
            if index < 2:
                self._tried.discard(_key(draft))
            self._push(draft, index * _NEXT_START)
        while self._queue and tries and stale < max(4, tries // 2):
            cost, _, draft, spots = heapq.heappop(self._queue)
            if (key := _key(draft)) in self._tried:
                continue
            self._tried.add(key)
            try:
                attempt = await self.dispatcher.attempt(draft)
            except UnsentError as error:
                self.objection = self.objection or str(error)
                if steers := steers - 1:
                    self._steer(draft, error, cost)
                    continue
                break
            if counts_as_reached(attempt):
                return attempt
            if draft.refs.keys() - attempt.binding.picks.keys():
                self._too_early.add(key)
            tries, stale = tries - 1, stale + 1
            said = (attempt.exchange.status, gist(attempt.exchange, attempt.binding.inputs))
            if said not in gists:
                stale = 0
                self._follow(attempt, cost, spots, first=not gists)
                gists.add(said)
            if attempt.exchange.status in _FINAL:
                break
        return None

    def _starts(self) -> Iterator[Draft]:
        dispatcher, node = self.dispatcher, self.node
        if node.endpoint in self.known.settings:
            yield self.known.settings[node.endpoint]
            return
        for index, inputs in enumerate(self.cases.starts()):
            draft = dispatcher.drafter.first(node, inputs)
            if node.makes and not node.chooses_key and index < 2:
                yield from self._marked(draft)
            new = dispatcher.drafter.creating(draft) if node.chooses_key else None
            if new is None:
                yield draft
                in_path = {spot: need for spot, need in draft.refs.items() if spot[0] == "path"}
                if len(in_path) < len(draft.refs):  # the document's own example may be what works
                    yield replace(draft, refs=in_path)
            elif self.known.creating.keys() & dispatcher.graph.key_makers(node):
                yield from (draft, new)
            else:
                yield new

    def _marked(self, draft: Draft) -> Iterator[Draft]:
        """Forms of a create whose row can be known again, and can be no existing row."""
        dispatcher = self.dispatcher
        marked = dispatcher.drafter.marked(draft, throughout=False)
        lists = dispatcher.census.of([str(self.node.makes)])
        unseen = not self.node.path_needs and not any(rows.complete for rows in lists)
        if unseen and (unique := dispatcher.drafter.marked(marked or draft, throughout=True)):
            yield unique
        if marked:
            yield marked

    def _steer(self, draft: Draft, objection: UnsentError, cost: float) -> None:
        """Tries other values where the guard objected."""
        for value in objection.instead:
            spot = objection.spots[0]
            other = draft.with_inputs(draft.inputs.with_value(spot, value))
            self._push(other, cost + _GUARDS_OFFER, (spot,))
        for spot in objection.spots[:3]:
            for index, other in enumerate(self._alternatives(draft, spot)):
                self._push(other, cost + _NEXT_ALTERNATIVE * (1 + index), (spot,))

    def _alternatives(self, draft: Draft, spot: Spot) -> Iterator[Draft]:
        inputs, cases, inventory = draft.inputs, self.cases, self.dispatcher.inventory
        if inputs.get(spot) is ABSENT:
            yield self._grown(draft, inputs.with_value(spot, cases.value_for(inputs, spot)))
            return
        levels = [spot[:size] for size in range(len(spot), 1, -1)]
        if optional := next((at for at in levels if not cases.required(inputs, at)), None):
            yield draft.with_inputs(inputs.without(optional))
        if spot in draft.refs:
            others = [row for kind in draft.refs[spot].kinds for row in inventory.usable(kind)]
            for row in others[:6]:
                yield replace(draft, resources={**draft.resources, spot: row})
            return
        if spot in draft.uniques:  # its next value may be free
            self._tried.discard(_key(draft))
            yield draft
            return
        value, listed = inputs.get(spot), members(cases.schema_at(inputs, spot))
        if listed is None and not isinstance(value, bool):
            yield from filter(None, [self.dispatcher.drafter.made_unique(draft, (spot,))])
        variants = (cases.value_for(inputs, spot, variant) for variant in range(1, 5))
        for other in [False] if value is True else listed[:30] if listed else variants:
            if other is not ABSENT and other != value:
                yield draft.with_inputs(inputs.with_value(spot, other))

    def _push(self, draft: Draft, cost: float, spots: tuple[Spot, ...] = ()) -> None:
        heapq.heappush(self._queue, (cost, next(self._order), draft, spots))

    def _follow(
        self, attempt: Attempt, cost: float, changed: tuple[Spot, ...], first: bool
    ) -> None:
        draft, exchange = attempt.draft, attempt.exchange
        if self.node.endpoint in self.known.settings:
            self.known.closest[self.node.endpoint] = attempt
            for other in filter(None, [self.known.narrow_setting(self.node.endpoint)]):
                self._push(other, cost)
            return
        fixes = repairs(self.cases, attempt.binding.inputs, exchange)
        # A complaint about the very value that was just changed is a step sideways.
        sideways = bool(fixes) and bool(changed) and set(fixes[0].spots) <= set(changed)
        back = self.best is not None and _progress(attempt) < _progress(self.best)
        back |= self.best is not None and bool(draft.key_choice) and exchange.status == 404
        if not back and not (sideways and self.best):
            self.known.closest[self.node.endpoint] = attempt
        floor = cost + _SETBACK if back or sideways else min(cost, 0) - 1
        settled = attempt.sent_draft()
        for index, fix in enumerate(fixes):
            for repaired in self._repaired(settled, fix):
                self._push(repaired, floor + _REPAIR + index * _NEXT_REPAIR, fix.spots)
        for spot, pick in attempt.binding.picks.items() if not draft.key_choice else ():
            need = draft.refs.get(spot)
            if need and self.dispatcher.inventory.displaced(pick.resource, need):
                self._push(replace(draft, key_choice={spot: 1}), floor)
        if exchange.status in (403, 404, 409, 410) or exchange.status >= 500 or not fixes:
            for index, other in enumerate(islice(self._rebound(attempt), 12)):
                self._push(other, floor + _OTHER_ID + index * _NEXT_ID)
        if exchange.status != 401 and (first or not (back or sideways)):
            for index, (spot, inputs) in enumerate(islice(self._blind(attempt), 60)):
                guess = self._grown(settled, inputs, spot)
                self._push(guess, floor + _GUESS + index * _NEXT_GUESS, (spot,))

    def _grown(self, draft: Draft, inputs: Inputs, changed: Spot = ()) -> Draft:
        kept = changed if draft.inputs.get(changed or ("body",)) is not ABSENT else ()
        case = replace(draft.case, inputs=inputs, changed=kept, origin="learned")
        grown = self.dispatcher.drafter.grown(draft, case)
        if kept in draft.refs:  # the repair gave a value of its own
            grown = replace(grown, refs={s: n for s, n in grown.refs.items() if s != kept})
        return replace(grown, case=replace(grown.case, changed=()))

    def _repaired(self, draft: Draft, fix: Repair) -> Iterator[Draft]:
        dispatcher = self.dispatcher
        if fix.kind == "change":
            added = {spot for spot in fix.spots if draft.inputs.get(spot) is ABSENT}
            draft = replace(draft, demanded=draft.demanded | added)
            yield self._grown(draft, fix.inputs, fix.spots[0] if len(fix.spots) == 1 else ())
        elif fix.kind == "taken":
            if not all(map(is_wide, draft.uniques.values())):  # the next value may be free
                self._tried.discard(_key(draft))
                yield draft
            yield from filter(None, [dispatcher.drafter.made_unique(draft, fix.spots)])
            if draft.refs:
                yield replace(draft, one_shot=True)
        else:
            kinds = dispatcher.graph.kinds_mentioned(fix.said, self.node.operation.path)
            for spot in (s for s in fix.spots if s not in draft.refs or s[0] != "path"):
                known = draft.refs.get(spot)
                if known is None:
                    yield from self._referring(draft, spot)
                if kinds and not (known and known.kinds[:1] == kinds[:1]):
                    yield from self._referring(draft, spot, kinds)

    def _referring(self, draft: Draft, spot: Spot, kinds: tuple[str, ...] = ()) -> Iterator[Draft]:
        """The draft with one more of its values taken from a resource."""
        names = [key for key in spot[1:] if isinstance(key, str)]
        if not names or not is_key(draft.inputs.get(spot)):
            return
        need = self.dispatcher.graph.need_at(self.node, spot, loosely=True) or Need((), names[-1])
        if kinds:
            need = Need(kinds, next((w for w in words(names[-1])[::-1] if w in KEY_WORDS), "id"))
        if need.kinds or any(self.dispatcher.inventory.mentions(need)):
            uniques = {s: unique for s, unique in draft.uniques.items() if s != spot}
            yield replace(draft, refs={**draft.refs, spot: need}, uniques=uniques)

    def _rebound(self, attempt: Attempt) -> Iterator[Draft]:
        """The same request with other keys, and then with other resources."""
        draft, inventory = attempt.draft, self.dispatcher.inventory
        options: list[list[Draft]] = []
        for spot, pick in attempt.binding.picks.items():
            if spot in attempt.binding.inherited or spot not in draft.refs:
                continue
            need = draft.refs[spot]
            shifted = []
            if spot[-1] in self.node.keys or not inventory.known_good(attempt, spot):
                for shift in range(1, len(inventory.key_fields(pick.resource, need, False))):
                    shifted.append(replace(draft, key_choice={**draft.key_choice, spot: shift}))
            moved = [
                replace(draft, resources={**draft.resources, spot: other})
                for other in self._others(need, pick.resource, draft, spot)
            ]
            # Another parent seldom helps, while the child's own key is still unknown.
            options += [shifted[:3], moved[: 0 if _unbound(attempt) else 6]]
        for spot, _ in draft.inputs.walk():
            if spot not in draft.refs and len(spot) < 4:
                options.append(list(self._referring(draft, spot)))
        for index in range(6):
            yield from (row[index] for row in options if index < len(row))

    def _others(self, need: Need, used: Resource, draft: Draft, spot: Spot) -> list[Resource]:
        may_refer = self.dispatcher.guard.may_refer
        found = []
        for kind in need.kinds:
            usable = [r for r in self.dispatcher.inventory.usable(kind) if r is not used]
            # One that other requests have changed is likelier to be in the state that is needed.
            own = sorted((r for r in usable if r.own), key=lambda r: -len(r.writes) - len(r.fields))
            found += own[:3] + [r for r in usable if not r.own and may_refer(draft, spot, r)][:2]
        return found

    def _blind(self, attempt: Attempt) -> Iterator[tuple[Spot, Inputs]]:
        """One change at a time, for a server that does not say what is wrong."""
        draft, inputs, cases = attempt.draft, attempt.binding.inputs, self.cases
        if attempt.exchange.status == 404 and (unbound := _unbound(attempt)):
            for spot in unbound:  # no other input would make that resource exist
                first = "1" if isinstance(inputs.get(spot), str) else 1
                for value in (first, cases.value_for(inputs, spot, 1)):
                    if value is not ABSENT:
                        yield spot, inputs.with_value(spot, value)
            return
        free = [
            (spot, value)
            for spot, value in inputs.walk()
            if not isinstance(value, dict | list)
            and spot not in draft.uniques
            and not (spot[0] == "path" and spot in attempt.binding.picks)
        ][:12]
        added = [(s, v) for s, v in cases.additions(inputs) if s[0] not in ("header", "cookie")]
        for variant in (1, 2, 3):
            for spot, value in added[(variant - 1) * 8 : variant * 8]:
                yield spot, inputs.with_value(spot, value)
            for spot, value in free:
                other = cases.value_for(inputs, spot, variant)
                if variant == 2 and isinstance(value, str) and spot[0] == "path":
                    other = "1"
                if other is not ABSENT and other != value:
                    yield spot, inputs.with_value(spot, other)


def _key(draft: Draft) -> str:
    """What tells two drafts apart. The stand-ins do not."""
    inputs = draft.inputs
    for spot in (*draft.refs, *draft.uniques):
        inputs = inputs.with_value(spot, None)
    resources = [id(home) for home in draft.resources.values()]
    return repr(
        (inputs, draft.refs, list(draft.uniques), draft.key_choice, resources, draft.one_shot)
    )


def _unbound(attempt: Attempt) -> list[Spot]:
    """The IDs in the path that no resource gave."""
    return [spot for spot in attempt.unbound() if spot[0] == "path"]


def _progress(attempt: Attempt) -> int:
    """How far into the handler a refusal came from."""
    return _PROGRESS.get(attempt.exchange.status, 2)
