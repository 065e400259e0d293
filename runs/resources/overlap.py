"""Whether a write to a row of the run's own could overwrite or displace an existing one.

No ID is needed for that. A create may be an upsert on any field, a flag that one row holds, such as
being the default, may be taken from it, and a place in an order moves the rows after it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from ...core.case import Inputs, Spot, spot_name
from ...core.operation import Json
from ...core.template import folded
from ...fuzzer.cases.layout import name_at
from ...fuzzer.graph import Node
from ...fuzzer.graph.routes import read_route
from ...fuzzer.graph.words import Words, words
from ...fuzzer.values import Shape
from ...fuzzer.values.shapes import members
from ...target.identity import Identity
from ..ledger.rows import field_name, own_part, slugs, values_of
from ..ledger.tasks import STATE_NAMES
from .census import Census, Existing
from .draft import UnsentError

_ONE_AT_A_TIME = frozenset({"default", "primary", "current", "main"})
_MAY_BE_ONE = _ONE_AT_A_TIME | {"active", "live"}
_DISPLACES = re.compile(  # in an action's prose, or in the status of rows that have lost theirs
    r"(?i)supersed|\breplaced\b|only one\b|one at a time|\b(previous|current|running|other) one\b"
)
_EMPTIES = re.compile(
    r"(?i)\b(?:empt(?:y|ies)|clears?|consumes?) (?:the|your|their|its) ((?:\S+ ?){1,2})"
)
_EVERY = frozenset({"all", "every", "everyone", "everything"})
DEEPEST_FLAG = 4  # a flag deeper in a body is not the row's own
_PLACES = frozenset({"position", "rank", "order", "index", "sequence", "sort"})
LEAST_ROWS = 3  # fewer show nothing of a column
_FAR_DATES = ("2199-01-01", "1801-01-01")
_FAR_DATE = re.compile(r"(1[0-8]|2[1-9]|[3-9]\d)\d\d-\d\d-\d\d")
_STEM = 5  # letters that `activate` and `active` have in common


def sent_values(inputs: Inputs, noun: Words) -> Iterator[tuple[str, Spot, Json]]:
    """The fields that a write gives its resource."""
    at, part = own_part(inputs.body, noun)
    if isinstance(part, dict):
        yield from ((name, ("body", *at, *inner), v) for name, inner, v in values_of(part))
    for name, value in inputs.query.items():
        if value is not None and not isinstance(value, dict | list):
            yield field_name((name,)), ("query", name), value


def default_values(
    inputs: Inputs, noun: Words, schema_at: Callable[[Spot], Shape]
) -> Iterator[tuple[str, Spot, Json]]:
    """The fields that a write leaves out, and that the server then gives their default."""
    at, part = own_part(inputs.body, noun)
    declared = schema_at(("body", *at)).get("properties", {}) if isinstance(part, dict) else {}
    for name in (name for name in declared if name not in part):
        spot = ("body", *at, name)
        default = schema_at(spot).get("default")
        if default is not None and not isinstance(default, dict | list):
            yield field_name((name,)), spot, default


def check_upsert(
    sent: Collection[tuple[str, Spot, Json]],
    existing: Existing,
    inserts: Collection[frozenset[str]],
    schema_at: Callable[[Spot], Shape],
) -> None:
    """A create may agree with an existing row only on fields that cannot be an upsert's key:
    those on which two existing rows agree or, as `inserts` says, two of the run's own."""
    agreed: dict[int, dict[str, Spot]] = defaultdict(dict)
    for name, spot, value in sent:
        holders = existing.holders(name, value) if value is not False and value != "" else ()
        if holders and len(members(schema_at(spot)) or ()) != 1:  # a constant names no row
            for row in holders:
                agreed[row][name] = spot
    for spots in agreed.values():
        fields = frozenset(spots)
        if not any(fields <= known for known in inserts) and not existing.share(fields):
            named = " and ".join(map(spot_name, spots.values()))
            raise UnsentError(
                f"an existing row has the same {named}, and the create could overwrite it",
                tuple(spots.values()),
            )


def check_names(
    sent: Collection[tuple[str, Spot, Json]], existing: Existing, free: Collection[Spot]
) -> None:
    """Where a key is made from a name, a create or a rename may land on an existing row."""
    for name, spot, value in sent:
        taken = existing.taken_slugs(name)
        if not taken or not (wanted := slugs(value)):
            continue
        if wanted & taken or (not existing.complete and spot not in free):
            why = f"that {spot_name(spot)} could give it an existing row's key"
            raise UnsentError(why, (spot,))


