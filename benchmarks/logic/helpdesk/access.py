"""Who is calling, and whether they are an administrator."""

from dataclasses import dataclass
from typing import Annotated

from database import reading
from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

_bearer = HTTPBearer(scheme_name="bearerAuth", auto_error=False)


@dataclass(frozen=True)
class User:
    id: str
    tenant_id: str
    email: str
    role: str


def authenticate(header: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> User:
    with reading() as db:
        row = db.execute(
            "SELECT id, tenant_id, email, role FROM users JOIN tokens ON user_id = id "
            "WHERE token = ?",
            [header.credentials if header else None],
        ).fetchone()
    if row is None:
        raise HTTPException(401, "A valid bearer token is required", {"WWW-Authenticate": "Bearer"})
    return User(**row)


Caller = Annotated[User, Depends(authenticate)]


def require_admin(user: Caller) -> None:
    if user.role != "admin":
        raise HTTPException(403, "The admin role is required")
