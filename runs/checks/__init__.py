"""The faults that must be looked for. A new one is a file here, and a row in CHECKS."""

from collections.abc import Collection
from typing import get_args

from ...core.run import Severity
from ..context import RunContext
from ..findings.kinds import ANSWER_KINDS
from . import (
    auth,
    cross_user_access,
    deleted,
    failed_write_applied,
    filter_ignored,
    intended_access,
    lost_write,
    mass_assignment,
    missing,
    not_idempotent,
    pagination,
    races,
    read_back,
    role_bypass,
    slow_input,
    slows_over_time,
)

CHECKS = (
    cross_user_access.CHECK,
    role_bypass.CHECK,
    intended_access.CHECK,
    mass_assignment.CHECK,
    races.CHECK,
    auth.CHECK,
    not_idempotent.CHECK,
    lost_write.CHECK,
    failed_write_applied.CHECK,
    deleted.CHECK,
    missing.CHECK,
    read_back.CHECK,
    pagination.CHECK,
    filter_ignored.CHECK,
    slow_input.CHECK,
    slows_over_time.CHECK,
)

_KINDS = [*ANSWER_KINDS, *(check.kind for check in CHECKS if check.kind)]
_KINDS.sort(key=lambda kind: get_args(Severity).index(kind.severity))
KINDS = {kind.name: kind for kind in _KINDS}  # in the order of a report


async def run_checks(context: RunContext, endpoints: Collection[str], *, under_load: bool) -> None:
    for check in CHECKS:
        if check.probe and check.under_load == under_load:
            await check.probe(context, endpoints)
