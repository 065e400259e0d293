"""Whether exchanges show what an Expectation says. A check and `replay` judge by the same code."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

import anyio

from ...core.case import ABSENT, Spot, walk
from ...core.exchange import GONE
from ...core.operation import Json
from ...core.recipe import Expectation
from ...core.success import leads_to_login, redirect_target
from ...core.template import folded
from ...fuzzer.graph.entities import entities
from ...fuzzer.graph.words import Words
from ..ledger.rows import field_name, is_tombstone, key_of, own_part, rows_of
from ..ledger.serials import Serials
from ..resources.changes import STAMP
from ..resources.draft import Attempt, counts_as_reached
from ..resources.proof import keys_of
from ..resources.stand_ins import REFUSALS

# Seconds to wait for a write to show: before it is called lost, and before it is called harmless.
CATCH_UP, MOMENT = 2.5, 1.0
SLOW_PAGE_MS, _SLOW_FACTOR = 200.0, 4
_POLL = 0.25
_DEEPEST = 3


@dataclass(frozen=True)
class Reading:
    """What a read showed of one row."""

    attempt: Attempt
    row: Json  # None if it is gone

    @property
    def values(self) -> dict[str, Json]:
        return {name: value for name, (_, value) in fields_in(self.row).items()}

    def get(self, field: str) -> Json:
        return self.values.get(field, ABSENT)


def reading_of(read: Attempt, noun: Words, key: str) -> Reading | None:
    """None for an answer that says nothing of the row. `key` finds it in a list."""
    body = read.exchange.json()
    if read.exchange.status in GONE:
        return Reading(read, None)
    if not read.succeeded or body is ABSENT:
        return None
    if read.draft.node.lists and not _is_beside(read, key):
        row = next((row for row in rows_of(body, noun) or () if key in keys_of(row)), None)
    elif isinstance(body, list):
        row = {"rows": body}
    else:
        rows = [row for _, row in entities(body, noun)]
        row = rows[0] if len(rows) == 1 and isinstance(rows[0], dict) else body
    return Reading(read, row)


def _is_beside(read: Attempt, key: str) -> bool:
    """Whether a list stands under the row, as its tags do, and is no list of such rows."""
    return any(pick.resource.key == key for pick in read.binding.picks.values()) and not any(
        key in keys_of(row) for row in rows_of(read.exchange.json(), ()) or ()
    )


def fields_in(row: Json, at: Spot = ()) -> dict[str, tuple[Spot, Json]]:
    """A row's values with their places, by `field_name`. A list is one value."""
    fields: dict[str, tuple[Spot, Json]] = {}
    for key, value in row.items() if isinstance(row, dict) else ():
        if isinstance(value, dict) and value and len(at) < _DEEPEST:
            fields = fields_in(value, (*at, key)) | fields
        else:
            fields[field_name((*at, key))] = (*at, key), value
    return fields


def sent_for(write: Attempt, noun: Words, field: str) -> Json:
    found = fields_in(own_part(write.binding.inputs.body, noun)[1])
    return found[field][1] if field in found else ABSENT


def agree(one: Json, other: Json) -> bool:
    """Equal, but for how a server may spell a value that it has stored."""
    try:
        return float(one) == float(other)
    except (TypeError, ValueError, OverflowError):
        return folded(one) == folded(other)


def is_turned_away(attempt: Attempt) -> bool:
    exchange = attempt.exchange
    if exchange.status in GONE and attempt.unbound():  # a made-up ID earns that for anybody
        return False
    return exchange.status in REFUSALS or leads_to_login(redirect_target(exchange))


def is_refused(attempt: Attempt) -> bool:
    return 400 <= attempt.exchange.status < 500


def is_served(attempt: Attempt) -> bool:
    return attempt.succeeded and counts_as_reached(attempt)


async def settled(
    read: Callable[[], Awaitable[Reading | None]], done: Callable[[Reading], bool], seconds: float
) -> Reading | None:
    """Reads until a reading is `done`, or the time is up. Returns the last."""
    ends = monotonic() + seconds
    while (reading := await read()) and not done(reading) and monotonic() < ends:
        await anyio.sleep(_POLL)
    return reading


