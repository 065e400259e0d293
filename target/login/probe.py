"""Tries credentials on a few harmless reads, so that a wrong one stops the run before any load."""

import re
from collections.abc import Sequence

from ...core.errors import RubricError
from ...core.operation import Api, Operation
from .caller import LoginCall, LoginCaller
from .parts import Part, scheme_place
from .response import LoginResponse

MOST_READS = 5
_ACTS = re.compile(
    r"(log|sign)[-_]?(out|off|in)|revoke|reset|shutdown|purge|delete|clear|flush|stop|restart"
    r"|refresh|token|stream|events|export",
    re.IGNORECASE,
)


def reads_guarded_by(parts: list[Part], api: Api, chosen: Sequence[Operation]) -> list[Operation]:
    """GETs that take no input, and that the document says these parts should open."""
    filled = {part.place for part in parts}
    held = {name for name, s in api.security_schemes.items() if scheme_place(s) in filled}
    # Basic and bearer share a header, so a read that takes the kind in hand is the fairer test.
    basic = any((part.prefix + part.value).lower().startswith("basic ") for part in parts)
    unlike = {
        name
        for name, scheme in api.security_schemes.items()
        if scheme_place(scheme) == ("header", "authorization") and (scheme.kind == "basic") != basic
    }
    held = held - unlike or held
    reads = [
        operation
        for operation in chosen
        if operation.method == "GET"
        and operation.needs_login
        and any(held.issuperset(choice) for choice in operation.security)
        and not any(parameter.required for parameter in operation.parameters)
        and not _ACTS.search(f"{operation.path} {operation.operation_id}")
    ]
    return sorted(reads, key=lambda operation: len(operation.path))[:MOST_READS]


async def refusal(
    caller: LoginCaller, parts: list[Part], reads: list[Operation]
) -> tuple[LoginCall, LoginResponse] | None:
    """The first 401 or 403, if every read gave one. Other trouble is the run's to report."""
    refusals = []
    for read in reads:
        call = LoginCall(
            caller.target.origin + read.base_path + read.path, "GET", parts=tuple(parts)
        )
        try:
            answer = await caller.send(call)
        except RubricError:
            return None
        if answer.status not in (401, 403):
            return None
        refusals.append((call, answer))
    return max(refusals, key=lambda item: item[1].status, default=None)
