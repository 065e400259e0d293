"""Which findings are new or fixed. A run that did not try a finding's input says nothing of it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ...core.faults import blamed_field, describes, faults_of, input_digest
from ...core.run import Fault, Finding, Run
from .. import content

_MANY_FAULTS_IN_ONE = ("accepted_invalid", "rejected_valid")
_FUZZ_ONLY = ("slow_input", "stored")  # a load test may send the input, but does not look for these


@dataclass(frozen=True)
class Unshared:
    """One run's findings that the other run does not have."""

    judged: list[Finding] = field(default_factory=list)  # the other tried their inputs
    untried: list[Finding] = field(default_factory=list)


def only_in(run: Run, other: Run, broken: Collection[str] = ()) -> Unshared:
    """`broken` are endpoints that had stopped working in `other`, so that they tested nothing."""
    witness, found = _Witness(other, run, broken), Unshared()
    for finding in (f for group in content.grouped_findings(run).values() for f in group):
        missing = [fault for fault in faults_of(finding) if not witness.has(finding, fault)]
        judged = [fault for fault in missing if witness.tried(finding, fault)]
        untried = [fault for fault in missing if fault not in judged]
        for faults, findings in ((judged, found.judged), (untried, found.untried)):
            if faults:
                part = {"cause": faults[0].cause, "faults": faults}
                findings.append(finding.model_copy(update=part))
    return found


class _Witness:
    """What a run can say of another's findings."""

    def __init__(self, run: Run, other: Run, broken: Collection[str]) -> None:
        self._run = run
        self._same_timeout = run.settings.get("timeout") == other.settings.get("timeout")
        self._same_cases = _sent_the_same_cases(run, other)
        self._working = {r.endpoint for r in run.endpoints if content.reached(r)} - set(broken)
        self._failing = {r.endpoint for r in run.endpoints} - self._working
        self._ids = {fault.id for finding in run.findings for fault in finding.faults}
        self._older = {finding.id: finding for finding in run.findings if not finding.faults}
        self._by_former_id: dict[str, list[Fault]] = {}
        for fault in (fault for finding in run.findings for fault in finding.faults):
            for name in fault.former_ids:
                self._by_former_id.setdefault(name, []).append(fault)
        # With no record, all that is known is that each endpoint that worked got a plain request.
        plain = (input_digest(endpoint) for endpoint in self._working)
        self._tried = set(plain if run.tried is None else run.tried.split())

    def has(self, finding: Finding, fault: Fault) -> bool:
        if fault.id in self._ids:
            return True
        if not finding.faults and finding.id in self._older:
            return blamed_field(finding.cause) == blamed_field(self._older[finding.id].cause)
        if not finding.faults:
            return any(describes(fault.cause, f) for f in self._by_former_id.get(fault.id, ()))
        older = (self._older.get(name) for name in (fault.id, *fault.former_ids))
        return any(describes(one.cause, fault) for one in older if one)

    def tried(self, finding: Finding, fault: Fault) -> bool:
        if finding.endpoint not in self._working or not self._looked_for(finding, fault):
            return False
        steps = finding.replay.every_step if finding.replay else ()
        if any(step.endpoint in self._failing for step in steps):
            return False  # the rows that it needs could not be made
        if not self._older.keys().isdisjoint([fault.id, *fault.former_ids]):
            return False  # one older finding stood for several faults, and this may be among them
        if self._same_cases:
            return True
        enough = all if finding.kind in _MANY_FAULTS_IN_ONE else any
        return bool(fault.inputs) and enough(digest in self._tried for digest in fault.inputs)

    def _looked_for(self, finding: Finding, fault: Fault) -> bool:
        if finding.kind in _FUZZ_ONLY or fault.kind in _FUZZ_ONLY:
            return self._run.command == "fuzz"
        if finding.kind == "rule":
            rule = finding.replay.detail if finding.replay else ""
            return any(r.checked and r.id == rule for r in self._run.rules)
        return finding.kind != "timeout" or self._same_timeout


def _sent_the_same_cases(one: Run, other: Run) -> bool:
    """For two older reports. Fuzzing and capacity go by the clock, so they never repeat exactly."""
    whole = all(r.tried is None and r.command == "run" and not r.interrupted for r in (one, other))
    return whole and (one.seed, one.settings) == (other.seed, other.settings)
