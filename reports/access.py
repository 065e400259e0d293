"""The table of who could do what, whatever its format."""

from dataclasses import dataclass

from ..core.options import ADMIN, ANONYMOUS
from ..core.run import EndpointResult, Run
from ..core.text import NOTHING

LEGEND = f"own: only with their own rows; {NOTHING}: not known"
_ABOUT_ACCESS = ("cross_user_access", "role_bypass", "access_mismatch", "auth_ignored")


@dataclass(frozen=True)
class Line:
    endpoint: str
    cells: list[str]  # one for each role
    wrong: bool  # a finding says so


def roles(run: Run) -> list[str]:
    """The least privileged first."""
    named = dict.fromkeys(role for result in run.endpoints for role in result.access)
    return sorted(named, key=lambda role: (role != ANONYMOUS, role == ADMIN, role))


def lines(run: Run) -> list[Line]:
    """Those with a finding come first, and last those that are the same for all who log in."""
    wrong = {it.endpoint for it in run.findings if it.kind in _ABOUT_ACCESS and not it.accepted}
    columns, results = roles(run), [result for result in run.endpoints if result.access]

    def rank(result: EndpointResult) -> tuple[bool, bool]:
        known = {right for role, right in result.access.items() if role != ANONYMOUS}
        return result.endpoint not in wrong, known == {"yes"}

    return [
        Line(it.endpoint, [_cell(it, role) for role in columns], it.endpoint in wrong)
        for it in sorted(results, key=rank)
    ]


def _cell(result: EndpointResult, role: str) -> str:
    seen, meant = result.access.get(role, NOTHING), result.intended_access.get(role)
    return seen if meant in (None, seen) else f"{seen} (meant: {meant})"
