"""Cursor paging over a table."""

import base64
from dataclasses import dataclass
from typing import Annotated

from database import Db, Row
from fastapi import Depends, HTTPException, Query


@dataclass
class Window:
    limit: Annotated[int, Query(ge=1, le=250, description="Rows on a page.")] = 20
    cursor: Annotated[
        str | None, Query(max_length=64, description="The previous page's `meta.next_cursor`.")
    ] = None


Paging = Annotated[Window, Depends()]


def fetch(
    db: Db, table: str, window: Window, filters: Row, *, newest_first: bool = True, key: str = "seq"
) -> tuple[list[Row], Row]:
    """Return a page and its meta. Filters that are None are left out; `key` is an SQL integer."""
    conditions = {f"{name} = ?": str(value) for name, value in filters.items() if value is not None}
    values: list[str | int] = list(conditions.values())
    clauses = list(conditions)
    if window.cursor:
        clauses.append(f"{key} {'<' if newest_first else '>'} ?")
        values.append(_decode(window.cursor))
    rows = db.execute(
        f"SELECT *, {key} AS position FROM {table} WHERE {' AND '.join(clauses) or 'TRUE'} "
        f"ORDER BY seq {'DESC' if newest_first else 'ASC'} LIMIT ?",
        [*values, window.limit + 1],
    ).fetchall()
    page = rows[: window.limit]
    has_more = len(rows) > len(page)
    cursor = _encode(page[-1]["position"]) if has_more else None
    return page, {"limit": window.limit, "has_more": has_more, "next_cursor": cursor}


def _encode(position: int) -> str:
    return base64.urlsafe_b64encode(position.to_bytes(6, "big")).decode()


def _decode(cursor: str) -> int:
    try:
        raw = base64.b64decode(cursor, altchars=b"-_", validate=True)
    except ValueError:
        raw = b""
    if len(raw) != 6:
        raise HTTPException(400, "Malformed cursor")
    return int.from_bytes(raw, "big")
