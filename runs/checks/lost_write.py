"""An accepted write of a field reads back as it was before.

A value that comes back changed in any way has been normalised, and is not lost.
"""

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from ...core.case import ABSENT
from ...core.operation import Json
from ...core.recipe import Expectation
from ...fuzzer.graph.words import plain
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.rows import own_part
from ..resources.draft import Attempt, Draft, UnsentError
from ..trials.fields import Field, all_varied, settable, varied
from ..trials.lab import Lab, Trial
from ..trials.rows import Row, Subject, discard, reader_of
from ..trials.signs import CATCH_UP, Reading, agree, settled
from .check import Check

LOST_WRITE = FindingKind(
    "lost_write",
    "error",
    "Store this field in the update: look for a list of columns that lacks it, a missing commit, "
    "or a test that takes false and 0 for absent. If it cannot be changed, refuse the request, or "
    "take it out of the schema.",
)
_NOT_MEANT_TO_STICK = re.compile(
    r"(?i)ignor|read[- ]?only|immutable|deprecated|no effect"
    r"|(not|n't) (be )?(chang|updat|modif|stor|sav|persist)|only .{0,80}(modif|updat|chang)"
    r"|(computed|calculated|derived|generated|set) (by|from|automatically)"
    r"|(after|until|once|pending) .{0,40}(confirm|verif|approv)"
)
_MASKED = re.compile(r"\*{3}|•{3}")
_QUEUED = 5.0  # seconds to wait after a 202, which promises no time
_MOST_FINDINGS, _MOST_VALUES = 5, 4
_BESIDE_OTHERS = 1.0  # seconds to wait for one field, where the write's other fields show at once


def trials(lab: Lab) -> Iterator[Trial]:
    for subject in lab.writes:
        if subject.updates:
            yield Trial(subject.node.endpoint, _Writes(lab, subject).run)


