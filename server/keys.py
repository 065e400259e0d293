"""Keys: scoped, revocable, and stored as hashes."""

import hashlib
import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

from ..core.errors import UsageError
from ..storage.database import Database
from .access import SCOPES, Key, RefusedError, Scope, require
from .changes import record
from .store import stamp

LONGEST_NAME = 64
PACK_PATTERN = r"[a-z0-9*][a-z0-9._/*-]*"
_SELECT = """SELECT id, keys.name, packs, dashboard, created_at, revoked_at,
    (SELECT max(at) FROM calls WHERE key_id = keys.id), keys.org, member, role, scopes, rate
    FROM keys LEFT JOIN members ON (members.org, members.name) = (keys.org, member)"""


@dataclass(frozen=True)
class Wanted:
    name: str
    packs: Sequence[str] = ()
    dashboard: bool = False
    org: str | None = None
    member: str | None = None
    scopes: Sequence[Scope] = ()
    rate: int | None = None


class Keys:
    """Each look-up reads the file, so a server obeys a revocation or a new role at once."""

    def __init__(self, store: Database) -> None:
        self._store = store

    def create(self, wanted: Wanted, by: Key | None = None) -> tuple[Key, str]:
        """The key's record, and the key itself, which cannot be had again."""
        _check(wanted)
        with self._store.transaction(write=True) as db:
            return add_key(db, wanted, by)

    def find(self, secret: str) -> Key | None:
        """Revoked keys too, so that the audit log can say whose key was tried."""
        return next(iter(self._select("WHERE hash = ?", _hash(secret.strip()))), None)

    def all(self) -> list[Key]:
        return self._select("ORDER BY keys.rowid")

    def of(self, org: str | None) -> list[Key]:
        return self._select("WHERE keys.org IS ? ORDER BY keys.rowid", org)

    def seen_by(self, by: Key | None) -> list[Key]:
        """An admin sees the organisation's keys, and a member their own."""
        by = require(by, "org:manage")
        return [it for it in self.of(by.org) if by.is_at_least("admin") or it.member == by.member]

    def revoke(self, id_or_name: str) -> Key:
        """For the operator."""
        matching = [key for key in self.all() if id_or_name in (key.id, key.name)]
        if not matching:
            raise UsageError("No key has that id or name.", "`rubric keys list` shows them.")
        key = max(matching, key=lambda it: (it.id == id_or_name, it.revoked_at is None))
        if key.id != id_or_name and sum(not it.revoked_at for it in matching) > 1:
            raise UsageError("Several organisations have a key of that name.", "Give its id.")
        return self._revoke(key, None)

    def revoke_as(self, by: Key | None, key_id: str) -> None:
        by = require(by, "org:manage")
        key = next((it for it in self.seen_by(by) if it.id == key_id and not it.revoked_at), None)
        if key is None:
            raise RefusedError(404, "You have no key with that id.")
        if not may_revoke(by, key):
            raise RefusedError(403, f"Only an owner revokes a key of {key.member}'s.")
        self._revoke(key, by)

    def _revoke(self, key: Key, by: Key | None) -> Key:
        with self._store.transaction(write=True) as db:
            revoke_where(db, by, "id = ?", key.id)
        return key

    def _select(self, clause: str, *values: str | None) -> list[Key]:
        with self._store.transaction() as db:
            return _read(db, clause, *values)


def may_revoke(by: Key, key: Key) -> bool:
    return key.member == by.member or by.outranks(key.role or "member")


def add_key(db: Connection, wanted: Wanted, by: Key | None) -> tuple[Key, str]:
    if wanted.org:
        _check_member(db, wanted, by)
    in_use = "SELECT 1 FROM keys WHERE name = ? AND org IS ? AND revoked_at IS NULL"
    if db.execute(in_use, (wanted.name, wanted.org)).fetchone():
        hint = "Revoke it, or choose another name."
        raise RefusedError(409, f"A key named {wanted.name} exists.", hint)
    asked = {*wanted.scopes, *(["verify:run"] if wanted.packs and not wanted.org else [])}
    scopes = [it for it in SCOPES if it in asked]
    packs = list(wanted.packs) or (["*"] if wanted.org else [])
    key_id = secrets.token_hex(4)
    secret = f"rbk_{key_id}_{secrets.token_hex(32)}"
    row = (key_id, wanted.name, json.dumps(packs), wanted.dashboard, stamp(), _hash(secret))
    more = (wanted.org, wanted.member, json.dumps(scopes), wanted.rate)
    db.execute("INSERT INTO keys VALUES (?, ?, ?, ?, ?, NULL, ?, ?, ?, ?, ?)", row + more)
    (key,) = _read(db, "WHERE id = ?", key_id)
    holder = f"for {key.member}: " if key.member else ""
    record(db, by, key.org, "make key", f"{key.name} ({key.id})", holder + scope_text(key))
    return key, secret


