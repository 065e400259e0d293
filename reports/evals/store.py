"""A suite's runs, as JSON reports and in the history, where their ids are e1, e2 and so on."""

import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...core.errors import StoreError, UsageError
from ...core.evals import FORMAT_VERSION, EvalRun
from ...core.text import plain
from ...storage.text import read_text
from ..history import RECENT, History, git_commit
from .words import outcome

_ID = re.compile(r"e([0-9]{1,18})")
_REMEDY = "Give a JSON report written by `rubric eval --output`."
_TABLE = """CREATE TABLE IF NOT EXISTS evals (
    id INTEGER PRIMARY KEY AUTOINCREMENT, started_at TEXT NOT NULL, suite TEXT NOT NULL,
    agent TEXT NOT NULL, result TEXT NOT NULL, outcome TEXT NOT NULL, score REAL, git_commit TEXT,
    report BLOB NOT NULL)"""


@dataclass(frozen=True)
class EvalEntry:
    id: str
    started_at: str
    suite: str
    agent: str
    result: str
    outcome: str
    score: float | None
    git_commit: str | None
    command: str = "eval"


class EvalHistory:
    def __init__(self, history: History | None = None) -> None:
        self._history = history or History()

    def add(self, run: EvalRun) -> EvalRun:
        """Stores the run, and returns it with its id."""
        row = (run.started_at, plain(run.suite), plain(run.agent), run.result, outcome(run))
        rest = (run.score, git_commit(), zlib.compress(render_eval(run).encode()))
        with self._history.transaction(write=True) as db:
            db.execute(_TABLE)
            added = db.execute(
                "INSERT INTO evals VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row + rest
            )
        return run.model_copy(update={"id": f"e{added.lastrowid}"})

    def get(self, run_id: str) -> EvalRun:
        rows = self._select("SELECT report FROM evals WHERE id = ?", _number(run_id))
        if not rows:
            raise self._history.missing(f"run {run_id}")
        name = f"Run {run_id} in {self._history.path}"
        try:
            fields = json.loads(zlib.decompress(rows[0][0]))
        except (zlib.error, TypeError, ValueError) as error:
            raise StoreError(f"{name} is damaged.", _REMEDY) from error
        return _parse(fields, name).model_copy(update={"id": run_id})

    def entries(self, limit: int, *, before: str = "", suite: str | None = None) -> list[EvalEntry]:
        """The newest first; with `before`, only those older than that run."""
        query = """
            SELECT 'e' || id, started_at, suite, agent, result, outcome, score, git_commit
            FROM evals WHERE id < coalesce(?, id + 1) AND suite = coalesce(?, suite)
            ORDER BY id DESC LIMIT ?"""
        rows = self._select(query, _number(before), suite and plain(suite), limit)
        return [EvalEntry(*row) for row in rows]

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._history.transaction() as db:
            has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'evals'").fetchone()
            return db.execute(query, values).fetchall() if has_table else []


def find_eval(name: str, *, recent: bool = False) -> EvalRun | None:
    """The suite's run that an id or a report file names; None if it names anything else.

    With `recent`, `latest` and `previous` count among the evals, if the newest run is one.
    """
    if name in RECENT:
        return _recent(name) if recent and _newest_is_an_eval() else None
    if _ID.fullmatch(name):
        return EvalHistory().get(name)
    # The reader of other reports explains these.
    with suppress(OSError, UsageError, ValueError, RecursionError):
        fields = json.loads(read_text(name)) if Path(name).is_file() else None
        if isinstance(fields, dict) and fields.get("command") == "eval":
            return _parse(fields, name)
    return None


def find_evals(before: str, after: str) -> tuple[EvalRun | None, EvalRun | None]:
    """`latest` and `previous` are of the kind of the run that they are compared with."""
    both_recent = before in RECENT and after in RECENT
    old, new = find_eval(before, recent=both_recent), find_eval(after, recent=both_recent)
    if old and not new and after in RECENT:
        new = _recent(after)
    if new and not old and before in RECENT:
        old = _recent(before)
    return old, new


def _newest_is_an_eval() -> bool:
    evals, runs = EvalHistory().entries(1), History().entries(1)
    if not evals or not runs:
        return bool(evals)
    scored, ran = (datetime.fromisoformat(it) for it in (evals[0].started_at, runs[0].started_at))
    return scored.timestamp() > ran.timestamp()


def _recent(name: str) -> EvalRun:
    entries = EvalHistory().entries(len(RECENT))[RECENT.index(name) :]
    if not entries:
        raise History().missing(f"{name} eval")
    return EvalHistory().get(entries[0].id)


def render_eval(run: EvalRun) -> str:
    return json.dumps(run.model_dump(), indent=2) + "\n"


def _parse(fields: dict[str, Any], name: str) -> EvalRun:
    version = fields.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StoreError.too_new(name, version, FORMAT_VERSION)
    try:
        return EvalRun.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise StoreError(f"{name} is damaged at {where}: {first['msg']}.", _REMEDY) from error


def _number(run_id: str) -> int | None:
    found = _ID.fullmatch(run_id)
    return int(found[1]) if found else None
