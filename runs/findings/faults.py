"""One symptom's candidates as faults, which of those a baseline accepts, and their findings.

A crash with another culprit field, or another class of value in that field, is another fault. Its
id comes from the field and the class, and never from a value. One class that breaks many fields, as
a NUL does, is shown as one finding, but each field is still accepted and compared by itself.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.faults import describes, fault_id
from ...core.run import Fault
from .collector import BY_CHANCE, BY_INPUT, Candidate
from .culprit import ORDINARY, Culprit
from .tried import Tried, probe_digest

_MANY_FIELDS = 3
_NO_CULPRIT = ("any", "concurrent", "flaky")  # in the order in which they take in the others


@dataclass(frozen=True)
class Traced:
    fault: Fault
    candidate: Candidate  # its best example
    count: int
    family: str  # the id of its class of value in any field; empty without a single culprit
    guesses: Sequence[str]  # the ids that it might have got, had it been shrunk


def trace(candidates: Sequence[Candidate], cause: Callable[[Candidate], str]) -> list[Traced]:
    groups: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in sorted(candidates, key=_rank):
        home = _home(candidate, [group[0] for group in groups.values()]) or candidate
        groups[_id(home, home.culprits)].append(candidate)
    return [_traced(name, group, cause(group[0])) for name, group in groups.items()]


def bundle(
    traced: Sequence[Traced], accepted: Collection[str]
) -> Iterator[tuple[str, list[Traced], bool]]:
    """Each finding's id, its faults, and whether they are accepted."""
    families: dict[tuple[bool, str], list[Traced]] = defaultdict(list)
    for one in sorted(traced, key=lambda one: one.fault.field):
        families[one.fault.id in accepted, one.family].append(one)
    for (is_accepted, family), members in families.items():
        if not family or len(members) < _MANY_FIELDS:
            yield from ((one.fault.id, [one], is_accepted) for one in members)
        elif is_accepted and len(families.get((False, family), ())) >= _MANY_FIELDS:
            yield members[0].fault.id, members, True  # the new ones have the family's id
        else:
            yield family, members, is_accepted


def _rank(candidate: Candidate) -> tuple[int, bool, int]:
    """A candidate comes after those that it could join."""
    if candidate.trigger in _NO_CULPRIT:
        return 1 + _NO_CULPRIT.index(candidate.trigger), not candidate.examined, 0
    order = 0 if candidate.confirmed else 1 + len(_NO_CULPRIT)
    return order, not candidate.examined, len(candidate.culprits)


def _home(candidate: Candidate, leaders: Sequence[Candidate]) -> Candidate | None:
    """The fault that accounts for a candidate, if that is not its own."""
    if candidate.symptom.kind not in BY_INPUT or candidate.anonymous:
        return None
    vague = [leader for leader in leaders if leader.trigger in _NO_CULPRIT]
    stored = [leader for leader in leaders if leader.write]
    if candidate.trigger in ("any", "flaky"):  # a bad row breaks plain reads while it is there
        return next(iter([*stored, *vague]), None)
    if candidate.confirmed or candidate.trigger != "input":
        return None
    for leader in leaders:
        if not leader.write and (leader.among(candidate.culprits) or leader.explains(candidate)):
            return leader
    # Nothing shows that its input is to blame, and the same crash has come without any.
    return next((leader for leader in [*vague, *stored] if not leader.anonymous), None)


def _traced(name: str, group: Sequence[Candidate], cause: str) -> Traced:
    candidate = group[0]
    single = candidate.culprits[0] if len(candidate.culprits) == 1 else None
    triggers = {member.trigger for member in group}
    triggers |= {t for member in group if member.trigger not in BY_CHANCE for t in member.triggers}
    former = {_former_id(candidate, trigger) for trigger in triggers - {"input"}}
    fault = Fault(
        id=name,
        cause=cause,
        field=single.field if single else "",
        kind="stored" if candidate.write else single.kind if single else candidate.trigger,
        inputs=_inputs(group),
        former_ids=sorted(former - {name}),
    )
    guesses = [
        _id(candidate, [replace(culprit, kind=kind)])
        for culprit in (() if candidate.confirmed else candidate.culprits)
        for kind in (culprit.kind, ORDINARY)
    ]
    family = _id(candidate, [replace(single, field="*")]) if single else ""
    return Traced(fault, candidate, sum(member.count for member in group), family, guesses)


def _inputs(group: Sequence[Candidate]) -> list[str]:
    candidate = group[0]
    if candidate.trigger in BY_CHANCE:
        return []  # a run without it shows nothing
    if candidate.expect:
        return [probe_digest(candidate.endpoint, candidate.symptom.kind)]
    if candidate.anonymous:
        return [probe_digest(candidate.endpoint, "anonymous")]
    if candidate.symptom.kind == "race":
        probe = "different at once" if candidate.after else "identical at once"
        return [probe_digest(candidate.endpoint, probe)]
    alike = (member for member in group if member.culprits == candidate.culprits)
    return sorted({digest for member in alike for digest in member.inputs})


def _id(candidate: Candidate, culprits: Sequence[Culprit]) -> str:
    if not culprits:
        return _former_id(candidate, candidate.trigger)
    blamed = (part for culprit in culprits for part in (culprit.field, culprit.kind))
    how = "stored" if candidate.write else "input"
    return fault_id(candidate.endpoint, *candidate.symptom.signature, how, *blamed)


def _former_id(candidate: Candidate, trigger: str) -> str:
    return fault_id(candidate.endpoint, *candidate.symptom.signature, trigger)


def accepted_among(traced: Sequence[Traced], known: Mapping[str, str], tried: Tried) -> set[str]:
    """The faults that a baseline accepts. `known` has its causes, by id."""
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
