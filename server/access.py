"""Who is asking, and what they may do. A request needs its key's scope and its member's role."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Final, Literal, get_args

from ..core.errors import UsageError

Role = Literal["member", "admin", "owner"]  # each may do what those before it may
Scope = Literal["registry:pull", "registry:push", "vetting:run", "verify:run", "org:manage"]
ROLES: Final[tuple[Role, ...]] = get_args(Role)
SCOPES: Final[tuple[Scope, ...]] = get_args(Scope)


class RefusedError(UsageError):
    """With the HTTP status that says so."""

    def __init__(
        self, status: int, message: str, hint: str = "", headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message, hint)
        self.status, self.headers = status, headers or {}


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    packs: list[str]  # that its scopes apply to, where * stands for anything
    dashboard: bool
    created_at: str
    revoked_at: str | None = None
    last_call_at: str | None = None
    org: str | None = None  # None for a key of the server's own
    member: str | None = None
    role: Role | None = None  # the member's, as it is now
    scopes: list[Scope] = field(default_factory=list)
    rate: int | None = None  # requests a minute

    def covers(self, pack: str) -> bool:
        return any(fnmatchcase(pack, it) for it in self.packs)

    def may_use(self, pack: str) -> bool:
        return "verify:run" in self.scopes and self.covers(pack)

    def is_at_least(self, role: Role) -> bool:
        return self.role is not None and ROLES.index(self.role) >= ROLES.index(role)

    def outranks(self, role: Role) -> bool:
        """Whether it may act on a member with that role. Owners may act on each other."""
        return self.role == "owner" or (self.role == "admin" and role == "member")


def needs_key() -> RefusedError:
    return RefusedError(
        401, "This needs a member's key.", "An admin of the organisation makes one."
    )


def require(key: Key | None, scope: Scope | None = None, role: Role = "member") -> Key:
    """The key of a member. Raises RefusedError."""
    if key is None:
        raise needs_key()
    if key.role is None:
        raise RefusedError(403, "This key belongs to no organisation.")
    if scope and scope not in key.scopes:
        raise RefusedError(403, f"This key lacks the scope {scope}.")
    if not key.is_at_least(role):
        raise RefusedError(403, f"This needs the role {role}, and {key.member} is a {key.role}.")
    return key