def shows(
    expect: Expectation, earlier: Reading | None, own: Attempt, after: Reading | None
) -> bool | None:
    """For the signs that compare readings of one row. None where a reading is missing."""
    if after is None:
        return None
    field = expect.field
    if expect.sign == "keeps":
        return own.succeeded and agree(after.get(field), sent_for(own, expect.noun, field))
    if earlier is None or earlier.row is None:
        return None
    if expect.sign == "loses":
        return own.succeeded and after.get(field) == earlier.get(field)
    is_gone = after.row is None or (is_tombstone(after.row) and not is_tombstone(earlier.row))
    changed = after.get(field) != earlier.get(field) if field else is_gone
    return changed and (expect.sign == "changes" or is_refused(own))


def reveals(serials: Serials, owners: Attempt, visitors: Attempt) -> bool:
    """Whether an answer holds what the owner's did, beyond what its own request told."""
    if not is_served(visitors):
        return False
    told = f"{visitors.exchange.request.target} {visitors.exchange.request.body!r}".lower()
    if marks := {mark for mark in marks_in(serials, owners) if mark not in told}:
        return any(mark in visitors.exchange.text.lower() for mark in marks)
    lasting = [_lasting(attempt) for attempt in (owners, visitors)]
    has_rows = rows_of(owners.exchange.json(), ()) != []
    return has_rows and bool(lasting[0]) and lasting[0] == lasting[1]


def marks_in(serials: Serials, answered: Attempt) -> set[str]:
    body = answered.exchange.json()
    texts = answered.exchange.text.split() if body is ABSENT else [v for _, v in walk(body)]
    return set(filter(None, map(serials.mark_in, texts)))


def stores_anyway(serials: Serials, create: Attempt, listing: Attempt) -> bool:
    sent = (create.binding.inputs.get(spot) for spot in create.draft.uniques)
    marks = set(filter(None, map(serials.mark_in, sent)))
    return is_refused(create) and not marks.isdisjoint(marks_in(serials, listing))


def _lasting(attempt: Attempt) -> Json:
    body = attempt.exchange.json()
    if body is ABSENT:
        return attempt.exchange.body
    leaves = ((at, v) for at, v in walk(body) if not isinstance(v, dict | list))
    return [(at, v) for at, v in leaves if not (at and STAMP.search(str(at[-1])))]


def repeats(noun: Words, first: Attempt, second: Attempt) -> bool:
    keys = [_key_in(attempt, noun) for attempt in (first, second)]
    return first.succeeded and second.succeeded and all(keys) and keys[0] != keys[1]


def _key_in(create: Attempt, noun: Words) -> str:
    row = next((row for _, row in entities(create.exchange.json(), noun)), None)
    return key_of(row) or create.exchange.headers.get("location", "")


def listed(attempt: Attempt, noun: Words) -> list[Json] | None:
    return rows_of(attempt.exchange.json(), noun) if attempt.exchange.status == 200 else None


def same_rows(expect: Expectation, earlier: Attempt, own: Attempt) -> bool | None:
    """None if the rows are too alike to show it."""
    one, other = listed(earlier, expect.noun), listed(own, expect.noun)
    if one is None or other is None:
        return None
    values = [fields_in(row).get(expect.field, ((), None))[1] for row in one]
    distinct = {json.dumps(it, sort_keys=True) for it in (values if expect.field else one)}
    if len(distinct) < 2:
        return None
    if list(map(key_of, one)) != list(map(key_of, other)):
        return False
    return values == [fields_in(row).get(expect.field, ((), None))[1] for row in other]


def slower(small: Attempt, large: Attempt) -> bool:
    took, size = (
        large.exchange.latency_ms,
        len(large.exchange.body) / (len(small.exchange.body) or 1),
    )
    explained = small.exchange.latency_ms * max(1.0, size)
    return (
        small.succeeded and large.succeeded and took > max(SLOW_PAGE_MS, _SLOW_FACTOR * explained)
    )
