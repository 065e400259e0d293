"""Past runs, in SQLite."""

import re
import subprocess
import zlib
from operator import attrgetter
from pathlib import Path

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from ..core.errors import StoreError, UsageError
from ..core.run import Run
from ..core.text import plain
from ..storage.database import Database
from ..storage.files import STATE_FOLDER
from . import content
from .json_report import parse_report, read_report, render_json

SCHEMA_VERSION = 1
DEFAULT_PATH = Path(STATE_FOLDER, "history.db")
_APPLICATION_ID = int.from_bytes(b"Rbrc")
_CHECKED = ConfigDict(strict=True)  # a damaged SQLite file can hold any type in any column
_LONGEST_ID = 19  # digits, as in SQLite's largest integer
RECENT = ("latest", "previous")
_TABLES = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, started_at TEXT NOT NULL, command TEXT NOT NULL,
        url TEXT NOT NULL, result TEXT NOT NULL, outcome TEXT NOT NULL, requests INTEGER NOT NULL,
        rps REAL NOT NULL, git_commit TEXT, report BLOB NOT NULL)""",
    """CREATE TABLE endpoints (
        run_id INTEGER NOT NULL REFERENCES runs (id), endpoint TEXT NOT NULL, status TEXT NOT NULL,
        requests INTEGER NOT NULL, p50_ms REAL, p95_ms REAL, p99_ms REAL,
        error_rate_pct REAL NOT NULL)""",
    "CREATE INDEX endpoints_by_name ON endpoints (endpoint, run_id)",
)
_trend_figures = attrgetter("status", "requests", "p50_ms", "p95_ms", "p99_ms", "error_rate_pct")
_ENTRY = "id, started_at, command, url, result, outcome, runs.requests, rps, git_commit"


@dataclass(frozen=True, config=_CHECKED)
class HistoryRow:
    id: int
    started_at: str
    command: str
    url: str
    result: str  # PASSED, FAILED or INTERRUPTED
    outcome: str
    requests: int
    rps: float
    git_commit: str | None


@dataclass(frozen=True, config=_CHECKED)
class TrendPoint:
    run: HistoryRow
    status: str
    requests: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    error_rate_pct: float


class History(Database):
    def __init__(self, path: str | Path = DEFAULT_PATH) -> None:
        super().__init__(Path(path), _APPLICATION_ID, SCHEMA_VERSION, _TABLES, "history")

    def add(self, run: Run) -> int:
        """Stores the run, with the working folder's git commit, and returns its id."""
        summary = run.summary
        result = "INTERRUPTED" if run.interrupted else run.suite_result.removeprefix("SUITE ")
        row = (run.started_at, run.command, plain(run.url), result, content.outcome(run))
        report = zlib.compress(render_json(run).encode())
        commit = git_commit()
        with self.transaction(write=True) as db:
            run_id = db.execute(
                "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*row, summary.total_requests, summary.overall_rps, commit, report),
            ).lastrowid
            db.executemany(
                "INSERT INTO endpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [(run_id, plain(e.endpoint), *_trend_figures(e)) for e in run.endpoints],
            )
        assert run_id is not None
        return run_id

    def get(self, run_id: int) -> Run:
        with self.transaction() as db:
            # As text, since an id that a user typed may be too large for SQLite's integers.
            row = db.execute("SELECT report FROM runs WHERE id = ?", (str(run_id),)).fetchone()
        if row is None:
            raise self.missing(f"run {run_id}")
        name = f"Run {run_id} in {self.path}"
        try:
            return parse_report(zlib.decompress(row[0]), name)
        except (zlib.error, TypeError) as error:
            raise StoreError(f"{name} is damaged.", "Use its JSON report instead.") from error

    def missing(self, run: str) -> UsageError:
        return UsageError(f"There is no {run} in {self.path}.", "`rubric history` lists them.")

    def entries(self, limit: int, *, before: int | None = None) -> list[HistoryRow]:
        """The newest first; with `before`, only those with a lower id."""
        query = f"SELECT {_ENTRY} FROM runs WHERE :id IS NULL OR id < :id ORDER BY id DESC LIMIT :n"
        with self.transaction() as db:
            return [HistoryRow(*row) for row in db.execute(query, {"id": before, "n": limit})]

    def earlier(self, run_id: int) -> int | None:
        """The last run before this one with the same command and target."""
        query = """
            SELECT max(other.id) FROM runs AS this JOIN runs AS other USING (command, url)
            WHERE this.id = ? AND other.id < this.id"""
        with self.transaction() as db:
            found: int | None = db.execute(query, (run_id,)).fetchone()[0]
        return found

    def trend(self, endpoint: str, limit: int, *, url: str | None = None) -> list[TrendPoint]:
        """An endpoint in its latest load tests, the oldest first. A fuzz run's latency is noise."""
        query = f"""
            SELECT {_ENTRY}, status, endpoints.requests, p50_ms, p95_ms, p99_ms, error_rate_pct
            FROM endpoints JOIN runs ON id = run_id
            WHERE endpoint = :endpoint AND command = 'run' AND (:url IS NULL OR url = :url)
            ORDER BY id DESC LIMIT :n"""
        with self.transaction() as db:
            rows = db.execute(query, {"endpoint": plain(endpoint), "url": url, "n": limit})
            return [TrendPoint(HistoryRow(*row[:-6]), *row[-6:]) for row in rows][::-1]


def load_run(name: str | Path) -> Run:
    """A run by its history id, as `latest` or `previous`, or from a report file."""
    history = History()
    text = str(name)
    if text.isascii() and text.isdigit() and len(text) <= _LONGEST_ID:
        return history.get(int(text))
    if re.fullmatch(r"e\d+", text) and not Path(text).exists():
        raise UsageError(
            f"{text} names a run of `rubric eval`.", "Give one of `run`, `fuzz` or `capacity`."
        )
    if text not in RECENT:
        return read_report(name)
    entries = history.entries(len(RECENT))[RECENT.index(text) :]
    if not entries:
        raise history.missing(f"{text} run")
    return history.get(entries[0].id)


def git_commit() -> str | None:
    """The working folder's commit, with `-dirty` when tracked files have changed."""
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
