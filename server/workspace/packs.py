"""The registry's packs, and who sees them.

- A member sees every version of the organisation's packs. Anybody else sees only published ones,
  of a pack that is public or that they are invited to.
- A pack that one may not see is refused in the same words as one that does not exist.
"""

import re
from dataclasses import dataclass
from sqlite3 import Connection

from ...packs.find import BUILT_IN
from ...packs.format.model import WORD
from ...storage.database import Database
from ..access import Key, RefusedError, Role, Scope, needs_key, require
from ..changes import record
from .models import ListedPack, NewPack, PackChange, PackDetail, Version, Vetting

_SELECT = """SELECT name, org, substr(name, length(org) + 2), visibility, description,
    (SELECT digest FROM versions WHERE pack = name AND published_at IS NOT NULL
    ORDER BY published_at DESC LIMIT 1) FROM packs"""
_INVITED = "name IN (SELECT pack FROM guests WHERE guest IN (?, ?))"


@dataclass(frozen=True)
class Seen:
    pack: ListedPack
    is_whole: bool  # with the versions that are not published


class Packs:
    def __init__(self, store: Database) -> None:
        self._store = store

    def catalogue(self, words: str = "") -> list[ListedPack]:
        with self._store.transaction() as db:
            public = _read(db, "visibility = 'public'")
        wanted = words.casefold().split()
        return [
            it
            for it in public
            if it.published and all(w in f"{it.name} {it.description}".casefold() for w in wanted)
        ]

    def at_hand(self, by: Key) -> list[ListedPack]:
        """The organisation's own, and those that it or the member is invited to."""
        with self._store.transaction() as db:
            found = _read(db, f"org = ? OR {_INVITED}", by.org, *_as_guest(by))
        return [it for it in found if by.covers(it.name)]

    def detail(self, by: Key | None, name: str) -> PackDetail:
        with self._store.transaction() as db:
            return _detail(db, see(db, by, name, "registry:pull"))

    def create(self, by: Key | None, new: NewPack) -> PackDetail:
        by = require(by, "registry:push", "admin" if new.visibility == "public" else "member")
        name = new.name if "/" in new.name else f"{by.org}/{new.name}"
        may_push(by, name)
        with self._store.transaction(write=True) as db:
            if not add_pack(db, by, new.model_copy(update={"name": name})):
                hint = "`rubric pack visibility` changes who sees it."
                raise RefusedError(409, f"{name} exists already.", hint)
            return _detail(db, own(db, by, name, "registry:push"))

    def change(self, by: Key | None, name: str, change: PackChange) -> PackDetail:
        with self._store.transaction(write=True) as db:
            pack = own(db, by, name, "registry:push", "admin").pack
            for column, value in change.model_dump(exclude_none=True).items():
                if value != getattr(pack, column):
                    db.execute(f"UPDATE packs SET {column} = ? WHERE name = ?", (value, name))
                    record(db, by, org_of(name), f"change {column}", name, value)
            return _detail(db, own(db, by, name, "registry:push"))

    def delete(self, by: Key | None, name: str) -> None:
        with self._store.transaction(write=True) as db:
            if own(db, by, name, "registry:push", "admin").pack.published:
                raise RefusedError(409, f"{name} has a published version.", "Withdraw it first.")
            for table in ("guests", "versions", "parts", "tags"):
                db.execute(f"DELETE FROM {table} WHERE pack = ?", (name,))
            # Of no pack and of no age, they go with the next sweep.
            db.execute("UPDATE OR REPLACE blobs SET pack = '', at = '' WHERE pack = ?", (name,))
            db.execute("DELETE FROM packs WHERE name = ?", (name,))
            record(db, by, org_of(name), "delete pack", name)

    def invite(self, by: Key | None, name: str, guest: str) -> PackDetail:
        member, _, org = guest.rpartition("@")
        with self._store.transaction(write=True) as db:
            seen = own(db, by, name, "registry:push", "admin")
            query = "SELECT 1 FROM members WHERE org = ? AND ? IN ('', name)"
            if not db.execute(query, (org, member)).fetchone():
                raise RefusedError(404, f"There is no {guest} here.", "Give ORG or MEMBER@ORG.")
            if db.execute("INSERT OR IGNORE INTO guests VALUES (?, ?)", (name, guest)).rowcount:
                record(db, by, org_of(name), "invite", name, guest)
            return _detail(db, seen)

    def uninvite(self, by: Key | None, name: str, guest: str) -> None:
        with self._store.transaction(write=True) as db:
            own(db, by, name, "registry:push", "admin")
            query = "DELETE FROM guests WHERE pack = ? AND guest = ?"
            if not db.execute(query, (name, guest)).rowcount:
                raise RefusedError(404, "That guest is not invited.")
            record(db, by, org_of(name), "end invitation", name, guest)


