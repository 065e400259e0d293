"""One job in, one answer out."""

import marshal
import sys
from typing import Any

from .comparison import BadReferenceError, compare
from .database import FAILURES, ScratchDatabase


def _run(job: dict[str, Any]) -> tuple[Any, ...]:
    database = ScratchDatabase(job["max_steps"], job["max_rows"], job["max_megabytes"])
    for argument in ("ddl", "seed_sql"):
        try:
            database.prepare(job[argument])
        except FAILURES as error:
            return argument, database.explain(error)
    try:
        if "comparison" in job:
            return "difference", compare(database, job["sql"], **job["comparison"])
        if job["readable"]:
            database.check_reads(job["sql"], job["readable"])
        return "rows", *database.query(job["sql"])
    except BadReferenceError as error:
        return "query", f"the reference query failed: {error}"
    except FAILURES as error:
        return "query", database.explain(error)


if __name__ == "__main__":
    marshal.dump(_run(marshal.load(sys.stdin.buffer)), sys.stdout.buffer)
