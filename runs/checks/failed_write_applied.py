"""A write that was refused has changed something.

Each request gives all of its fields new values, and one of them a value that a handler may refuse
only after it has stored the others.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import TypeAlias

import anyio

from ...core.case import ABSENT, Spot, spot_name
from ...core.operation import Json
from ...core.recipe import Expectation
from ...fuzzer.graph import Effect
from ...fuzzer.values.shapes import members
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.nonces import is_nonce
from ..resources.draft import Attempt, Draft, Resource, UnsentError
from ..trials.fields import all_varied, is_bookkeeping, is_money, settable
from ..trials.lab import Lab, Trial
from ..trials.rows import Row, Subject, discard, list_with
from ..trials.signs import Reading, fields_in, is_refused, sent_for, stores_anyway
from .check import Check

FAILED_WRITE_APPLIED = FindingKind(
    "failed_write_applied",
    "error",
    "Check everything before the first change, or make the changes in one transaction that the "
    "refusal rolls back.",
)
_MOST_TRIES = 30
_SETTLING = 1.5  # seconds, so that what an earlier request did late is not blamed on this one
_DATE = re.compile(r"\d{4}(-\d\d-\d\d.*)")
_FAR = 10**9
Spoil: TypeAlias = Callable[[Draft], Draft | None]  # makes a valid request a bad one


def trials(lab: Lab) -> Iterator[Trial]:
    for subject in lab.writes:
        if subject.node.effect is Effect.DELETE:
            continue
        if subject.updates or subject.kind:
            yield Trial(subject.node.endpoint, partial(_on_a_row, lab, subject))
        if subject.creates:
            yield Trial(subject.node.endpoint, partial(_in_its_list, lab, subject), "list")


async def _on_a_row(lab: Lab, subject: Subject) -> None:
    """An update's own row, or the row that an action or a create takes from."""
    async with subject.row() as row:
        now = await row.read()
        if now is None or not (subject.updates or _sums(now)):
            return
        # An accepted write first, so that there is a value to go back from.
        accepted = _changed(lab, subject, row, now) if subject.updates else None
        first = await row.send(accepted) if accepted else None
        accepted = accepted if first and first.succeeded else None
        suspects, now = [], await row.read()
        for spoil in _spoils(lab, subject, row, now):
            write, after = await _try(lab, subject, row, now, spoil)
            if write and now and after and _leaked(subject, row, now, write, after):
                suspects.append(spoil)
            now = after or now
    for spoil in suspects[:2]:
        if found := await _confirm(lab, subject, spoil, is_second=accepted is not None):
            lab.report(found)
            return


def _changed(lab: Lab, subject: Subject, row: Row, now: Reading | None) -> Draft:
    fields = settable(lab.dispatcher, row.draft, row.noun) if subject.updates and now else []
    shown = [field for field in fields if now and field.name in now.values]
    return all_varied(lab.dispatcher, row.draft, shown, now.values if now else {})


async def _try(
    lab: Lab, subject: Subject, row: Row, now: Reading | None, spoil: Spoil
) -> tuple[Attempt | None, Reading | None]:
    draft = spoil(_changed(lab, subject, row, now))
    write = await row.send(draft) if draft else None
    return write, await row.read() if write else None


def _leaked(subject: Subject, row: Row, before: Reading, write: Attempt, after: Reading) -> str:
    """A field that the refused request set, or a sum, that has moved."""
    for name, value in after.values.items() if is_refused(write) else ():
        sent = sent_for(write, row.noun, name) if subject.updates else ABSENT
        is_its_doing = (sent is not ABSENT and not is_bookkeeping(name)) or name in _sums(after)
        if is_its_doing and name in before.values and value != before.get(name):
            return name
    return ""


def _sums(reading: Reading) -> set[str]:
    fields = fields_in(reading.row).items()
    return {name for name, (at, it) in fields if is_money(str(at[-1])) and it is not None}


async def _confirm(
    lab: Lab, subject: Subject, spoil: Spoil, *, is_second: bool
) -> Candidate | None:
    async with subject.row() as row:
        first = await row.send(_changed(lab, subject, row, await row.read())) if is_second else None
        await anyio.sleep(_SETTLING)
        before = await row.read()
        write, after = await _try(lab, subject, row, before, spoil)
    field = _leaked(subject, row, before, write, after) if before and write and after else ""
    if not (field and before and write and after):
        return None
    name, status = spot_name(("body", *fields_in(after.row)[field][0])), write.exchange.status
    moved = f"{name} went from {lab.quote(before.get(field))} to {lab.quote(after.get(field))}"
    cause = f"it answered {status} when {write.draft.case.why}, but {moved}"
    return Candidate(
        Symptom(FAILED_WRITE_APPLIED.name, "a refused write has changed the row", cause=cause),
        write,
        [first] if first and first.succeeded else [],
        after=after.attempt,
        shown=[before.attempt],
        expect=Expectation(sign="changes_anyway", field=field, noun=row.noun),
        story=[("Before", before.attempt), ("The refused write", write), ("After", after.attempt)],
    )


