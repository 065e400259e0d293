"""Which of one symptom's faults a baseline accepts."""

from collections.abc import Mapping, Sequence

from ...core.faults import describes
from .faults import Traced
from .tried import Tried


def accepted_among(traced: Sequence[Traced], known: Mapping[str, str], tried: Tried) -> set[str]:
    """`known` has the baseline's causes, by id."""
    accepted = {
        one.fault.id
        for one in traced
        if any(name in known for name in (one.fault.id, one.family, *one.guesses) if name)
    }
    for name in {name for one in traced for name in one.fault.former_ids if name in known}:
        accepted |= _under_former_id(name, known[name], traced, tried)
    return accepted


def _under_former_id(name: str, cause: str, traced: Sequence[Traced], tried: Tried) -> set[str]:
    """Such a candidate stood for all crashes linked by a field or a class, and its cause names one.

    It holds for them all until that one is seen to be fixed.
    """
    linked = [one for one in traced if name in one.fault.former_ids]
    for member in linked:  # which grows
        linked += [one for one in traced if one not in linked and _were_one(member, one)]
    still_there = any(describes(cause, one.fault) for one in linked)
    if still_there or not tried.covers(linked[0].candidate.blamed.node.endpoint, cause):
        return {one.fault.id for one in linked}
    return set()


def _were_one(one: Traced, other: Traced) -> bool:
    same_field = bool(one.fault.field) and one.fault.field == other.fault.field
    same_class = not set(one.fault.former_ids).isdisjoint(other.fault.former_ids)
    return (same_field or same_class) and bool(one.candidate.write) == bool(other.candidate.write)
