"""One symptom's entries as faults, and those as findings.

A crash with another culprit field, or another class of value in that field, is another fault. Its
id comes from the field and the class, and never from a value. One class that breaks many fields, as
a NUL does, is shown as one finding, but each field is still accepted and compared by itself.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ...core.faults import fault_id
from ...core.run import Fault
from .book import BY_CHANCE, BY_INPUT, Entry
from .culprit import ORDINARY, Culprit
from .tried import Probe, probe_digest

_MANY_FIELDS = 3
_NO_CULPRIT = ("any", "concurrent", "flaky")  # in the order in which they take in the others


@dataclass(frozen=True)
class Traced:
    fault: Fault
    entry: Entry  # its best example
    count: int
    family: str  # the id of its class of value in any field; empty without a single culprit
    guesses: Sequence[str]  # the ids that it might have got, had it been shrunk


def trace(entries: Sequence[Entry], cause: Callable[[Entry], str]) -> list[Traced]:
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=_rank):
        home = _home(entry, [group[0] for group in groups.values()]) or entry
        groups[_id(home, home.culprits)].append(entry)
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


def _rank(entry: Entry) -> tuple[int, bool, int]:
    """An entry comes after those that it could join."""
    if entry.trigger in _NO_CULPRIT:
        return 1 + _NO_CULPRIT.index(entry.trigger), not entry.examined, 0
    order = 0 if entry.confirmed else 1 + len(_NO_CULPRIT)
    return order, not entry.examined, len(entry.culprits)


def _home(entry: Entry, leaders: Sequence[Entry]) -> Entry | None:
    """The fault that accounts for an entry, if that is not its own."""
    if entry.symptom.kind not in BY_INPUT or entry.anonymous:
        return None
    vague = [leader for leader in leaders if leader.trigger in _NO_CULPRIT]
    stored = [leader for leader in leaders if leader.write]
    if entry.trigger in ("any", "flaky"):  # a bad row breaks plain reads while it is there
        return next(iter([*stored, *vague]), None)
    if entry.confirmed or entry.trigger != "input":
        return None
    for leader in leaders:
        if not leader.write and (leader.among(entry.culprits) or leader.explains(entry)):
            return leader
    # Nothing shows that its input is to blame, and the same crash has come without any.
    return next((leader for leader in [*vague, *stored] if not leader.anonymous), None)


def _traced(name: str, group: Sequence[Entry], cause: str) -> Traced:
    entry = group[0]
    single = entry.culprits[0] if len(entry.culprits) == 1 else None
    triggers = {member.trigger for member in group}
    triggers |= {t for member in group if member.trigger not in BY_CHANCE for t in member.triggers}
    former = {_former_id(entry, trigger) for trigger in triggers - {"input"}}
    fault = Fault(
        id=name,
        cause=cause,
        field=single.field if single else "",
        kind="stored" if entry.write else single.kind if single else entry.trigger,
        inputs=_inputs(group),
        former_ids=sorted(former - {name}),
    )
    guesses = [
        _id(entry, [replace(culprit, kind=kind)])
        for culprit in (() if entry.confirmed else entry.culprits)
        for kind in (culprit.kind, ORDINARY)
    ]
    family = _id(entry, [replace(single, field="*")]) if single else ""
    return Traced(fault, entry, sum(member.count for member in group), family, guesses)


def _inputs(group: Sequence[Entry]) -> list[str]:
    entry = group[0]
    if entry.trigger in BY_CHANCE:
        return []  # a run without it shows nothing
    if entry.anonymous:
        return [probe_digest(entry.endpoint, "anonymous")]
    if entry.symptom.kind == "race":
        probe: Probe = "different at once" if entry.after else "identical at once"
        return [probe_digest(entry.endpoint, probe)]
    alike = (member for member in group if member.culprits == entry.culprits)
    return sorted({digest for member in alike for digest in member.inputs})


def _id(entry: Entry, culprits: Sequence[Culprit]) -> str:
    if not culprits:
        return _former_id(entry, entry.trigger)
    blamed = (part for culprit in culprits for part in (culprit.field, culprit.kind))
    how = "stored" if entry.write else "input"
    return fault_id(entry.endpoint, *entry.symptom.signature, how, *blamed)


def _former_id(entry: Entry, trigger: str) -> str:
    return fault_id(entry.endpoint, *entry.symptom.signature, trigger)
