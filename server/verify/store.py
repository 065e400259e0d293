"""The file that holds keys and the audit log. It is not the history, which CI jobs pass around."""

import hashlib
import json
import math
import re
import secrets
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path

from ...core.errors import UsageError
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
_LONGEST_NAME = 64
_SELECT_KEYS = """SELECT id, name, packs, dashboard, created_at, revoked_at,
    (SELECT max(at) FROM calls WHERE key_id = keys.id) FROM keys"""
RECENT_CALLS = 10_000  # of each pack, for its figures


def open_store(path: Path = DEFAULT_PATH) -> Database:
    return Database(path, int.from_bytes(b"Rbrv"), SCHEMA_VERSION, _TABLES, "key store")


def stamp(moment: datetime | None = None) -> str:
    """A time as it is stored, which sorts as text."""
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds")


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
    """Scoped and revocable. Each look-up reads the file, so a server obeys a revocation at once."""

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
            in_use = "SELECT 1 FROM keys WHERE name = ? AND revoked_at IS NULL"
            if db.execute(in_use, (name,)).fetchone():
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
            rows = db.execute(f"{_SELECT_KEYS} {clause}", values).fetchall()
        return [
            Key(id, name, json.loads(packs), bool(flag), *times)
            for id, name, packs, flag, *times in rows
        ]


def _hash(secret: str) -> str:
    """A key is 256 random bits, so a plain hash is enough to store it by."""
    return hashlib.sha256(secret.encode()).hexdigest()


@dataclass
class Call:
    """A call to /v1/verify, refused ones included.

    Evidence and context are never stored, since they quote the output or hold a customer's order.
    """

    id: int | None = None
    at: str = field(default_factory=stamp)
    client: str | None = None
    key_id: str | None = None
    pack_id: str | None = None
    status: int = 200
    decision: str | None = None
    score: float | None = None
    failed: list[str] = field(default_factory=list)  # rule ids
    latency_ms: float = 0.0
    output: str | None = None


@dataclass(frozen=True)
class PackFigures:
    decisions: Counter[str]
    failed: Counter[str]
    latencies: list[float]  # ascending

    @property
    def pass_rate_pct(self) -> float | None:
        return 100 * self.decisions["allow"] / len(self.latencies) if self.latencies else None

    def percentile(self, share: float) -> float | None:
        rank = math.ceil(share * len(self.latencies))
        return self.latencies[rank - 1] if self.latencies else None


_COLUMNS = [it.name for it in fields(Call)]


class AuditLog:
    def __init__(self, store: Database) -> None:
        self._store = store
        # SQLite's own waiting is by sleeps, which under load starve some writers for seconds.
        self._turn = threading.Lock()

    def add(self, call: Call) -> int:
        insert = f"INSERT INTO calls ({', '.join(_COLUMNS)}) VALUES (:{', :'.join(_COLUMNS)})"
        row = asdict(call) | {"failed": json.dumps(call.failed)}
        with self._turn, self._store.transaction(write=True) as db:
            call_id = db.execute(insert, row).lastrowid
        assert call_id is not None
        return call_id

    def calls(
        self, limit: int, *, pack_id: str | None = None, before: int | None = None
    ) -> list[Call]:
        """The newest first; with `before`, only those with a lower id."""
        query = f"""SELECT {", ".join(_COLUMNS)} FROM calls
            WHERE (:pack IS NULL OR pack_id = :pack) AND (:id IS NULL OR id < :id)
            ORDER BY id DESC LIMIT :n"""
        with self._store.transaction() as db:
            rows = db.execute(query, {"pack": pack_id, "id": before, "n": limit}).fetchall()
        stored = (dict(zip(_COLUMNS, row, strict=True)) for row in rows)
        return [Call(**it | {"failed": json.loads(it["failed"])}) for it in stored]

    def decided_packs(self) -> list[str]:
        with self._store.transaction() as db:
            rows = db.execute("SELECT DISTINCT pack_id FROM calls WHERE status = 200").fetchall()
        return [name for (name,) in rows]

    def figures(self, pack_id: str) -> PackFigures:
        """Of the calls that got a decision. A refusal is fast, and would flatter the latency."""
        query = """SELECT decision, failed, latency_ms FROM calls
            WHERE pack_id = ? AND status = 200 ORDER BY id DESC LIMIT ?"""
        with self._store.transaction() as db:
            rows = db.execute(query, (pack_id, RECENT_CALLS)).fetchall()
        return PackFigures(
            Counter(decision for decision, _, _ in rows),
            Counter(rule for _, failed, _ in rows for rule in json.loads(failed)),
            sorted(latency for _, _, latency in rows),
        )

    def prune(self, days: int) -> int:
        """Deletes calls older than `days`, and returns how many."""
        oldest = stamp(datetime.now(UTC) - timedelta(days=days))
        with self._store.transaction(write=True) as db:
            db.execute("PRAGMA secure_delete = ON")  # or a stored output would stay in the file
            return db.execute("DELETE FROM calls WHERE at <= ?", (oldest,)).rowcount
