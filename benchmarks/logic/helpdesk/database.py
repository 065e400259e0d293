"""SQLite connections, one for each handler thread, and transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Db = sqlite3.Connection
Row = dict[str, Any]

_path: Path
_local = threading.local()


def create(path: Path) -> None:
    global _path
    _path = path
    db = _connection()
    db.execute("PRAGMA journal_mode = WAL")
    db.executescript(Path(__file__).with_name("schema.sql").read_text())


@contextmanager
def reading() -> Iterator[Db]:
    """Read from one consistent snapshot."""
    with _connection() as db:
        db.execute("BEGIN")
        yield db


@contextmanager
def writing() -> Iterator[Db]:
    """Hold the write lock; commit at the end, or roll back on an exception."""
    with _connection() as db:
        db.execute("BEGIN IMMEDIATE")
        yield db


def _connection() -> Db:
    if not hasattr(_local, "db"):
        db = sqlite3.connect(_path, timeout=60, isolation_level=None)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA synchronous = OFF")
        db.row_factory = _as_dict
        _local.db = db
    return _local.db


def _as_dict(cursor: sqlite3.Cursor, values: tuple[Any, ...]) -> Row:
    return {column[0]: value for column, value in zip(cursor.description, values, strict=True)}
