"""The search for one endpoint's first working request: best first, steered by the refusals."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice, takewhile
from typing import NamedTuple

from ...core.capture import is_key
from ...core.case import ABSENT, Inputs, Spot, spot_name
from ...fuzzer.cases import OperationCases
from ...fuzzer.graph import Need, Node
from ...fuzzer.graph.entities import PATH, URL
from ...fuzzer.graph.words import KEY_WORDS, words
from ...fuzzer.hints import Repair, Repairer, gist, media_types_asked
from ...fuzzer.values.shapes import members
from ..ledger.serials import is_wide
from ..resources.changes import Watch
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, Resource, State, UnsentError, counts_as_reached
from .borrowing import left_as_it_was
from .guesses import guesses
from .seen import seen_needs, seen_values
from .tokens import with_tokens

NO_MAKER = "could only name an existing row, since no operation makes one"
_FINAL = frozenset({0, 405, 429, 501, 502, 503, 504})  # no other input would help
_MOST_KEPT = 12
_MOST_OBJECTIONS = 120  # they cost no request
# The cheapest draft is tried next. What each sort of change adds, and each further one of its sort:
_NEXT_START = 2.5
_GUARDS_OFFER, _NEXT_ALTERNATIVE = 0.02, 0.01
_LIKELY, _REPAIR, _NEXT_REPAIR = 0.5, 1, 0.7
_OTHER_ID, _NEXT_ID = 1.5, 0.8
_GUESS, _NEXT_GUESS = 4, 0.5
_SETBACK = 2  # for all that follows a refusal which got no further
_PROGRESS = {415: 0, 406: 0, 401: 0, 400: 1, 422: 1, 403: 2, 404: 2, 409: 3, 412: 1, 428: 1}


class _Try(NamedTuple):
    may_wait: bool  # each side of an either-or is tried before any of them is followed
    cost: float
    order: int
    draft: Draft
    changed: tuple[Spot, ...]  # since the refusal that it follows
    depth: int  # how many refusals it has got past


class Search:
    def __init__(self, dispatcher: Dispatcher, watch: Watch, node: Node) -> None:
        self.dispatcher, self.known = dispatcher, dispatcher.known
        self.node = node
        self.objection = ""  # why nothing could be sent, if nothing could
        self.heard: set[tuple[int, str]] = set()  # each refusal's status and gist
        self.blamed: tuple[Spot, ...] = ()  # by the furthest refusal
        self.documented = node.operation  # the node's own may come to have another media type
        self._watch = watch
        self._furthest = 0  # the depth of `best`
        self._tried: set[str] = set()
        self._too_early: set[str] = (
            set()
        )  # tried while an ID, or evidence for the guard, was lacking
        self._queue: list[_Try] = []
        self._order = count(0, -1)
        self._depth = 0  # of what is pushed now

    @property
    def cases(self) -> OperationCases:
        return self.dispatcher.drafter.cases(self.node)

    @property
    def best(self) -> Attempt | None:
        return self.known.closest.get(self.node.endpoint)

    @property
    def came_too_early(self) -> bool:
        return bool(self._too_early)

    async def run(self, tries: int) -> Attempt | None:
        """Starts again from its best and from the beginning, since there are new rows, and goes
        on with what it had no tries left for."""
        self._tried -= self._too_early
        left = enumerate(heapq.nsmallest(_MOST_KEPT, self._queue))
        self._queue = [step._replace(cost=_GUESS + n * _NEXT_GUESS) for n, step in left]
        starts = enumerate(chain([self.best.draft] if self.best else [], self._starts()))
        self._start(islice(starts, 1), self._furthest)
        return await self._work(tries, set(), starts)

    def _start(self, starts: Iterable[tuple[int, Draft]], depth: int) -> None:
        self._depth = depth
        for index, draft in starts:
            if index < 2:
                self._tried.discard(_key(draft))
            self._push(draft, index * _NEXT_START)

    async def run_in(self, state: State, tries: int) -> Attempt | None:
        """Its best so far, for a resource in that state. It goes on only from a new refusal."""
        assert self.best
        draft = replace(self.best.draft, state=state, resources={}, one_shot=False)
        waiting, self._queue, self._depth = self._queue, [], self._furthest
        self._push(draft, 0)
        try:
            return await self._work(tries, set(self.heard))
        finally:
            self._queue = waiting

    async def _work(
        self, tries: int, gists: set[tuple[int, str]], starts: Iterable[tuple[int, Draft]] = ()
    ) -> Attempt | None:
        """The other `starts` are made only once the first has failed."""
        stale, steers = 0, _MOST_OBJECTIONS
        for turn in count():
            if turn == 1:
                self._start(starts, 0)
            if not (self._queue and tries and steers) or stale >= max(4, tries // 2):
                break
            step = heapq.heappop(self._queue)
            draft, self._depth = step.draft, step.depth
            if (key := _key(draft)) in self._tried:
                continue
            self._tried.add(key)
            try:
                attempt = await self._send(draft)
            except UnsentError as error:
                self.objection = self.objection or str(error)
                self._too_early.add(key)
                self._steer(draft, error, step.cost)
                steers -= 1
                continue
            if counts_as_reached(attempt):
                return attempt
            if draft.refs.keys() - attempt.binding.picks.keys():
                self._too_early.add(key)
            tries, stale = tries - 1, stale + 1
            said = (attempt.exchange.status, gist(attempt.exchange, attempt.binding.inputs))
            if said not in gists:
                stale = 0
                await self._follow(attempt, step, first=not gists)
                gists.add(said)
                self.heard.add(said)
            else:
                self._note_closed(attempt, tuple(set(step.changed) & set(self.blamed)))
            if attempt.exchange.status in _FINAL:
                break
        return None

    async def _send(self, draft: Draft) -> Attempt:
        if not self.best and (why := await _only_others_rows(self.dispatcher, draft)):
            raise UnsentError(why)
        attempt = await self.dispatcher.attempt(draft)
        refused = 400 <= attempt.exchange.status < 500
        if not refused and not await left_as_it_was(self.dispatcher, self._watch, attempt):
            raise UnsentError(self.known.skipped[self.node.endpoint])
        return attempt

    def _starts(self) -> Iterator[Draft]:
        dispatcher, node = self.dispatcher, self.node
        if node.endpoint in self.known.settings:
            yield self.known.settings[node.endpoint]
            return
        for index, inputs in enumerate(_first_tries(self.cases)):
            draft = dispatcher.drafter.first(node, inputs)
            if node.makes and not node.chooses_key and index < 2:
                yield from self._marked(draft)
            new = dispatcher.drafter.creating(draft) if node.chooses_key else None
            if new is None:
                yield draft
                yield from self._as_recorded(draft) if index < len(self.cases.recorded) else ()
                in_path = {spot: need for spot, need in draft.refs.items() if spot[0] == "path"}
                if len(in_path) < len(draft.refs):  # the document's own example may be what works
                    yield replace(draft, refs=in_path)
            elif self.known.creating.keys() & dispatcher.graph.key_makers(node):
                yield from (draft, new)
            else:
                yield new

    def _as_recorded(self, draft: Draft) -> Iterator[Draft]:
        """A value that looks as if it must be unique, such as a `code`, may have to stay."""
        spots = [spot for spot in draft.uniques if spot[0] == "body"]
        for kept in (*([spot] for spot in spots[:3]), *([spots] if spots[1:] else [])):
            yield replace(
                draft, uniques={s: it for s, it in draft.uniques.items() if s not in kept}
            )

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

    def _push(
        self, draft: Draft, cost: float, spots: tuple[Spot, ...] = (), at_once: bool = False
    ) -> None:
        step = _Try(not at_once, cost, next(self._order), draft, spots, self._depth)
        heapq.heappush(self._queue, step)

    async def _follow(self, attempt: Attempt, step: _Try, first: bool) -> None:
        exchange = attempt.exchange
        if self.node.endpoint in self.known.settings:
            self.known.closest[self.node.endpoint] = attempt
            for other in filter(None, [self.known.narrow_setting(self.node.endpoint)]):
                self._push(other, step.cost)
            return
        seen = partial(seen_values, self.dispatcher.inventory, self.node)
        repairer = Repairer(self.cases, attempt.binding.inputs, seen)
        fixes = repairer.repairs(exchange)
        advanced = self._note(attempt, step, fixes)
        floor = min(step.cost, 0) - 1 if advanced else step.cost + _SETBACK
        settled = attempt.sent_draft()
        carrying = await with_tokens(self.dispatcher, attempt)
        for index, other in enumerate([*self._relabelled(attempt), *carrying]):
            self._push(other, floor + _LIKELY + index * _NEXT_REPAIR)
        for index, fix in enumerate(fixes):
            for repaired in self._repaired(settled, fix):
                self._push(
                    repaired, floor + _REPAIR + index * _NEXT_REPAIR, fix.spots, fix.is_one_side
                )
        for index, other in enumerate(self._named_otherwise(attempt, fixes)):
            self._push(other, floor + _OTHER_ID + index * _NEXT_ID)
        if exchange.status in (403, 404, 409, 410) or exchange.status >= 500 or not fixes:
            for index, other in enumerate(islice(self._rebound(attempt), 12)):
                self._push(other, floor + _OTHER_ID + index * _NEXT_ID)
        if exchange.status != 401 and (first or advanced):
            for index, (spot, inputs) in enumerate(
                islice(guesses(self.cases, attempt, repairer), 60)
            ):
                guess = self._grown(settled, inputs, spot)
                self._push(guess, floor + _GUESS + index * _NEXT_GUESS, (spot,))

    def _note(self, attempt: Attempt, step: _Try, fixes: list[Repair]) -> bool:
        """Keeps the furthest refusal. Returns whether this one is a step forward."""
        best, blamed = self.best, fixes[0].spots if fixes else ()
        # A complaint about the very value that was just changed is a step sideways.
        sideways = bool(fixes) and bool(step.changed) and set(blamed) <= set(step.changed)
        was_absent = best and any(best.binding.inputs.get(s) is ABSENT for s in step.changed)
        sideways &= not was_absent
        back = best is not None and _progress(attempt) < _progress(best)
        back |= best is not None and bool(step.draft.key_choice) and attempt.exchange.status == 404
        further = best is None or _progress(attempt) > _progress(best)
        if further or not (back or sideways or step.depth < self._furthest):
            self.known.closest[self.node.endpoint] = attempt
            self._furthest, self.blamed = step.depth, blamed
        self._note_closed(attempt, blamed)
        self._depth = step.depth + (not back and not sideways)
        return not back and not sideways

    def _note_closed(self, refused: Attempt, spots: tuple[Spot, ...]) -> None:
        """Tells the guard where a create's values were refused, though no enum rules them out."""
        inputs, evidence = refused.binding.inputs, self.dispatcher.guard.evidence
        for spot in spots if self.node.makes else ():
            if is_key(inputs.get(spot)) and not members(self.cases.schema_at(inputs, spot)):
                evidence.closed.setdefault(self.node.endpoint, set()).add(spot)

    def _relabelled(self, attempt: Attempt) -> Iterator[Draft]:
        """For a 415: the operation takes the media type that the server names."""
        node, draft = self.node, attempt.sent_draft()
        known = [body.media_type for body in node.operation.bodies]
        for media in media_types_asked(attempt.exchange)[:2] if known else ():
            if media not in known:
                body = replace(node.operation.bodies[0], media_type=media)
                node.operation = replace(node.operation, bodies=(*node.operation.bodies, body))
            yield draft.with_inputs(replace(draft.inputs, media_type=media))

    def _named_otherwise(self, attempt: Attempt, fixes: list[Repair]) -> Iterator[Draft]:
        """The same resources by another key or by their link, and another for one named twice."""
        draft, picks = attempt.draft, attempt.binding.picks
        blamed = {spot for fix in fixes for spot in fix.spots}
        for spot, need in draft.refs.items() if not draft.key_choice else ():
            pick = picks.get(spot)
            if pick and self.dispatcher.inventory.displaced(pick.resource, need):
                yield replace(draft, key_choice={spot: 1})
            if pick is None or spot[0] == "path":
                continue
            kin = sum(pick.resource in it.resource.lineage() for it in picks.values())
            if not need.role and kin > 1:
                yield replace(draft, refs={**draft.refs, spot: replace(need, role=need.name)})
            is_text = isinstance(attempt.binding.inputs.get(spot), str)
            for spelling in (PATH, URL, "") if is_text and (spot in blamed or not fixes) else ():
                yield replace(draft, refs={**draft.refs, spot: replace(need, spelled_as=spelling)})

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
            draft = replace(draft, demanded=draft.demanded.union(fix.demanded))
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
            for spot in fix.spots:
                if spot[0] == "path" and (spot in draft.refs or self.node.writes):
                    continue  # a write's path takes the rows that the graph says, and no others
                known = draft.refs.get(spot)
                if known is None:
                    yield from self._referring(draft, spot)
                if kinds and not (known and known.kinds[:1] == kinds[:1]):
                    yield from self._referring(draft, spot, kinds)
                for need in islice(seen_needs(dispatcher.inventory, spot), 2):
                    uniques = {s: unique for s, unique in draft.uniques.items() if s != spot}
                    yield replace(draft, refs={**draft.refs, spot: need}, uniques=uniques)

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
            options += [shifted[:3], moved[: 0 if attempt.unbound_in_path() else 6]]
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
            own = [r for r in usable if r.own and not (used.own and r.kind == used.kind)]
            found += own[:1] + [r for r in usable if not r.own and may_refer(draft, spot, r)][:2]
        return found