async def _in_its_list(lab: Lab, subject: Subject) -> None:
    """A refused create must leave no row. Its mark would show one."""
    dispatcher, kind = lab.dispatcher, lab.context.graph.kinds[str(subject.node.makes)]
    listers = lab.context.known.drafts(kind.listers)
    sample = dispatcher.inventory.samples.get(subject.node.endpoint)
    if not listers or sample is None or not subject.draft.uniques or subject.draft.one_shot:
        return

    async def leave_rows(spoils: list[Spoil]) -> list[tuple[Spoil, Attempt, Attempt]]:
        refused = [(spoil, it) for spoil in spoils if (it := await _refused(lab, subject, spoil))]
        if not refused:
            return []
        near = dispatcher.proofs.would_make(refused[0][1].draft, refused[0][1].binding)
        listing, _ = await dispatcher.send(list_with(dispatcher, listers[0], near))
        return [
            (s, it, listing) for s, it in refused if stores_anyway(dispatcher.serials, it, listing)
        ]

    suspects = await leave_rows(_bad_values(lab, subject.draft, None))
    for _, create, _ in suspects:  # clean-up then searches the whole list
        dispatcher.ledger.doubtful.add(dispatcher.creates.table_of(create))
    for _, create, listing in await leave_rows([spoil for spoil, _, _ in suspects[:1]]):
        status, why = create.exchange.status, create.draft.case.why
        cause = f"it answered {status} when {why}, but its row is listed"
        symptom = Symptom(
            FAILED_WRITE_APPLIED.name, "a refused create has made a row", "row", cause
        )
        story = [("The refused create", create), ("Its list", listing)]
        expect = Expectation(sign="stores_anyway")
        lab.report(Candidate(symptom, create, after=listing, expect=expect, story=story))


async def _refused(lab: Lab, subject: Subject, spoil: Spoil) -> Attempt | None:
    with contextlib.suppress(UnsentError):
        if draft := spoil(subject.draft):
            attempt, made = await lab.dispatcher.send(draft)
            await discard(lab.dispatcher, [made] if made else [])
            return attempt if is_refused(attempt) else None
    return None


def _spoils(lab: Lab, subject: Subject, row: Row, now: Reading | None) -> list[Spoil]:
    other = lab.dispatcher.inventory.roles.get((str(subject.kind), "")) if subject.updates else None
    taken = [
        partial(_taken, other, spot) for spot in row.draft.uniques if other and spot[0] == "body"
    ]
    spoils: list[Spoil] = [
        *taken,
        *_bad_values(lab, _changed(lab, subject, row, now), subject.spot),
    ]
    return spoils if subject.updates else [*spoils, _as_it_is, _as_it_is]


def _as_it_is(draft: Draft) -> Draft:
    """An action may be refused the second time."""
    return replace(draft, case=replace(draft.case, why="it is sent again"))


def _taken(other: Resource, spot: Spot, draft: Draft) -> Draft | None:
    """The unique value that another row of the run's own has."""
    sent = other.source.binding.inputs.walk()
    value = next((it for at, it in sent if at[-1] == spot[-1] and at[0] == "body"), ABSENT)
    why = f"{spot_name(spot)} is another row's"
    return None if value is ABSENT else draft.changing(spot, value, why)


def _bad_values(lab: Lab, draft: Draft, target: Spot | None) -> list[Spoil]:
    """The likeliest for each field first."""
    drafter, queues = lab.dispatcher.drafter, list[list[Spoil]]()
    pinned = drafter.pins(draft.node, draft.inputs)
    for spot, value in draft.inputs.walk():
        is_leaf = spot[1:] and not isinstance(value, dict) and spot[0] != "path"
        if not is_leaf or spot == target or spot in pinned or is_nonce(spot):
            continue
        if spot in draft.refs:
            serial = lab.dispatcher.serials.next()
            missing = drafter.with_missing_key(draft.node, draft.inputs, spot, serial).get(spot)
            queues.append([partial(_set, spot, missing, "names no row")])
        else:
            schema = drafter.cases(draft.node).schema_at(draft.inputs, spot)
            queues.append(list(_spoils_of(spot, value, schema)))
    return [it for turn in zip_longest(*queues) for it in turn if it][:_MOST_TRIES]


def _spoils_of(spot: Spot, value: Json, schema: dict[str, Json]) -> Iterator[Spoil]:
    def as_(bad: Json, how: str) -> Spoil:
        return partial(_set, spot, bad, how)

    if listed := members(schema):
        yield from (as_(member, f"is {member}") for member in listed[:4] if member != value)
        yield as_("unlisted", "is none of its values")
    elif isinstance(value, bool):
        yield as_(not value, f"is {str(not value).lower()}")
    elif isinstance(value, int | float):
        yield as_(schema.get("minimum", 1), "is low")
        yield as_(schema.get("maximum", _FAR), "is high")
        yield from (as_(-1, "is negative"), as_(0, "is 0"))
    elif isinstance(value, str) and (found := _DATE.fullmatch(value)):
        yield from (as_(f"1971{found[1]}", "is long past"), as_(f"2199{found[1]}", "is far off"))
        yield as_("soon", "is no date")
    elif isinstance(value, str):
        yield from (as_("", "is empty"), as_(" ", "is blank"), as_("?", "is no valid text"))
        yield as_("x" * min(5000, schema.get("maxLength", 999) + 1), "is too long")
    elif isinstance(value, list) and value:
        yield from (as_([], "is empty"), as_(value[:1] * 2, "holds an item twice"))


def _set(spot: Spot, value: Json, how: str, draft: Draft) -> Draft:
    return draft.changing(spot, value, f"{spot_name(spot)} {how}")


CHECK = Check(FAILED_WRITE_APPLIED, trials=trials)
