"""Stored answers for requests that carry an Idempotency-Key."""

import json
from typing import Annotated

from database import Db, Row
from fastapi import Header, HTTPException
from pydantic import BaseModel

Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=128,
        description="A retry with the same key and body returns the first result.",
    ),
]


def recall(db: Db, tenant_id: str, scope: str, key: str | None, body: BaseModel) -> Row | None:
    row = db.execute(
        "SELECT request, answer FROM idempotency_keys "
        "WHERE tenant_id = ? AND scope = ? AND key = ?",
        [tenant_id, scope, key],
    ).fetchone()
    if row is None:
        return None
    if row["request"] != body.model_dump_json():
        raise HTTPException(409, "This Idempotency-Key was used with a different body")
    return json.loads(row["answer"])


def remember(
    db: Db, tenant_id: str, scope: str, key: str | None, body: BaseModel, answer: Row
) -> None:
    if key is not None:
        db.execute(
            "INSERT OR REPLACE INTO idempotency_keys VALUES (?, ?, ?, ?, ?)",
            [tenant_id, scope, key, body.model_dump_json(), json.dumps(answer)],
        )
