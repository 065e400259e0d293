"""Makes a failing request as small, and as like a working one, as it can while it still fails.

A value gives way only to a plainer one or to a part of itself. Another odd value, such as an empty
one, could fail for a reason of its own, and the first fault would be lost.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from ...core.case import ABSENT, Inputs, Spot
from ...core.operation import Json
from ..resources.draft import Draft
from .culprit import culprits, differences

StillFails = Callable[[Draft], Awaitable[bool]]
Required = Callable[[Inputs, Spot], bool]
PLAIN_TEXT = "a"
_ROUND_NUMBERS = (10**9, 2**31, 2**32, 2**53, 2**63, 2**64)


async def shrink(
    draft: Draft, base: Draft | None, still_fails: StillFails, required: Required, budget: int
) -> Draft:
    tried = {repr(draft.inputs)}
    while budget > 0:
        for smaller in _candidates(draft, base, required):
            if repr(smaller.inputs) in tried or budget <= 0:
                continue
            tried.add(repr(smaller.inputs))
            budget -= 1
            if await still_fails(smaller):
                draft = smaller
                break
        else:
            break
    return draft


def _candidates(draft: Draft, base: Draft | None, required: Required) -> Iterator[Draft]:
    """Boldest first."""
    inputs = draft.inputs
    changed = differences(draft, base) if base else []
    if base:
        if inputs.damage or inputs.media_type != base.inputs.media_type:
            yield draft.with_inputs(replace(inputs, damage="", media_type=base.inputs.media_type))
        for spots in _groups(changed):
            yield _reverted(draft, base, spots)
    blamed = culprits(draft, base) if base else []
    optional = [
        spot
        for spot, _ in list(inputs.walk())[:200]
        if spot[0] != "path"
        and isinstance(spot[-1], str)
        and len(spot) > 1
        and not any(other[: len(spot)] == spot for other in blamed)
        and (base is None or base.inputs.get(spot) is ABSENT)
        and not required(inputs, spot)
    ]
    for spots in _groups(optional):
        smaller = inputs
        for spot in spots:
            smaller = smaller.without(spot)
        yield draft.with_inputs(smaller)
    for spot in blamed[:3]:
        if spot not in draft.refs and spot not in draft.uniques:
            for value in _simpler(inputs.get(spot)):
                yield draft.with_inputs(inputs.with_value(spot, value))


def _groups(spots: list[Spot]) -> Iterator[list[Spot]]:
    """All of them, then halves, quarters, and so on down to each alone."""
    size = len(spots)
    while size:
        yield from (spots[start : start + size] for start in range(0, len(spots), size))
        size = 0 if size == 1 else (size + 1) // 2


def _reverted(draft: Draft, base: Draft, spots: list[Spot]) -> Draft:
    inputs = draft.inputs
    for spot in spots:
        value = base.inputs.get(spot)
        inputs = inputs.without(spot) if value is ABSENT else inputs.with_value(spot, value)

    def back(spot: Spot) -> bool:
        return any(spot[: len(other)] == other for other in spots)

    reverted = draft.with_inputs(inputs)
    refs = {**reverted.refs, **{s: need for s, need in base.refs.items() if back(s)}}
    uniques = {**reverted.uniques, **{s: u for s, u in base.uniques.items() if back(s)}}
    return replace(reverted, refs=refs, uniques=uniques)


def _simpler(value: Json) -> Iterator[Json]:
    if isinstance(value, str):
        yield PLAIN_TEXT
        if value.isspace():
            yield ""
        if not value.isascii():
            yield "é"
        odd = (c for c in value[:200] if not (c.isascii() and c.isalnum()) and not c.isspace())
        yield from dict.fromkeys(odd)
        if len(value) > 4:
            yield from (value[:size] for size in (2, 24, 256, 1024, 4096) if size < len(value) // 2)
            yield value[: len(value) // 2]
    elif isinstance(value, list) and len(value) > 1:
        yield from (value[:1], value[-1:], value[: len(value) // 2], value[len(value) // 2 :])
    elif isinstance(value, dict) and len(value) > 1:
        yield from ({key: value[key]} for key in list(value)[:6])
    elif type(value) in (int, float) and abs(value) > 1:
        sign = 1 if value > 0 else -1
        yield from (sign * size for size in (1, *_ROUND_NUMBERS) if size < abs(value))