def revoke_where(db: Connection, by: Key | None, condition: str, *values: str | None) -> None:
    for key in _read(db, f"WHERE revoked_at IS NULL AND {condition}", *values):
        db.execute("UPDATE keys SET revoked_at = ? WHERE id = ?", (stamp(), key.id))
        record(db, by, key.org, "revoke key", f"{key.name} ({key.id})")


def scope_text(key: Key) -> str:
    if not key.org:
        return ", ".join([*key.packs, *(["dashboard"] if key.dashboard else [])])
    narrowed = f" ({', '.join(key.packs)})" if key.packs not in ([], ["*"]) else ""
    return ", ".join(key.scopes) + narrowed


def _check(wanted: Wanted) -> None:
    name = wanted.name
    if not (name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
        message = f"A key's name is 1 to {LONGEST_NAME} printable characters."
        raise RefusedError(422, message, "Name it for its user, such as support-bot.")
    if bool(wanted.org) != bool(wanted.member) or (wanted.scopes and not wanted.org):
        raise UsageError("A key with --scope is a member's.", "Give --org and --member.")
    if wanted.org and (wanted.dashboard or not wanted.scopes):
        hint = f"Give one or more of {', '.join(SCOPES)}. The dashboard has keys of its own."
        raise RefusedError(422, "A member's key needs a scope.", hint)
    if not (wanted.packs or wanted.dashboard or wanted.scopes):
        raise UsageError(
            "A key needs a scope.",
            "Give --pack ID (a pattern such as 'support/*' works), --dashboard or both.",
        )
    if odd := [it for it in wanted.packs if not re.fullmatch(PACK_PATTERN, it)]:
        raise RefusedError(
            422,
            f"No pack can be named {odd[0]!r}.",
            "Give one name for each --pack, with no tag, such as acme/replies or 'acme/*'.",
        )


def _check_member(db: Connection, wanted: Wanted, by: Key | None) -> None:
    """No key makes one that could do more than itself."""
    query = "SELECT role FROM members WHERE org = ? AND name = ?"
    found = db.execute(query, (wanted.org, wanted.member)).fetchone()
    if found is None:
        raise RefusedError(404, f"{wanted.org} has no member {wanted.member}.")
    if by is None:
        return
    if wanted.member != by.member and not by.outranks(found[0]):
        raise RefusedError(403, f"Only an owner makes a key for {wanted.member}.")
    if lacking := [it for it in wanted.scopes if it not in by.scopes]:
        raise RefusedError(403, f"This key lacks the scope {lacking[0]}, so it cannot give it.")
    if not all(map(by.covers, wanted.packs or ["*"])):
        raise RefusedError(403, f"This key can give only these packs: {', '.join(by.packs)}.")
    if by.rate and not (wanted.rate and wanted.rate <= by.rate):
        raise RefusedError(403, f"This key can give a rate of at most {by.rate} a minute.")


def _read(db: Connection, clause: str, *values: str | None) -> list[Key]:
    keys = []
    for row in db.execute(f"{_SELECT} {clause}", values).fetchall():
        fields: dict[str, Any] = dict(zip(Key.__dataclass_fields__, row, strict=True))
        fields |= {name: json.loads(fields[name]) for name in ("packs", "scopes")}
        fields["dashboard"] = bool(fields["dashboard"])
        keys.append(Key(**fields))
    return keys


def _hash(secret: str) -> str:
    """A key is 256 random bits, so a plain hash is enough to store it by."""
    return hashlib.sha256(secret.encode()).hexdigest()
