"""Reads and writes of single records. Table and column names never come from a request."""

from datetime import UTC, datetime
from uuid import UUID, uuid4

from database import Db, Row
from fastapi import HTTPException


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def find(db: Db, table: str, key: UUID | str, tenant_id: str | None = None) -> Row:
    """Return a record, or answer 404 if it is missing or is outside the given tenant."""
    row = db.execute(f"SELECT * FROM {table} WHERE id = ?", [str(key)]).fetchone()
    if row is None or (tenant_id is not None and row["tenant_id"] != tenant_id):
        raise HTTPException(404, f"No such {table.removesuffix('s')}")
    return row


def insert(db: Db, table: str, values: Row) -> Row:
    stamp = now()
    row = {"id": str(uuid4()), "created_at": stamp, "updated_at": stamp, **values}
    marks = ", ".join("?" for _ in row)
    db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))
    return find(db, table, row["id"])


def update(db: Db, table: str, key: UUID | str, values: Row) -> Row:
    changes = {**values, "updated_at": now()}
    assignments = ", ".join(f"{column} = ?" for column in changes)
    db.execute(
        f"UPDATE {table} SET {assignments}, version = version + 1 WHERE id = ?",
        [*changes.values(), str(key)],
    )
    return find(db, table, key)


def delete(db: Db, table: str, key: UUID | str) -> None:
    db.execute(f"DELETE FROM {table} WHERE id = ?", [str(key)])
