"""A repeated PUT, or a request repeated with its Idempotency-Key, has a second effect."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import anyio

from ...core.case import ABSENT, spot_name
from ...core.recipe import Expectation
from ...fuzzer.graph import Effect
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.nonces import is_nonce
from ..resources.draft import Attempt, Draft
from ..trials.fields import all_varied, is_bookkeeping, is_money, settable
from ..trials.lab import Lab, Trial
from ..trials.rows import Row, Subject, discard
from ..trials.signs import Reading, fields_in, repeats, sent_for
from .check import Check

NOT_IDEMPOTENT = FindingKind(
    "not_idempotent",
    "error",
    "A client that gets no answer sends the request again. Make a PUT set its values, and not add "
    "to them. Store an idempotency key with its answer, in the transaction that does the work, and "
    "give a repeat that answer.",
)
_A_RECORD = re.compile(r"(?i)histor|event|audit|log|activit|change|timeline")  # of each request
_SETTLING = 1.5  # seconds, so that what the first request did late is not blamed on the second


def trials(lab: Lab) -> Iterator[Trial]:
    for subject in lab.writes:
        node = subject.node
        has_key = node.endpoint in lab.subjects and _with_key(lab, subject.draft) is not None
        is_put = node.operation.method == "PUT" and subject.updates
        if has_key and subject.creates:
            yield Trial(node.endpoint, partial(_create_twice, lab, subject))
        elif is_put or (has_key and subject.kind and node.effect is not Effect.DELETE):
            yield Trial(node.endpoint, partial(_write_twice, lab, subject))


def _with_key(lab: Lab, draft: Draft) -> Draft | None:
    """With an idempotency key, if it takes one. An ID for tracing promises nothing."""
    cases, operation = lab.dispatcher.drafter.cases(draft.node), draft.node.operation
    prose = {p.name: p.description for p in operation.parameters}
    for spot, value in (*draft.inputs.walk(), *cases.additions(draft.inputs)):
        said = f"{spot[-1]} {prose.get(str(spot[-1]), '')}".lower()
        if is_nonce(spot) and ("idempot" in said or "token" in str(spot[-1]).lower()):
            keyed = draft.with_inputs(draft.inputs.with_value(spot, value))
            return (
                keyed
                if spot in keyed.uniques
                else lab.dispatcher.drafter.made_unique(keyed, (spot,))
            )
    return None


def _again(first: Attempt) -> Draft:
    return replace(first.repeated("it is sent again"), uniques={}, one_shot=False)


async def _create_twice(lab: Lab, subject: Subject) -> None:
    dispatcher, draft = lab.dispatcher, _with_key(lab, subject.draft)
    noun = dispatcher.inventory.noun(str(subject.node.makes))
    for is_last in (False, True) if draft else ():
        assert draft
        first, one = await dispatcher.send(draft)
        second, other = await dispatcher.send(_again(first)) if first.succeeded else (first, None)
        await discard(dispatcher, [row for row in (other, one) if row])
        if not repeats(noun, first, second):
            return
        if is_last:
            key = next(spot_name(spot) for spot in draft.uniques if is_nonce(spot))
            cause = f"the same request with the same {key} made a second {' '.join(noun) or 'row'}"
            symptom = Symptom(NOT_IDEMPOTENT.name, "an idempotency key is ignored", cause=cause)
            story = [("The first request", first), ("The same again", second)]
            expect = Expectation(sign="repeats", noun=noun)
            lab.report(Candidate(symptom, second, shown=[first], expect=expect, story=story))


async def _write_twice(lab: Lab, subject: Subject) -> None:
    is_suspect = await _second_effect(lab, subject, 0)
    if is_suspect and (found := await _second_effect(lab, subject, _SETTLING)):
        lab.report(found)


async def _second_effect(lab: Lab, subject: Subject, settling: float) -> Candidate | None:
    async with subject.row() as row:
        first = await _first(lab, subject, row)
        await anyio.sleep(settling)
        before = await row.read() if first else None
        second = await row.send(_again(first)) if first and before else None
        after = await row.read() if second and second.succeeded else None
    field = _moved(row, before, second, after) if before and second and after else ""
    if not (field and first and before and second and after):
        return None
    name, quote = spot_name(("body", *fields_in(after.row)[field][0])), lab.quote
    moved = f"{name} went from {quote(before.get(field))} to {quote(after.get(field))}"
    if isinstance(after.get(field), list):
        moved = f"{name} grew from {len(before.get(field))} items to {len(after.get(field))}"
    keyed = any(map(is_nonce, first.draft.uniques)) and subject.node.operation.method != "PUT"
    title = "an idempotency key is ignored" if keyed else "a repeated PUT has a second effect"
    return Candidate(
        Symptom(NOT_IDEMPOTENT.name, title, cause=f"with the very same request again, {moved}"),
        second,
        [first],
        after=after.attempt,
        shown=[before.attempt],
        expect=Expectation(sign="changes", field=field, noun=row.noun),
        story=[
            ("After the first request", before.attempt),
            ("The same again", second),
            ("After the second", after.attempt),
        ],
    )


async def _first(lab: Lab, subject: Subject, row: Row) -> Attempt | None:
    """With as many of its fields as it accepts, since any may be the one that adds up."""
    plain = _with_key(lab, row.draft) or row.draft
    fields = settable(lab.dispatcher, plain, row.noun) if subject.updates else []
    for draft in ([all_varied(lab.dispatcher, plain, fields, {})] if fields else []) + [plain]:
        if (attempt := await row.send(draft)) and attempt.succeeded:
            return attempt
    return None


def _moved(row: Row, before: Reading, write: Attempt, after: Reading) -> str:
    """A list that has grown, or a number or text that has added up. Versions and logs may."""
    for name, (at, value) in fields_in(after.row).items():
        was, said = before.get(name), str(at[-1])
        if (
            was == value
            or isinstance(value, bool)
            or type(was) is not type(value)
            or is_bookkeeping(said)
        ):
            continue
        if isinstance(value, list):
            if len(value) > len(was) and not _A_RECORD.search(said):
                return name
        elif is_money(said):
            return name
        elif (sent := sent_for(write, row.noun, name)) is not ABSENT:
            is_text = isinstance(value, str)
            if not is_text or value.count(str(sent)) > was.count(str(sent)):
                return name
    return ""


CHECK = Check(NOT_IDEMPOTENT, trials=trials)
