"""A pack's versions: pushed, tagged, vetted and published.

A version is its manifest's digest, and never changes. A push is one transaction, so a tag names its
old version until the new one is whole.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from sqlite3 import Connection
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field, ValidationError

from ...packs.format.contents import gate_of
from ...packs.format.files import from_bytes
from ...packs.format.model import DIGEST, PACK_TYPE, TAG, PackError, Sha256, sha256
from ...rules.gate import Gate
from ...storage.database import Database
from ..access import Key, RefusedError, Scope
from ..changes import record
from ..store import stamp
from .blobs import Blobs
from .models import NewPack, Version, Vetting
from .orgs import Orgs
from .packs import Seen, add_pack, may_push, org_of, own, see, versions_of
from .vetting import vet

if TYPE_CHECKING:
    from ...rules.graders import Autograder

_MANIFEST_TYPES = (
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class _Part(BaseModel):
    mediaType: str
    digest: Sha256
    size: int


class _Manifest(BaseModel):
    schemaVersion: Literal[2]
    mediaType: str = _MANIFEST_TYPES[0]
    config: _Part
    layers: list[_Part] = Field(max_length=16)


@dataclass(frozen=True)
class Stored:
    digest: str
    media_type: str
    content: bytes


class Versions:
    def __init__(self, store: Database, blobs: Blobs) -> None:
        self._store, self._blobs = store, blobs
        self._gate = lru_cache(maxsize=64)(self._build_gate)

    def push(self, by: Key | None, name: str, reference: str, content: bytes) -> str:
        by, digest, manifest = may_push(by, name), sha256(content), _parse(content)
        if reference != digest and not re.fullmatch(TAG, reference):
            raise RefusedError(400, "That is neither a tag nor this manifest's digest.")
        with self._store.transaction(write=True) as db:
            for part in (manifest.config, *manifest.layers):
                query = "SELECT 1 FROM blobs WHERE (pack, digest, size) = (?, ?, ?)"
                if not db.execute(query, (name, part.digest, part.size)).fetchone():
                    raise RefusedError(400, f"No blob {part.digest} of that size was uploaded.")
                row = (name, part.digest, digest)
                db.execute("INSERT OR IGNORE INTO parts VALUES (?, ?, ?)", row)
            add_pack(db, by, NewPack(name=name))
            insert = """INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, NULL)
                ON CONFLICT (pack, digest) DO UPDATE SET pushed_at = excluded.pushed_at"""
            db.execute(insert, (name, digest, manifest.mediaType, content, stamp(), by.member))
            record(db, by, by.org, "push", f"{name}@{digest}")
            if reference != digest:
                _move_tag(db, by, name, reference, digest)
        return digest

    def manifest(self, by: Key | None, name: str, reference: str, scope: Scope) -> Stored:
        with self._store.transaction() as db:
            return _stored(db, name, _resolve(db, see(db, by, name, scope), reference).digest)

    def blob(self, by: Key | None, name: str, digest: str, scope: Scope) -> bytes:
        query = """SELECT 1 FROM blobs WHERE (pack, digest) = (:pack, :blob) AND (:whole OR EXISTS (
            SELECT 1 FROM parts p JOIN versions v ON (v.pack, v.digest) = (p.pack, p.version)
            WHERE (p.pack, p.blob) = (:pack, :blob) AND published_at IS NOT NULL))"""
        with self._store.transaction() as db:
            values = {"pack": name, "blob": digest, "whole": see(db, by, name, scope).is_whole}
            is_there = db.execute(query, values).fetchone()
        # A client that is told of a damaged one would never upload it again.
        if not is_there or (scope == "registry:push" and not self._blobs.is_whole(digest)):
            raise RefusedError(404, "There is no such blob.")
        return self._blobs.read(digest)

    def vet(
        self, by: Key | None, name: str, reference: str, judge: Callable[[], "Autograder | None"]
    ) -> Vetting:
        """With no `reference`, the version that was pushed last.

        A pass is final, so that a judge's outage cannot take a pack out of service.
        """
        with self._store.transaction() as db:
            seen = own(db, by, name, "vetting:run")
            newest = next((it.digest for it in versions_of(db, seen)), "")
            version = _resolve(db, seen, reference or newest)
            content = _stored(db, name, version.digest).content
        if version.vetting and version.is_vetted:
            return version.vetting
        signers = Orgs(self._store).settings(org_of(name)).signers
        result = vet(name, version.digest, lambda: self._archive(content), signers, judge)
        failed = ", ".join(it.name for it in result.checks if not it.passed)
        with self._store.transaction(write=True) as db:
            now = _resolve(db, own(db, by, name, "vetting:run"), version.digest)
            if now.vetting and now.is_vetted:
                return now.vetting
            query = "UPDATE versions SET vetting = ? WHERE (pack, digest) = (?, ?)"
            db.execute(query, (result.model_dump_json(), name, version.digest))
            said = "passed" if result.passed else f"failed: {failed}"
            record(db, by, org_of(name), "vet", f"{name}@{version.digest}", said)
        return result

    def publish(self, by: Key | None, name: str, digest: str, reason: str | None) -> Version:
        """With no reason, it withdraws the version."""
        with self._store.transaction(write=True) as db:
            seen = own(db, by, name, "registry:push", "admin")
            if not re.fullmatch(DIGEST, digest):
                raise RefusedError(422, "A tag can move, so give the digest: NAME@sha256:DIGEST.")
            version = _resolve(db, seen, digest)
            if reason and not version.is_vetted:
                raise _not_vetted(name, version)
            if not reason and not version.published_at:
                raise RefusedError(404, "That version is not published.")
            query = "UPDATE versions SET published_at = ?, reason = ? WHERE (pack, digest) = (?, ?)"
            db.execute(query, (reason and stamp(), reason, name, digest))
            action = "publish" if reason else "withdraw"
            record(db, by, org_of(name), action, f"{name}@{digest}", reason or "")
            return _resolve(db, seen, digest)

    def gate(self, by: Key, name: str, reference: str) -> tuple[Gate, str]:
        """And its digest. With no `reference`, the version that was published last."""
        with self._store.transaction() as db:
            version = _resolve(db, see(db, by, name, "verify:run"), reference)
            content = _stored(db, name, version.digest).content
        if not version.is_vetted:
            raise _not_vetted(name, version)
        return self._gate(content), version.digest

    def _build_gate(self, manifest: bytes) -> Gate:
        return gate_of(from_bytes(self._archive(manifest), "the pack"), allow_code=False)

    def _archive(self, manifest: bytes) -> bytes:
        layers = _parse(manifest).layers
        if [it.mediaType for it in layers] != [PACK_TYPE]:
            raise PackError(f"It is not a pack, which is one layer of the type {PACK_TYPE}.")
        return self._blobs.read(layers[0].digest)


def _parse(content: bytes) -> _Manifest:
    try:
        manifest = _Manifest.model_validate_json(content)
    except ValidationError:
        manifest = None
    if manifest is None or manifest.mediaType not in _MANIFEST_TYPES:
        raise RefusedError(400, "That is not an OCI image manifest of up to 16 layers.")
    return manifest


def _stored(db: Connection, name: str, digest: str) -> Stored:
    query = "SELECT digest, media_type, manifest FROM versions WHERE (pack, digest) = (?, ?)"
    return Stored(*db.execute(query, (name, digest)).fetchone())


def _tagged(db: Connection, name: str, tag: str) -> str | None:
    found = db.execute("SELECT digest FROM tags WHERE (pack, tag) = (?, ?)", (name, tag)).fetchone()
    return str(found[0]) if found else None


def _resolve(db: Connection, seen: Seen, reference: str) -> Version:
    """Unless it is a tag that the caller can see, `latest` is the version published last."""
    found = versions_of(db, seen, _tagged(db, seen.pack.name, reference) or reference)
    if not found and reference in ("", "latest") and seen.pack.published:
        found = versions_of(db, seen, seen.pack.published)
    if not found:
        what = "no such version" if reference else "no published version"
        raise RefusedError(404, f"{seen.pack.name} has {what}.", "Name a tag or a digest of it.")
    return found[0]


def _move_tag(db: Connection, by: Key, name: str, tag: str, digest: str) -> None:
    """Whoever could move a tag from or to a published version would decide what others get."""
    before = _tagged(db, name, tag)
    if before == digest:
        return
    query = """SELECT 1 FROM versions
        WHERE pack = ? AND digest IN (?, ?) AND published_at IS NOT NULL"""
    # Until it is a tag, `latest` stands for a published version too.
    published = own(db, by, name, "registry:push").pack.published
    stood_for = before or (published if tag == "latest" else None)
    if db.execute(query, (name, stood_for, digest)).fetchone() and not by.is_at_least("admin"):
        message = "Only an admin moves a tag from or to a published version."
        raise RefusedError(403, message, "Push a new version, with a new tag.")
    db.execute("INSERT OR REPLACE INTO tags VALUES (?, ?, ?)", (name, tag, digest))
    record(db, by, by.org, "move tag" if before else "tag", f"{name}:{tag}", digest)


def _not_vetted(name: str, version: Version) -> RefusedError:
    state = "failed its vetting" if version.vetting else "is not vetted"
    return RefusedError(409, f"That version of {name} {state}.", "Run `rubric pack vet` on it.")
