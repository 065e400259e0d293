"""Sends conflicting writes at one instant, and checks what the same writes uphold one by one."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...core.case import Spot
from ...core.progress import Progress
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.words import plain, words
from ...target.client import HaltError
from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.nonces import renewed
from ..reach.growth import optional_parts, with_part
from ..resources.draft import Attempt, Draft
from ..resources.keys import at_top, key_names, target_of
from ..trials.fields import is_money
from ..trials.rows import Subject
from ..trials.signs import fields_in
from .check import Check

RACE = FindingKind(
    "race",
    "error",
    "Requests that overlap interfere. Make the check and the write one step: a unique constraint, "
    "a conditional update or a transaction with a row lock. Answer 409 to the loser.",
)
_AT_ONCE, _ROUNDS, _CONFIRMING_ROUNDS = 8, 2, 5
_HELD = frozenset({"balance", "stock", "remaining", "available", "credit", "fund", "point"})
_SLOWEST_MS = 1000  # a slower endpoint would use up the time for all the others


async def probe(context: RunContext, endpoints: Collection[str]) -> None:
    """One endpoint at a time, so that the requests in flight stay within --concurrency."""
    known, count = context.known, min(_AT_ONCE, context.options.load.concurrency)
    nodes = [draft.node for draft in known.drafts(endpoints) if draft.node.writes]
    nodes = [node for node in nodes if node.endpoint not in known.settings]
    if count < 2 or not context.options.races:
        return
    nodes.sort(key=lambda node: (not known.working[node.endpoint].one_shot, not node.makes))
    for index, node in enumerate(nodes):
        context.watcher.progress(Progress("races", index / len(nodes), node.endpoint))
        try:
            if known.reached[node.endpoint].exchange.latency_ms < _SLOWEST_MS:
                await context.dispatcher.each([node], _Race(context, count).run)
        except HaltError:
            context.out_of_time[RACE.name].update(it.endpoint for it in nodes[index:])
            raise


class _Race:
    def __init__(self, context: RunContext, count: int) -> None:
        self.context, self.dispatcher, self.count = context, context.dispatcher, count

    async def run(self, node: Node) -> None:
        dispatcher, draft = self.dispatcher, self.dispatcher.known.working[node.endpoint]
        once = node.endpoint in self.context.explorer.verifier.refuses_duplicates or draft.one_shot
        if node.makes and not dispatcher.graph.kinds[node.makes].deleters and not once:
            return  # it would only leave more rows behind
        if node.effect in (Effect.CREATE, Effect.ACTION) and not (draft.uniques or draft.refs):
            return  # nothing in it can conflict
        for _ in range(_ROUNDS if once else 1):
            if await self._identical(draft, once):
                return
        if node.operation.method == "PATCH" and node.subject:
            await self._lost_update(draft)
        if not once and (spending := await self._spending_all(node)):
            for _ in range(_ROUNDS):
                if await self._identical(spending, once=True):
                    return

    async def _spending_all(self, node: Node) -> Draft | None:
        """A withdrawal works many times in turn, unless it takes all that its row holds."""
        subject = Subject(self.context, self.dispatcher.known.reached[node.endpoint])
        sent = subject.draft.inputs.walk()
        spot = next(
            (s for s, it in sent if type(it) in (int, float) and is_money(str(s[-1]))), None
        )
        if spot is None or subject.kind is None or subject.updates:
            return None
        async with subject.row() as row:
            reading = await row.read()
        for at, value in fields_in(reading.row).values() if reading else ():
            if _HELD.intersection(words(str(at[-1]))) and type(value) in (int, float) and value > 0:
                draft = subject.draft.changing(spot, value, f"it takes the whole {at[-1]}")
                return replace(draft, one_shot=True)
        return None

    async def _at_once(self, draft: Draft) -> list[Attempt]:
        dispatcher = self.dispatcher
        dispatcher.inventory.release(draft.node.endpoint)
        aimed = await dispatcher.prepare(draft)
        requests = (renewed(aimed.request, dispatcher.serials) for _ in range(self.count))
        return await dispatcher.together([replace(aimed, request=it) for it in requests])

    async def _identical(self, draft: Draft, once: bool) -> bool:
        attempts = await self._at_once(draft)
        won = [attempt for attempt in attempts if attempt.succeeded]
        crashed = [attempt for attempt in attempts if attempt.exchange.status == 500]
        what = f"{self.count} identical requests arrive at once"
        if won:
            self.context.collector.tried.note_probe(draft.node.endpoint, "identical at once")
        if crashed and await self._sound_in_turn(draft):
            title = f"{len(crashed)} of {self.count} simultaneous requests got 500"
            cause = f"crashes when {what}"
            self._report(Symptom(RACE.name, title, "crash", cause), crashed[0], attempts)
            return True
        is_suspect = once and len(won) > 1 and _distinct(won)
        refusal = await self._sound_in_turn(draft, refuses=True) if is_suspect else None
        if refusal is None or (draft.one_shot and not await self._comes_again(draft)):
            return False
        title = f"{len(won)} of {self.count} simultaneous requests succeeded"
        repeat = f"a second {draft.node.endpoint}" if draft.one_shot else "a repeat"
        cause = f"{repeat} is refused when sent in turn, but not when {what}"
        found = self._report(Symptom(RACE.name, title, "repeat", cause), won[0], attempts)
        found.story = [
            ("In turn, a repeat is refused", refusal),
            ("At once, one succeeds", won[0]),
            ("And so does another", won[1]),
        ]
        return True

    async def _comes_again(self, draft: Draft) -> bool:
        """On a fresh row. A race does not come every time."""
        for _ in range(_CONFIRMING_ROUNDS):
            if sum(attempt.succeeded for attempt in await self._at_once(draft)) > 1:
                return True
        return False

    async def _sound_in_turn(self, draft: Draft, refuses: bool = False) -> Attempt | None:
        """The second of two such requests, if both were answered as they should be."""
        self.dispatcher.inventory.release(draft.node.endpoint)
        first, _ = await self.dispatcher.send(draft)
        repeat = replace(first.repeated("sent again"), allow_deleted=True)
        second, _ = await self.dispatcher.send(repeat)
        status = second.exchange.status
        is_sound = 400 <= status < 500 if refuses else 0 < status < 500
        return second if first.succeeded and is_sound else None

    async def _lost_update(self, base: Draft) -> None:
        """Two PATCHes of different fields must both take effect."""
        dispatcher, node = self.dispatcher, base.node
        keys = key_names(dispatcher.graph, node.subject)
        bare = base
        for spot, value in base.inputs.walk():
            if spot[0] == "body" and len(spot) > 1 and not isinstance(value, dict):
                bare = bare.with_inputs(bare.inputs.without(spot))
        writes: list[tuple[Spot, Draft]] = []
        for spot, value in optional_parts(dispatcher, bare):
            is_body_text = spot[0] == "body" and isinstance(value, str)
            if is_body_text and at_top(dispatcher.graph, node, spot):
                draft = with_part(dispatcher, bare, spot, value)
                draft = dispatcher.drafter.made_unique(draft, (spot,)) or draft
                if spot in draft.uniques and plain(str(spot[-1])) not in keys:
                    writes.append((spot, draft))
        if len(writes) < 2:
            return
        spots, drafts = zip(*writes[:2], strict=True)
        dispatcher.inventory.release(node.endpoint)
        read = await self._read_back([(await dispatcher.send(draft))[0] for draft in drafts], spots)
        for _ in range(_ROUNDS if read and read[1] else 0):
            attempts = await dispatcher.together([await dispatcher.prepare(d) for d in drafts])
            if (read := await self._read_back(attempts, spots)) and not read[1]:
                names = " and ".join(str(spot[-1]) for spot in spots)
                cause = f"one change is lost when {names} are changed at once"
                symptom = Symptom(RACE.name, "an update that got a 2xx was lost", "lost", cause)
                self._report(symptom, attempts[0], attempts).after = read[0]
                return
            if read:
                self.context.collector.tried.note_probe(node.endpoint, "different at once")

    async def _read_back(
        self, writes: Sequence[Attempt], spots: Sequence[Spot]
    ) -> tuple[Attempt, bool] | None:
        """A read of the resource, and whether it shows all that was written. None if unknown."""
        dispatcher, target = self.dispatcher, target_of(writes[0])
        if target is None or not all(write.succeeded for write in writes):
            return None
        reader = dispatcher.known.first_working(dispatcher.graph.kinds[target.kind].readers)
        draft = dispatcher.known.aimed_at(reader, target) if reader else None
        read = (await dispatcher.send(draft))[0] if draft else None
        if read is None or not read.succeeded:
            return None
        sent = (write.binding.inputs.get(spot) for spot, write in zip(spots, writes, strict=True))
        return read, all(str(value) in read.exchange.text for value in sent)

    def _report(self, symptom: Symptom, attempt: Attempt, attempts: Sequence[Attempt]) -> Candidate:
        others = [other for other in attempts if other is not attempt]
        return self.context.collector.add(Candidate(symptom, attempt, together=others))


def _distinct(won: list[Attempt]) -> bool:
    """False for an API that answers the losers of a create with the winner's row."""
    created = [attempt for attempt in won if attempt.exchange.status == 201]
    if won[0].draft.node.makes is None:
        return True
    return len(created) > 1 or len({attempt.exchange.body for attempt in won}) > 1


CHECK = Check(RACE, probe, under_load=True)
