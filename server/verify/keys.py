"""Scoped, revocable keys. A key is 256 random bits, so a plain hash is enough to store it by."""

import hashlib
import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...core.errors import UsageError
from ...storage.database import Database
from .store import stamp

_LONGEST_NAME = 64
_SELECT = """SELECT id, name, packs, dashboard, created_at, revoked_at,
    (SELECT max(at) FROM calls WHERE key_id = keys.id) FROM keys"""


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    packs: list[str]  # pack ids, where * stands for anything
    dashboard: bool
    created_at: str
    revoked_at: str | None = None
    last_call_at: str | None = None

    def may_use(self, pack_id: str) -> bool:
        return any(fnmatchcase(pack_id, pattern) for pattern in self.packs)


class Keys:
    """Each look-up reads the file, so a running server obeys a revocation at once."""

    def __init__(self, store: Database) -> None:
        self._store = store

    def create(self, name: str, packs: Sequence[str], dashboard: bool) -> tuple[Key, str]:
        """The key's record, and the key itself, which cannot be had again."""
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise UsageError(
                f"A key's name is 1 to {_LONGEST_NAME} printable characters.",
                "Name it for its user, such as support-bot.",
            )
        if not packs and not dashboard:
            raise UsageError(
                "A key needs a scope.",
                "Give --pack ID (a pattern such as 'support/*' works), --dashboard or both.",
            )
        if odd := [it for it in packs if not re.fullmatch(r"[a-z0-9*][a-z0-9._/*-]*", it)]:
            raise UsageError(
                f"No pack can be named {odd[0]!r}.",
                "Give one name for each --pack, with no tag, such as acme/replies or 'acme/*'.",
            )
        key = Key(secrets.token_hex(4), name, list(packs), dashboard, stamp())
        secret = f"rbk_{key.id}_{secrets.token_hex(32)}"
        with self._store.transaction(write=True) as db:
            if db.execute(
                "SELECT 1 FROM keys WHERE name = ? AND revoked_at IS NULL", (name,)
            ).fetchone():
                raise UsageError(
                    f"A key named {name} exists.", "Revoke it, or choose another name."
                )
            db.execute(
                "INSERT INTO keys VALUES (?, ?, ?, ?, ?, NULL, ?)",
                (key.id, name, json.dumps(key.packs), dashboard, key.created_at, _hash(secret)),
            )
        return key, secret

    def find(self, secret: str) -> Key | None:
        """Revoked keys too, so that the audit log can say whose key was tried."""
        return next(iter(self._select("WHERE hash = ?", _hash(secret.strip()))), None)

    def all(self) -> list[Key]:
        return self._select("ORDER BY rowid")

    def revoke(self, id_or_name: str) -> Key:
        matching = [key for key in self.all() if id_or_name in (key.id, key.name)]
        if not matching:
            raise UsageError("No key has that id or name.", "`rubric keys list` shows them.")
        key = max(matching, key=lambda it: (it.id == id_or_name, it.revoked_at is None))
        with self._store.transaction(write=True) as db:
            db.execute(
                "UPDATE keys SET revoked_at = coalesce(revoked_at, ?) WHERE id = ?",
                (stamp(), key.id),
            )
        return key

    def _select(self, clause: str, *values: str) -> list[Key]:
        with self._store.transaction() as db:
            rows = db.execute(f"{_SELECT} {clause}", values).fetchall()
        return [
            Key(id, name, json.loads(packs), bool(flag), *times)
            for id, name, packs, flag, *times in rows
        ]


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
