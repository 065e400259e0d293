"""The server's file: keys, organisations, the registry's records and the audit log.

It is not the history, which CI jobs pass around.
"""

from datetime import UTC, datetime
from pathlib import Path

from ..storage.database import Database
from ..storage.files import STATE_FOLDER

SCHEMA_VERSION = 2
DEFAULT_PATH = Path(STATE_FOLDER, "verify.db")
_TABLES = (
    """CREATE TABLE keys (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, packs TEXT NOT NULL, dashboard INTEGER NOT NULL,
        created_at TEXT NOT NULL, revoked_at TEXT, hash TEXT NOT NULL UNIQUE)""",
    """CREATE TABLE calls (
        id INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, client TEXT, key_id TEXT,
        pack_id TEXT, status INTEGER NOT NULL, decision TEXT, score REAL, failed TEXT NOT NULL,
        latency_ms REAL NOT NULL, output TEXT)""",
    "CREATE INDEX calls_by_pack ON calls (pack_id, id)",
    "CREATE INDEX calls_by_key ON calls (key_id, at)",
)
# A key or a call with no organisation is the server's own, as all were in version 1.
_WORKSPACE = (
    "ALTER TABLE keys ADD COLUMN org TEXT",
    "ALTER TABLE keys ADD COLUMN member TEXT",
    "ALTER TABLE keys ADD COLUMN scopes TEXT NOT NULL DEFAULT '[]'",
    "ALTER TABLE keys ADD COLUMN rate INTEGER",
    """UPDATE keys SET scopes = '["verify:run"]' WHERE packs != '[]'""",
    "ALTER TABLE calls ADD COLUMN org TEXT",
    "ALTER TABLE calls ADD COLUMN digest TEXT",
    "ALTER TABLE calls ADD COLUMN attempt INTEGER",
    "CREATE INDEX calls_by_org ON calls (org, pack_id, id)",
    """CREATE TABLE changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, org TEXT, actor TEXT NOT NULL,
        key_id TEXT, action TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL)""",
    "CREATE INDEX changes_by_org ON changes (org, id)",
    """CREATE TABLE orgs (
        name TEXT PRIMARY KEY, store_outputs INTEGER NOT NULL, signers TEXT NOT NULL)""",
    """CREATE TABLE members (
        org TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, added_at TEXT NOT NULL,
        PRIMARY KEY (org, name))""",
    """CREATE TABLE packs (
        name TEXT PRIMARY KEY, org TEXT NOT NULL, visibility TEXT NOT NULL,
        description TEXT NOT NULL)""",
    "CREATE TABLE guests (pack TEXT NOT NULL, guest TEXT NOT NULL, PRIMARY KEY (pack, guest))",
    """CREATE TABLE blobs (
        pack TEXT NOT NULL, digest TEXT NOT NULL, size INTEGER NOT NULL, at TEXT NOT NULL,
        PRIMARY KEY (pack, digest))""",
    """CREATE TABLE versions (
        pack TEXT NOT NULL, digest TEXT NOT NULL, media_type TEXT NOT NULL, manifest BLOB NOT NULL,
        pushed_at TEXT NOT NULL, pushed_by TEXT NOT NULL, vetting TEXT, published_at TEXT,
        reason TEXT, PRIMARY KEY (pack, digest))""",
    """CREATE TABLE parts (
        pack TEXT NOT NULL, blob TEXT NOT NULL, version TEXT NOT NULL,
        PRIMARY KEY (pack, blob, version))""",
    """CREATE TABLE tags (
        pack TEXT NOT NULL, tag TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (pack, tag))""",
)


def open_store(path: Path = DEFAULT_PATH) -> Database:
    application = int.from_bytes(b"Rbrv")
    return Database(path, application, SCHEMA_VERSION, _TABLES, "key store", (_WORKSPACE,))


def stamp(moment: datetime | None = None) -> str:
    """A time as it is stored, which sorts as text."""
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds")
