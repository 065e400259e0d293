"""The file that holds keys and the audit log. It is not the history, which CI jobs pass around."""

from datetime import UTC, datetime
from pathlib import Path

from ...storage.database import Database
from ...storage.files import STATE_FOLDER

SCHEMA_VERSION = 1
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


def open_store(path: Path = DEFAULT_PATH) -> Database:
    return Database(path, int.from_bytes(b"Rbrv"), SCHEMA_VERSION, _TABLES, "key store")


def stamp(moment: datetime | None = None) -> str:
    """A time as it is stored, which sorts as text."""
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds")
