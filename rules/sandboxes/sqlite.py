"""Runs an untrusted query against a fresh database in memory.

The query gets a process of its own: SQLite's memory limit is per process, and one slow call such
as `instr` on long strings cannot be interrupted from inside.
"""

import marshal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from ...core.errors import UsageError

Row = tuple[int | float | str | bytes | None, ...]
_WORKER = Path(__file__).with_name("worker.py")


class QueryError(Exception):
    """The query was refused, failed or passed a limit."""


@dataclass(frozen=True)
class QueryResult:
    columns: tuple[str, ...]
    rows: list[Row]


@dataclass(frozen=True)
class SQLiteSandbox:
    ddl: str = ""
    seed_sql: str = ""
    _: KW_ONLY
    max_steps: int = 10_000_000
    max_rows: int = 10_000
    max_megabytes: int = 128
    timeout: float = 10.0

    def query(self, sql: str, readable: Mapping[str, Iterable[str]] | None = None) -> QueryResult:
        """Build the database and run one read-only statement. Nothing outlives the call.

        With `readable`, it may name only those tables and columns.
        """
        listed = {
            name.lower(): [it.lower() for it in own] for name, own in (readable or {}).items()
        }
        limits = (self.max_steps, self.max_rows, self.max_megabytes)
        job = (self.ddl, self.seed_sql, sql, listed, *limits)
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", _WORKER],
                input=marshal.dumps(job),
                capture_output=True,
                timeout=self.timeout,
            )
        except subprocess.TimeoutExpired:
            raise QueryError(f"stopped after {self.timeout:g} seconds") from None
        if done.returncode:
            raise QueryError(f"the sandbox ended with status {done.returncode}")
        match marshal.loads(done.stdout):
            case ("rows", columns, rows):
                return QueryResult(columns, rows)
            case ("query", reason):
                raise QueryError(reason)
            case answer:
                argument, reason = answer
                raise UsageError(
                    f"The sandbox's {argument} failed: {reason}.", f"Correct `{argument}=`."
                )
