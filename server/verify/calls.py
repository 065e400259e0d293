"""The audit log of calls to /v1/verify, and each pack's figures."""

import json
import math
import threading
from collections import Counter
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime, timedelta

from ...storage.database import Database
from ..changes import record
from ..store import stamp

RECENT_CALLS = 10_000  # of each pack, for its figures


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
    org: str | None = None  # the key's. No other organisation sees the call, nor the dashboard
    digest: str | None = None  # of a pack from the registry
    attempt: int | None = None  # as the caller counts them


@dataclass(frozen=True)
class PackFigures:
    decisions: Counter[str]
    failed: Counter[str]
    latencies: list[float]  # ascending
    retries: int  # the calls that were not a first attempt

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
        self,
        org: str | None,
        limit: int,
        *,
        pack_id: str | None = None,
        before: int | None = None,
        every: bool = False,
    ) -> list[Call]:
        """The newest first; with `before`, only those with a lower id. `every` is for all orgs."""
        query = f"""SELECT {", ".join(_COLUMNS)} FROM calls
            WHERE (:pack IS NULL OR pack_id = :pack) AND (:id IS NULL OR id < :id)
            AND (:every OR org IS :org)
            ORDER BY id DESC LIMIT :n"""
        values = {"pack": pack_id, "id": before, "n": limit, "org": org, "every": every}
        with self._store.transaction() as db:
            rows = db.execute(query, values).fetchall()
        stored = (dict(zip(_COLUMNS, row, strict=True)) for row in rows)
        return [Call(**it | {"failed": json.loads(it["failed"])}) for it in stored]

    def decided_packs(self, org: str | None) -> list[str]:
        query = "SELECT DISTINCT pack_id FROM calls WHERE status = 200 AND org IS ?"
        with self._store.transaction() as db:
            rows = db.execute(query, (org,)).fetchall()
        return [name for (name,) in rows]

    def figures(self, org: str | None, pack_id: str) -> PackFigures:
        """Of the calls that got a decision. A refusal is fast, and would flatter the latency."""
        query = """SELECT decision, failed, latency_ms, coalesce(attempt, 1) FROM calls
            WHERE org IS ? AND pack_id = ? AND status = 200 ORDER BY id DESC LIMIT ?"""
        with self._store.transaction() as db:
            rows = db.execute(query, (org, pack_id, RECENT_CALLS)).fetchall()
        return PackFigures(
            Counter(decision for decision, *_ in rows),
            Counter(rule for _, failed, *_ in rows for rule in json.loads(failed)),
            sorted(latency for _, _, latency, _ in rows),
            sum(attempt > 1 for *_, attempt in rows),
        )

    def prune(self, days: int) -> int:
        """Deletes calls older than `days`, and returns how many."""
        oldest = stamp(datetime.now(UTC) - timedelta(days=days))
        with self._store.transaction(write=True) as db:
            db.execute("PRAGMA secure_delete = ON")  # or a stored output would stay in the file
            count = db.execute("DELETE FROM calls WHERE at <= ?", (oldest,)).rowcount
            record(db, None, None, "prune calls", f"older than {oldest}", f"{count:,} deleted")
        return count
