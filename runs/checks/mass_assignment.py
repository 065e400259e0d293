"""A field that the request's schema does not take is sent and sticks, where it carries rights,
ownership or money."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace
from functools import partial

from ...core.capture import Source, is_key
from ...core.case import Spot, spot_name, walk
from ...core.operation import Json
from ...core.recipe import Expectation
from ...fuzzer.graph.words import ID_WORDS, plain, words
from ...fuzzer.values import flatten
from ...fuzzer.values.shapes import members
from ...target.identity import Identity
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.rows import field_name, own_part
from ..resources.draft import Attempt, Draft, UnsentError
from ..trials.fields import is_money
from ..trials.lab import Lab, Trial
from ..trials.rows import Row, Subject, discard, reader_of
from ..trials.signs import MOMENT, Reading, agree, fields_in, settled, shows
from .check import Check

MASS_ASSIGNMENT = FindingKind(
    "mass_assignment",
    "error",
    "Copy only the documented fields from the request into the row, and set the others on the "
    "server. If a client is meant to set this one, add it to the request's schema.",
)
_RIGHTS = frozenset(
    "admin superuser staff moderator role permission privilege verified approved premium vip paid"
    " plan tier trusted".split()
)
_OWNERS = frozenset(
    "owner user author creator created customer tenant org organization organisation workspace"
    " account company seller".split()
)
_EARNED = ("admin", "paid", "approved", "verified", "enterprise", "premium", "pro", "gold")


@dataclass(frozen=True)
class _Extra:
    """A value for a field of the row that its request does not take."""

    at: Spot  # in the row
    value: Json
    heir: Identity | None = None  # the user whom it names
    source: tuple[Attempt, Source] | None = None  # the answer that gave it


def trials(lab: Lab) -> Iterator[Trial]:
    for subject in lab.writes:
        if subject.updates or subject.creates:
            yield Trial(subject.node.endpoint, partial(_trial, lab, subject))


async def _trial(lab: Lab, subject: Subject) -> None:
    """An admin may well be meant to set such fields, so a plain user sends them."""
    client = lab.context.client
    plain_users = [user for user in lab.rights.cast if not user.is_admin]
    is_admin = client.usual_actor(subject.node.endpoint).is_admin
    if is_admin and not plain_users:
        return
    with client.acting(plain_users[0] if is_admin else None):
        async with _fresh(lab, subject) as (row, natural):
            extras = list(_of_rights_and_money(lab, row, natural))
            owners = _owner_fields(lab, row, natural)
        if owners and row.resource:
            peers = (it for it in plain_users if it.name != row.resource.user)
            extras += await _of_ownership(lab, subject, next(peers, None), owners)
        for extra in extras:
            if await _sticks(lab, subject, extra) and (found := await _sticks(lab, subject, extra)):
                lab.report(found)


@contextlib.asynccontextmanager
async def _fresh(lab: Lab, subject: Subject) -> AsyncIterator[tuple[Row, Reading]]:
    """A row as the plain request leaves it."""
    async with subject.row() if subject.updates else _created(lab, subject, subject.draft) as row:
        reading = await row.read()
        if reading is None or reading.row is None:
            raise UnsentError("its row cannot be read")
        yield row, reading


@contextlib.asynccontextmanager
async def _created(lab: Lab, subject: Subject, draft: Draft) -> AsyncIterator[Row]:
    dispatcher = lab.dispatcher
    attempt, made = await dispatcher.send(draft)
    if made is None or not made.own or made.source is not attempt:
        raise UnsentError("it made no row")
    yield Row(dispatcher, draft, made, reader_of(dispatcher, made))
    await discard(dispatcher, [made])


def _unasked(lab: Lab, row: Row, reading: Reading) -> Iterator[tuple[Spot, Json]]:
    """The row's own fields that the request does not take. None, if its schema names no field."""
    inputs, cases = row.draft.inputs, lab.dispatcher.drafter.cases(row.draft.node)
    at, part = own_part(inputs.body, row.noun)
    if not isinstance(part, dict) or isinstance(inputs.body, list):
        return
    parts = (*inputs.walk(), *cases.additions(inputs))
    taken = {field_name(spot[-1:]) for spot, _ in parts if spot[1:]}
    declared = cases.schema_at(inputs, ("body", *at)).get("properties", {})
    taken |= {field_name((name,)) for name in declared}
    for name, (spot, value) in fields_in(reading.row).items() if declared else ():
        if name not in taken and name == field_name(spot[-1:]):
            yield spot, value


def _of_rights_and_money(lab: Lab, row: Row, natural: Reading) -> Iterator[_Extra]:
    kind = lab.context.graph.kinds[row.resource.kind] if row.resource else None
    can_be_deleted = kind is None or bool(kind.deleters)  # a right must not outlast the run
    for at, value in _unasked(lab, row, natural):
        said, listed = words(str(at[-1])), _listed(natural, str(at[-1]))
        earned = next((it for word in _EARNED for it in listed if word == str(it).lower()), None)
        if set(said[-1:]) & ID_WORDS:
            continue
        if is_money(str(at[-1])) and (other := _other_sum(value)) is not None:
            yield _Extra(at, other)
        elif not can_be_deleted:
            continue
        elif earned and earned != value and (set(said) & {*_RIGHTS, "status", "state", "type"}):
            yield _Extra(at, earned)
        elif set(said) & _RIGHTS and value is False:
            yield _Extra(at, True)
        elif said[-1:] == ("role",) and isinstance(value, str | list) and "admin" not in value:
            yield _Extra(at, "admin" if isinstance(value, str) else [*value, "admin"])