def _first_tries(cases: OperationCases) -> Iterator[Inputs]:
    if cases.first_start:
        yield cases.first_start
        yield from cases.starts()[1:]


def _key(draft: Draft) -> str:
    """What tells two drafts apart. The stand-ins do not."""
    inputs = draft.inputs
    for spot in (*draft.refs, *draft.uniques, *draft.tokens):
        inputs = inputs.with_value(spot, None)
    rows = [id(home) for home in draft.resources.values()], str(draft.state), draft.one_shot
    shapes = {spot: (unique.prefix[:1], unique.suffix) for spot, unique in draft.uniques.items()}
    return repr(
        (inputs, draft.refs, shapes, draft.key_choice, rows, sorted(draft.demanded, key=str))
    )


async def _only_others_rows(dispatcher: Dispatcher, draft: Draft) -> str:
    """Why a write is not worth sending: its path must name a row, and all are somebody else's."""
    node, inventory = draft.node, dispatcher.inventory
    if not node.writes or node.chooses_key or not dispatcher.guard.enabled:
        return ""
    # Above a kind that can be made, the parent comes with the run's own row.
    kinds, needs = dispatcher.graph.kinds, reversed(node.path_needs.items())
    unmade = takewhile(lambda pair: not any(kinds[k].makers for k in pair[1].kinds), needs)
    spots = [("path", n) for n, need in unmade if any(map(inventory.usable, need.kinds))]
    if not spots:
        return ""
    binding = await dispatcher.binder.bind(draft)
    unbound = draft.refs.keys() - binding.picks.keys() - binding.inherited
    return next((f"{spot_name(spot)} {NO_MAKER}" for spot in spots if spot in unbound), "")


def _progress(attempt: Attempt) -> int:
    """How far into the handler a refusal came from."""
    return -1 if attempt.unbound_in_path() else _PROGRESS.get(attempt.exchange.status, 2)
