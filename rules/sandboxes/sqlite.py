"""Runs an untrusted query against a fresh database in memory.

The query gets a process of its own: SQLite's memory limit is per process, and one slow call such
as `instr` on long strings cannot be interrupted from inside.
"""

import marshal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from .worker.database import Row
from .worker.variations import Hints

# The worker is run as a package of its own, so that it starts without the rest of Rubric.
_START = (
    "import runpy, sys; sys.path.append(sys.argv[1]); "
    "runpy.run_module('worker', run_name='__main__')"
)


class QueryError(Exception):
    """The query was refused, failed or passed a limit."""


@dataclass(frozen=True)
class QueryResult:
    columns: tuple[str, ...]
    rows: list[Row]


@dataclass(frozen=True)
class Difference:
    """How a query's result is not its reference's."""

    varied: bool = False  # it showed on a variation, and not on the seed data
    error: str = ""  # the query failed there
    misordered: bool = False  # the rows are right
    expected: int = 0
    missing: int = 0
    unexpected: int = 0
    examples: Sequence[Row] = ()  # of the unexpected rows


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
        return QueryResult(*self._run({"sql": sql, "readable": listed}, self.timeout))

    def compare(
        self,
        sql: str,
        reference: str,
        tie_break: tuple[str, str] | None,
        hints: Hints,
        variations: int,
    ) -> Difference | None:
        """Runs both queries on the seed data, and on variations of it. See `worker.comparison`."""
        comparison = {
            "reference": reference,
            "tie_break": tie_break,
            "hints": hints,
            "variations": variations,
        }
        [found] = self._run({"sql": sql, "comparison": comparison}, self.timeout * (variations + 2))
        return None if found is None else Difference(**found)

    def _run(self, job: dict[str, Any], timeout: float) -> list[Any]:
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", "-c", _START, Path(__file__).parent],
                input=marshal.dumps(asdict(self) | job),
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise QueryError(f"stopped after {timeout:g} seconds") from None
        if done.returncode:
            raise QueryError(f"the sandbox ended with status {done.returncode}")
        kind, *answer = marshal.loads(done.stdout)
        if kind == "query":
            raise QueryError(answer[0])
        if kind in ("ddl", "seed_sql"):
            raise UsageError(f"The sandbox's {kind} failed: {answer[0]}.", f"Correct `{kind}=`.")
        return list(answer)