def check_unseen(
    sent: Collection[tuple[str, Spot, Json]],
    existing: Existing,
    inserts: Collection[frozenset[str]],
    schema_at: Callable[[Spot], Shape],
) -> None:
    """Where a list shows only some rows, a text that differs in each of them may be an upsert's
    key, and one of the others may hold it. `sent` has no value that is the run's alone."""
    if existing.complete or existing.count < LEAST_ROWS:
        return
    for name, spot, value in sent:
        form = schema_at(spot).get("format")
        if not value or not isinstance(value, str) or form == "date-time":
            continue
        if _FAR_DATE.fullmatch(value) or any(name in known for known in inserts):
            continue
        if len(existing.values(name)) == existing.count:
            raise UnsentError(
                f"a row that the list does not show could have the same {spot_name(spot)}, and the"
                " create could overwrite it",
                (spot,),
                _FAR_DATES if form == "date" else (),
            )


def check_places(sent: Collection[tuple[str, Spot, Json]], existing: Existing) -> None:
    """Where rows are numbered in an order, the run's own may stand only after the last."""
    for name, spot, value in sent:
        held = existing.values(name)
        if len(spot) > DEEPEST_FLAG or not held or not all(map(_is_small_number, held)):
            continue
        last = max(map(int, held))
        in_a_row = last - min(map(int, held)) + 1 == len(held) == existing.count >= LEAST_ROWS
        is_key = set(held) == existing.keys
        if (in_a_row and not is_key) or _PLACES.intersection(words(name_at(spot))[-1:]):
            is_after = type(value) is int and value > last and value % 2**31 > last
            if not is_after:
                why = f"that {spot_name(spot)} could move existing rows"
                raise UnsentError(why, (spot,), (last + 1,))


def _is_small_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 9


def check_flags(
    sent: Collection[tuple[str, Spot, Json]], existing: Existing, schema_at: Callable[[Spot], Shape]
) -> None:
    for name, spot, value in sent:
        if not value or len(spot) > DEEPEST_FLAG:
            continue
        is_flag = value is True or schema_at(spot).get("type") == "boolean"
        said = set(words(name_at(spot)))
        if is_flag and said & _EVERY and len(said) <= 3:
            raise UnsentError(f"{spot_name(spot)} could make it act on every row", (spot,))
        holders = len(existing.holders(name, True if is_flag else value))
        if is_flag:
            named = bool(said & _ONE_AT_A_TIME)
            exclusive = holders == 1 or (named and holders == 0 and not _nobody(existing, name))
        else:
            exclusive = holders == 1 and folded(value) in _MAY_BE_ONE
        if exclusive:
            raise UnsentError(
                f"{spot_name(spot)} could take that place from an existing row", (spot,)
            )


def _nobody(existing: Existing, name: str) -> bool:
    return existing.complete and (name in existing.fields or not existing.count)


def check_action(node: Node, existing: Existing) -> None:
    """`POST /addresses/7/make-default` takes the flag from whichever row has it."""
    if existing.complete and not existing.count:
        return
    said = {word for segment in read_route(node.operation.path).tail for word in words(segment)}
    if not said:
        return
    states = [
        field.removeprefix("is") if value == "true" else value
        for field, value in existing.sole_values()
        if value == "true" or value in _MAY_BE_ONE
    ]
    stems = {state[:_STEM] for state in states}
    # Several rows hold a flag that is one to a parent, so the run's own may have it too.
    flags = [field for field in existing.fields if field.removeprefix("is") in said]
    shared = any(len(existing.holders(field, True)) > 1 for field in flags)
    if (said & _ONE_AT_A_TIME and not shared) or any(word[:_STEM] in stems for word in said):
        raise UnsentError("it could take a place, such as the default, from an existing row")
    statuses = [field for field in existing.fields if field.endswith(STATE_NAMES)]
    is_sole = any(field in statuses for field, _ in existing.sole_values())
    shown = " ".join(value for field in statuses for value in existing.values(field))
    operation = node.operation
    if is_sole and _DISPLACES.search(f"{shown} {operation.summary} {operation.description[:500]}"):
        raise UnsentError("it could take a status that one row holds from an existing row")


def check_emptying(node: Node, census: Census, user: Identity) -> None:
    """`POST /orders` "empties the cart": that of whoever sends it, though no ID names it."""
    found = None if node.path_needs else _EMPTIES.search(node.operation.description[:500])
    said = set(words(found[1])) if found else set()
    for reading in census.readings.values() if said else ():
        is_meant = reading.kind != node.makes and not said.isdisjoint(words(reading.kind))
        if is_meant and reading.user.name == user.name and reading.existing.count:
            raise UnsentError(f"it is described as emptying {reading.kind}, which holds rows")