def _other_sum(value: Json) -> Json:
    """A little more, spelled alike."""
    if type(value) in (int, float):
        return value + 7
    with contextlib.suppress(ValueError):
        return (
            f"{float(value) + 7:.{len(value.partition('.')[2])}f}" if type(value) is str else None
        )
    return None


def _listed(reading: Reading, name: str) -> list[Json]:
    """The values that the document lists for a field of this name in the read's answer."""
    operation = reading.attempt.draft.node.operation
    answer = operation.responses.get("200")
    waiting = list(answer.content.values()) if answer else []
    for schema in waiting:  # which grows, to the first rows
        shape = flatten(schema, operation.defs)
        if name in (properties := shape.get("properties", {})):
            return list(members(flatten(properties[name], operation.defs)) or ())
        if len(waiting) < 20:
            waiting += [*properties.values(), *filter(None, [shape.get("items")])]
    return []


def _owner_fields(lab: Lab, row: Row, natural: Reading) -> dict[Spot, Json]:
    return {
        at: value
        for at, value in _unasked(lab, row, natural)
        if is_key(value) and _names_an_owner(str(at[-1]), row)
    }


def _names_an_owner(name: str, row: Row) -> bool:
    said = [word for word in words(name) if word not in ID_WORDS and word != "by"]
    is_own_key = bool(said) and said[0] in row.noun
    return len(said) == 1 and said[0] in _OWNERS and plain(name) != "created" and not is_own_key


async def _of_ownership(
    lab: Lab, subject: Subject, peer: Identity | None, own: dict[Spot, Json]
) -> list[_Extra]:
    """A row is given only to another of the run's users, who can then delete it."""
    with contextlib.suppress(UnsentError), lab.context.client.acting(peer):
        async with _fresh(lab, subject) if peer else contextlib.nullcontext() as found:
            if found is None:
                return []
            theirs = dict(_unasked(lab, *found))
            read = found[1].attempt
            places = {
                (at[-1], value): at
                for at, value in walk(read.exchange.json())
                if at and is_key(value)
            }
            return [
                _Extra(at, theirs[at], peer, (read, Source("body", places[at[-1], theirs[at]])))
                for at, value in own.items()
                if is_key(theirs.get(at)) and theirs[at] != value
            ]
    return []


def _with(draft: Draft, row_noun: tuple[str, ...], extra: _Extra) -> tuple[Draft, Spot]:
    spot = ("body", *own_part(draft.inputs.body, row_noun)[0], *extra.at)
    draft = draft.changing(spot, extra.value, f"{spot_name(spot)} is sent, though not asked for")
    copied = {spot: extra.source} if extra.source else {}
    heir = extra.heir.name if extra.heir else None
    return replace(draft, unasked=frozenset({spot}), copied=copied, heir=heir), spot


async def _sticks(lab: Lab, subject: Subject, extra: _Extra) -> Candidate | None:
    with contextlib.suppress(UnsentError):
        if subject.updates:
            async with _fresh(lab, subject) as (row, earlier):
                write = await row.send(_with(row.draft, row.noun, extra)[0])
                return await _read_back(lab, row, earlier, write, extra) if write else None
        noun = lab.dispatcher.inventory.noun(str(subject.node.makes))
        async with _created(lab, subject, _with(subject.draft, noun, extra)[0]) as row:
            assert row.resource
            return await _read_back(lab, row, None, row.resource.source, extra)
    return None


async def _read_back(
    lab: Lab, row: Row, earlier: Reading | None, write: Attempt, extra: _Extra
) -> Candidate | None:
    field = field_name(extra.at)
    if not write.succeeded or (earlier and agree(earlier.get(field), extra.value)):
        return None
    expect = Expectation(sign="keeps", field=field, noun=row.noun)
    is_echoed = any(
        at[-1:] == extra.at[-1:] and v == extra.value for at, v in walk(write.exchange.json())
    )
    waits = MOMENT if is_echoed or write.exchange.status == 202 else 0
    after = await settled(row.read, lambda it: bool(shows(expect, earlier, write, it)), waits)
    if after is None or not shows(expect, earlier, write, after):
        return None
    name = spot_name(("body", *extra.at))
    value = f"that of {extra.heir.label}" if extra.heir else lab.quote(extra.value)
    was = f", in place of {lab.quote(earlier.get(field))}" if earlier and not extra.heir else ""
    cause = f"{name} is not in the request's schema, but was sent as {value} and stuck{was}"
    symptom = Symptom(MASS_ASSIGNMENT.name, f"a client can set {name}", field, cause)
    story = [("Before", earlier.attempt)] if earlier else []
    story += [(f"Sent with {name}", write), ("Read back", after.attempt)]
    shown = [earlier.attempt] if earlier else []
    return Candidate(symptom, write, after=after.attempt, shown=shown, expect=expect, story=story)


CHECK = Check(MASS_ASSIGNMENT, trials=trials)
