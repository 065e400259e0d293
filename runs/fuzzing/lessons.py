"""Handlers share code, so an input that crashed one endpoint is tried on the others at once."""

from collections.abc import Iterator
from dataclasses import replace

from ...core.case import ABSENT, Case, Spot, Tier, spot_name
from ...core.operation import Json
from ..findings.book import Entry
from ..findings.cause import culprits
from ..reach.draft import Draft
from .campaign import Campaign


def lessons(entry: Entry, base: Draft, pupil: Campaign) -> Iterator[Draft]:
    crashed, drafter = entry.attempt.draft, pupil.agent.drafter
    inputs = pupil.base.inputs
    if crashed.inputs.damage:
        if inputs.body is not ABSENT and inputs.media_type == crashed.inputs.media_type:
            damaged = replace(inputs, damage=crashed.inputs.damage)
            yield pupil.base.varied(
                replace(
                    crashed.case,
                    endpoint=pupil.endpoint,
                    inputs=damaged,
                    changed=("body",),
                    labelled=False,
                )
            )
        return
    for spot in culprits(crashed, base)[:1]:
        value = crashed.inputs.get(spot)
        if spot in crashed.refs or spot in crashed.uniques or len(spot) < 2:
            continue
        for other in _alike(spot, base, pupil):
            changed = inputs.without(other) if value is ABSENT else inputs.with_value(other, value)
            invalid = pupil.cases.violation(changed)
            why = f"{spot_name(other)} has a value that crashed {entry.endpoint}"
            tier = Tier.MALFORMED if invalid else Tier.EDGE
            case = Case(pupil.endpoint, tier, why, changed, other, labelled=False)
            if changed != inputs and (draft := drafter.mutated(pupil.base, case)):
                yield draft


def _alike(spot: Spot, teacher: Draft, pupil: Campaign) -> list[Spot]:
    """The pupil's spots with that name. An input that neither declares is the same in both."""
    inputs = pupil.base.inputs
    declared = {(p.location, p.name) for p in teacher.node.operation.parameters}
    if spot[0] in ("header", "query") and spot[:2] not in declared:
        return [spot]
    if pupil.cases.schema_at(inputs, spot) and (spot[0] != "body" or inputs.media_type):
        return [spot]
    known: list[tuple[Spot, Json]] = [*inputs.walk(), *pupil.optional]
    named = [other for other, _ in known if len(other) > 1 and other[-1] == spot[-1]]
    if named or spot[0] != "body":
        return named[:2]
    # Inside a free-form object that both have, such as `data` or `metadata`.
    for size in range(len(spot) - 1, 1, -1):
        if any(other == spot[:size] and isinstance(value, dict) for other, value in known):
            return [spot]
    return []
