"""The faults that must be looked for. A new one is a file here, and a row in CHECKS."""

from collections.abc import Collection
from typing import get_args

from ...core.run import Severity
from ..context import RunContext
from ..findings.kinds import ANSWER_KINDS
from . import auth, deleted, missing, races, read_back, slow_input

CHECKS = (
    races.CHECK,
    auth.CHECK,
    deleted.CHECK,
    missing.CHECK,
    read_back.CHECK,
    slow_input.CHECK,
)

_KINDS = [*ANSWER_KINDS, *(check.kind for check in CHECKS if check.kind)]
_KINDS.sort(key=lambda kind: get_args(Severity).index(kind.severity))
KINDS = {kind.name: kind for kind in _KINDS}  # in the order of a report


async def run_checks(context: RunContext, endpoints: Collection[str], *, under_load: bool) -> None:
    for check in CHECKS:
        if check.probe and check.under_load == under_load:
            await check.probe(context, endpoints)
