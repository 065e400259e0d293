"""Organisations: their members and their settings."""

import json
import re
from sqlite3 import Connection

from ...core.errors import RubricError, UsageError, needs_extra
from ...packs.format.model import WORD
from ...storage.database import Database
from ..access import SCOPES, Key, RefusedError, Role, require
from ..changes import record
from ..keys import Wanted, add_key, revoke_where
from ..store import stamp
from .models import Member, NewMember, Settings, SettingsChange
from .packs import org_of


class Orgs:
    def __init__(self, store: Database) -> None:
        self._store = store

    def create(self, name: str, owner: str) -> str:
        """For the operator. Returns the owner's first key."""
        for word in (name, owner):
            if not re.fullmatch(WORD, word) or len(word) > 60:
                hint = "Give up to 60 lower-case letters and digits, joined by . _ or -."
                raise UsageError(f"{word!r} cannot be a name.", hint)
        # A reference would take a first word with a dot for its host.
        if "." in name or name == "localhost":
            raise UsageError(f"{name} would be read as a host.", "Choose a name with no dot.")
        if name == "rubric":
            raise UsageError("That name is kept for the built-in packs.", "Choose another.")
        with self._store.transaction(write=True) as db:
            if not db.execute("INSERT OR IGNORE INTO orgs VALUES (?, 0, '[]')", (name,)).rowcount:
                raise UsageError(f"The organisation {name} exists.", "Choose another name.")
            db.execute("INSERT INTO members VALUES (?, ?, 'owner', ?)", (name, owner, stamp()))
            record(db, None, name, "create organisation", name, f"owner: {owner}")
            return add_key(db, Wanted(owner, org=name, member=owner, scopes=SCOPES), None)[1]

    def all(self) -> dict[str, list[Member]]:
        with self._store.transaction() as db:
            names = db.execute("SELECT name FROM orgs ORDER BY name").fetchall()
            return {name: _members(db, name) for (name,) in names}

    def settings(self, org: str | None) -> Settings:
        with self._store.transaction() as db:
            return _settings(db, org)

    def change_settings(self, by: Key | None, change: SettingsChange) -> Settings:
        by = require(by, "org:manage", "admin")
        signers = change.signers and list(dict.fromkeys(map(_signer_id, change.signers)))
        with self._store.transaction(write=True) as db:
            now = _settings(db, by.org)
            if change.store_outputs not in (None, now.store_outputs):
                query = "UPDATE orgs SET store_outputs = ? WHERE name = ?"
                db.execute(query, (change.store_outputs, by.org))
                state = "on" if change.store_outputs else "off"
                record(db, by, by.org, "store outputs", now.name, state)
            if signers is not None and signers != now.signers:
                query = "UPDATE orgs SET signers = ? WHERE name = ?"
                db.execute(query, (json.dumps(signers), by.org))
                record(db, by, by.org, "set signers", now.name, ", ".join(signers) or "none")
            return _settings(db, by.org)

    def members(self, by: Key | None) -> list[Member]:
        by = require(by, "org:manage")
        with self._store.transaction() as db:
            return _members(db, by.org)

    def member(self, by: Key | None, name: str) -> Member:
        return _named(self.members(by), name)

    def add_member(self, by: Key | None, new: NewMember) -> Member:
        by = _above(require(by, "org:manage", "admin"), new.role)
        row = (by.org, new.name, new.role, stamp())
        with self._store.transaction(write=True) as db:
            if not db.execute("INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?)", row).rowcount:
                raise RefusedError(409, f"{new.name} is a member already.")
            record(db, by, by.org, "add member", new.name, new.role)
            return _named(_members(db, by.org), new.name)

    def set_role(self, by: Key | None, name: str, role: Role) -> Member:
        by = _above(require(by, "org:manage", "admin"), role)
        with self._store.transaction(write=True) as db:
            was = _named(_members(db, by.org), name).role
            _above(by, was)
            if was != role:
                query = "UPDATE members SET role = ? WHERE org = ? AND name = ?"
                db.execute(query, (role, by.org, name))
                _keep_an_owner(db, by.org)
                record(db, by, by.org, "change role", name, f"{was} to {role}")
            return _named(_members(db, by.org), name)

    def remove_member(self, by: Key | None, name: str) -> None:
        """Their keys and invitations go too, or a later member of that name would have them."""
        by = require(by, "org:manage", "admin")
        with self._store.transaction(write=True) as db:
            _above(by, _named(_members(db, by.org), name).role)
            revoke_where(db, by, "keys.org = ? AND member = ?", by.org, name)
            db.execute("DELETE FROM members WHERE org = ? AND name = ?", (by.org, name))
            guest = f"{name}@{by.org}"
            for (pack,) in db.execute(
                "SELECT pack FROM guests WHERE guest = ?", (guest,)
            ).fetchall():
                record(db, None, org_of(pack), "end invitation", pack, f"{guest}, who has left")
            db.execute("DELETE FROM guests WHERE guest = ?", (guest,))
            _keep_an_owner(db, by.org)
            record(db, by, by.org, "remove member", name)


def _settings(db: Connection, org: str | None) -> Settings:
    name, stores, signers = db.execute("SELECT * FROM orgs WHERE name = ?", (org,)).fetchone()
    return Settings(name=name, store_outputs=stores, signers=json.loads(signers))


def _members(db: Connection, org: str | None) -> list[Member]:
    rows = db.execute("SELECT name, role, added_at FROM members WHERE org = ? ORDER BY 1", (org,))
    return [Member(name=name, role=role, added_at=at) for name, role, at in rows]


def _named(members: list[Member], name: str) -> Member:
    for member in members:
        if member.name == name:
            return member
    raise RefusedError(404, "There is no such member.")


def _above(by: Key, role: Role) -> Key:
    if not by.outranks(role):
        raise RefusedError(403, f"Only an owner adds, changes or removes an {role}.")
    return by


def _keep_an_owner(db: Connection, org: str | None) -> None:
    if not any(member.role == "owner" for member in _members(db, org)):
        raise RefusedError(409, "That would leave no owner.", "Make another member one first.")


def _signer_id(given: str) -> str:
    if re.fullmatch("[0-9a-f]{64}", given.strip()):
        return given.strip()
    try:
        with needs_extra("packs", "Reading a public key"):
            from ...packs.format.signing import id_of_public_key
        return id_of_public_key(given, "That signer")
    except RubricError as error:
        raise RefusedError(422, error.message, error.hint) from None