def org_of(name: str) -> str:
    return name.partition("/")[0]


def see(db: Connection, by: Key | None, name: str, scope: Scope) -> Seen:
    """Raises RefusedError."""
    pack = next(iter(_read(db, "name = ?", name)), None)
    is_inside = by is not None and by.org == org_of(name)
    if pack and by and is_inside and scope in by.scopes and by.covers(name):
        return Seen(pack, is_whole=True)
    if pack and pack.visibility == "public":
        return Seen(pack, is_whole=False)
    if by is None:
        raise needs_key()
    is_admitted = is_inside or _read(db, f"name = ? AND {_INVITED}", name, *_as_guest(by))
    if pack and is_admitted and by.covers(name):
        require(by, scope)
        return Seen(pack, is_whole=False)
    raise RefusedError(404, "There is no such pack, or this key may not see it.")


def own(db: Connection, by: Key | None, name: str, scope: Scope, role: Role = "member") -> Seen:
    """A pack of the caller's organisation. Raises RefusedError."""
    _inside(require(by, scope, role), name)
    return see(db, by, name, scope)


def may_push(by: Key | None, name: str) -> Key:
    """The pack need not exist yet."""
    by = _inside(require(by, "registry:push"), name)
    if not re.fullmatch(f"{WORD}/{WORD}", name) or len(name) > 121:
        raise RefusedError(422, "That cannot be a pack's name here.", f"Give {by.org}/NAME.")
    if name in BUILT_IN:
        raise RefusedError(422, "A built-in pack has that name.", "Choose another.")
    return by


def add_pack(db: Connection, by: Key, new: NewPack) -> bool:
    """False if it exists."""
    row = (new.name, by.org, new.visibility, new.description)
    is_new = bool(db.execute("INSERT OR IGNORE INTO packs VALUES (?, ?, ?, ?)", row).rowcount)
    if is_new:
        record(db, by, by.org, "create pack", new.name, new.visibility)
    return is_new


def versions_of(db: Connection, seen: Seen, digest: str | None = None) -> list[Version]:
    query = """SELECT digest, pushed_at, vetting, published_at, reason,
        (SELECT group_concat(tag, ' ') FROM tags WHERE (pack, digest) = (v.pack, v.digest))
        FROM versions v WHERE pack = ? AND digest = coalesce(?, digest)
        AND (? OR published_at IS NOT NULL) ORDER BY pushed_at DESC"""
    rows = db.execute(query, (seen.pack.name, digest, seen.is_whole))
    return [
        Version(
            digest=found,
            tags=sorted((tags or "").split()),
            pushed_at=pushed_at,
            vetting=Vetting.model_validate_json(vetting) if vetting else None,
            published_at=published_at,
            reason=reason,
        )
        for found, pushed_at, vetting, published_at, reason, tags in rows
    ]


def _inside(by: Key, name: str) -> Key:
    if by.org != org_of(name):
        raise RefusedError(403, f"This key changes only the packs named {by.org}/NAME.")
    if not by.covers(name):
        raise RefusedError(403, f"This key is only for {', '.join(by.packs)}.")
    return by


def _as_guest(by: Key) -> tuple[str | None, str]:
    return by.org, f"{by.member}@{by.org}" if by.org else ""


def _read(db: Connection, condition: str, *values: str | None) -> list[ListedPack]:
    rows = db.execute(f"{_SELECT} WHERE {condition} ORDER BY name", values)
    return [ListedPack(**dict(zip(ListedPack.model_fields, row, strict=True))) for row in rows]


def _detail(db: Connection, seen: Seen) -> PackDetail:
    query = "SELECT guest FROM guests WHERE pack = ? AND ? ORDER BY 1"
    guests = [guest for (guest,) in db.execute(query, (seen.pack.name, seen.is_whole))]
    return PackDetail(**seen.pack.model_dump(), versions=versions_of(db, seen), guests=guests)