class _Writes:
    def __init__(self, lab: Lab, subject: Subject) -> None:
        self._lab, self._subject, self._dispatcher = lab, subject, lab.dispatcher
        self._patience = CATCH_UP
        self._is_late = True  # no field has been seen to show at once

    async def run(self) -> None:
        async with self._subject.row() as row:
            before = await row.read()
            fields = self._fields(row, before) if before else []
            if before is None or not fields:
                return
            # Together first: a field may count only where another has a certain value.
            suspects, now = await self._lost(row, before, fields)
            stuck = [field for field in fields if suspects is not None and field not in suspects]
            if suspects is None:
                suspects = []
                for field in fields:
                    lost, now = await self._lost(row, now, [field])
                    suspects += lost or []
                    stuck += [field] if lost == [] else []
            emptied = [field for field in fields if await self._emptied(row, field)]
        for field in suspects[:_MOST_FINDINGS]:
            if await self._is_for_clients(row, field):
                await self._confirm(field, is_alone=not stuck)
        for field in emptied[:_MOST_FINDINGS]:
            await self._confirm_emptied(field)

    def _fields(self, row: Row, before: Reading) -> list[Field]:
        operation, cases = row.draft.node.operation, self._dispatcher.drafter.cases(row.draft.node)
        prose = re.split(r"(?<=[.!])\s", f"{operation.summary}. {operation.description[:2000]}")
        warnings = [sentence for sentence in prose if _NOT_MEANT_TO_STICK.search(sentence)]
        fields = settable(self._dispatcher, row.draft, row.noun)

        def named_in(sentence: str) -> list[Field]:
            return [
                it
                for it in fields
                if re.search(rf"(?i)\b{re.escape(str(it.spot[-1]))}\b", sentence)
            ]

        def is_exempt(field: Field) -> bool:
            inputs = row.draft.inputs.with_value(field.spot, before.get(field.name))
            schema = cases.schema_at(inputs, field.spot)
            if schema.get("deprecated") or _NOT_MEANT_TO_STICK.search(
                schema.get("description", "")
            ):
                return True
            for sentence in warnings:  # "Only a and b are changed", "c is ignored"
                named = named_in(sentence)
                if named and (field in named) != ("only" in sentence.lower()):
                    return True
            return bool(_MASKED.search(str(before.get(field.name))))

        return [it for it in fields if it.name in before.values and not is_exempt(it)]

    async def _lost(
        self, row: Row, before: Reading, fields: list[Field]
    ) -> tuple[list[Field] | None, Reading]:
        """Those that read back as before, or None if the write was refused. Also the row now."""
        write = await row.send(all_varied(self._dispatcher, row.draft, fields, before.values))
        if write is None or not write.succeeded:
            return None, before
        sent = [it for it in fields if not self._sends(write, it, before.get(it.name))]

        def unchanged(after: Reading) -> list[Field]:
            return [field for field in sent if after.get(field.name) == before.get(field.name)]

        after, is_queued = await row.read(), write.exchange.status == 202
        if is_queued:
            self._patience = _QUEUED
        elif after and len(unchanged(after)) < len(sent):
            self._patience, self._is_late = _BESIDE_OTHERS, False
        if after and unchanged(after):
            after = await settled(row.read, lambda it: not unchanged(it), self._patience)
        if is_queued and after and sent and unchanged(after) == sent:
            why = f"it answered 202, and nothing of it showed within {_QUEUED:g} s"
            self._lab.context.unchecked.append(f"lost_write at {row.draft.node.endpoint}: {why}.")
            raise UnsentError(why)
        return (unchanged(after), after) if after and after.row else (None, before)

    def _sends(self, write: Attempt, field: Field, value: Json) -> bool:
        """Whether a write leaves a field out, or gives it this very value."""
        sent = write.binding.inputs.get(field.spot)
        return sent is ABSENT or agree(sent, value)

    async def _is_for_clients(self, row: Row, field: Field) -> bool:
        """A schema that also has the server's own fields, such as the ID, says nothing of which a
        client may set. Then a create must be seen to set this one."""
        draft, dispatcher = row.draft, self._dispatcher
        at = ("body", *own_part(draft.inputs.body, row.noun)[0])
        declared = dispatcher.drafter.cases(draft.node).schema_at(draft.inputs, at)
        if not any(
            plain(it).startswith(("created", "updated")) or it == "id"
            for it in declared.get("properties", ())
        ):
            return True
        kind = dispatcher.graph.kinds[row.resource.kind] if row.resource else None
        for create in self._lab.context.known.drafts(kind.makers if kind else ())[:1]:
            same = [it for it in settable(dispatcher, create, row.noun) if it.name == field.name]
            others = islice(varied(dispatcher, create, same[0], None), 2) if same else ()
            stored = [await self._is_stored(other, same[0]) for other in others]
            return bool(stored) and all(stored)
        return False

    async def _is_stored(self, create: Draft, field: Field) -> bool:
        with contextlib.suppress(UnsentError):
            attempt, made = await self._dispatcher.send(create)
            if made and made.own:
                read = await Row(
                    self._dispatcher, create, made, reader_of(self._dispatcher, made)
                ).read()
                await discard(self._dispatcher, [made])
                return read is not None and self._sends(attempt, field, read.get(field.name))
        return False

    async def _confirm(self, field: Field, *, is_alone: bool) -> None:
        """On a fresh row, with other values. If any sticks, the first was only normalised."""
        async with self._subject.row() as row:
            before, found = await row.read(), None
            present = before.get(field.name) if before else ABSENT
            drafts = list(islice(varied(self._dispatcher, row.draft, field, present), _MOST_VALUES))
            for index, draft in enumerate(drafts[::-1] if before else ()):
                assert before
                patience = self._patience if index == len(drafts) - 1 else 0
                found = await self._unchanged(row, before, draft, field, patience) or found
                if (now := await row.read()) is None or now.get(field.name) != present:
                    return
        if found and not (is_alone and await self._was_cached(field, present)):
            self._lab.report(found)

    async def _was_cached(self, field: Field, present: Json) -> bool:
        """Where nothing at all shows, the read before the write may have filled a cache."""
        async with self._subject.row() as row:
            draft = next(varied(self._dispatcher, row.draft, field, present), None)
            write = await row.send(draft) if draft and row.resource else None
            after = await row.read() if write and write.succeeded else None
            return bool(write and after and self._sends(write, field, after.get(field.name)))

    async def _confirm_emptied(self, field: Field) -> None:
        async with self._subject.row() as row:
            if found := await self._emptied(row, field):
                self._lab.report(found)

    async def _emptied(self, row: Row, field: Field) -> Candidate | None:
        """Code that asks `if value:` stores true and 5, and loses false and 0."""
        cases = self._dispatcher.drafter.cases(row.draft.node)
        present = cases.value_for(row.draft.inputs, field.spot)
        if not isinstance(present, int | float):
            return None
        falsy = row.draft.changing(field.spot, type(present)(), f"{field} is false or 0")
        if cases.violation(falsy.inputs) and not cases.violation(row.draft.inputs):
            return None
        # A lower limit of the server's own may be a usual value, so it first gets a larger one.
        truthy = True if type(present) is bool else 2 * abs(present) + 13
        first = row.draft.changing(field.spot, truthy, f"{field} is set")
        write = await row.send(first)
        # Where other fields show at once, so does this one, unless it was normalised.
        patience = self._patience if self._is_late else 0
        read = partial(settled, row.read, lambda it: agree(it.get(field.name), truthy))
        before = await read(patience) if write and write.succeeded else None
        if write is None or before is None or not agree(before.get(field.name), truthy):
            return None
        if found := await self._unchanged(row, before, falsy, field, self._patience):
            found.before = [write]
        return found

    async def _unchanged(
        self, row: Row, before: Reading, draft: Draft, field: Field, patience: float
    ) -> Candidate | None:
        write, was = await row.send(draft), before.get(field.name)
        if write is None or not write.succeeded or self._sends(write, field, was):
            return None
        after = await settled(row.read, lambda it: it.get(field.name) != was, patience)
        if after is None or after.get(field.name) != was:
            return None
        quote, status = self._lab.quote, write.exchange.status
        sent = quote(write.binding.inputs.get(field.spot))
        cause = f"{field} was sent as {sent} and got {status}, but still reads {quote(was)}"
        return Candidate(
            Symptom(LOST_WRITE.name, f"an accepted change of {field} is lost", field.name, cause),
            write,
            after=after.attempt,
            shown=[before.attempt],
            expect=Expectation(sign="loses", field=field.name, noun=row.noun),
            story=[("Before", before.attempt), ("The write", write), ("Read back", after.attempt)],
        )


CHECK = Check(LOST_WRITE, trials=trials)
