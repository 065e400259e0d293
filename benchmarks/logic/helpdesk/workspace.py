"""A tenant's settings, which take effect a moment after they are saved."""

import time

from access import Caller
from database import Row, reading, writing
from fastapi import APIRouter
from pydantic import BaseModel, Field
from shapes import WRITE_ONLY, One, Secret, Text, wrap

router = APIRouter(prefix="/settings", tags=["Settings"])

ROLLOUT_SECONDS = 0.4


class Settings(BaseModel):
    signature: Text = Field(description="Added to outgoing replies.")
    auto_close_days: int = Field(strict=True, ge=1, le=90)


class SettingsInput(Settings):
    webhook_secret: Secret | None = Field(default=None, json_schema_extra=WRITE_ONLY)


@router.get("", summary="Get the tenant's settings", response_model=One[Settings])
def get_settings(user: Caller) -> Row:
    with reading() as db:
        row = db.execute(
            "SELECT * FROM settings WHERE tenant_id = ? AND effective_at <= ? ORDER BY seq DESC",
            [user.tenant_id, time.monotonic()],
        ).fetchone()
    return wrap(row)


@router.put("", summary="Replace the tenant's settings", response_model=One[Settings])
def replace_settings(body: SettingsInput, user: Caller) -> Row:
    """Changes can take a moment to roll out."""
    values = body.model_dump()
    with writing() as db:
        db.execute(
            "INSERT INTO settings (tenant_id, signature, auto_close_days, webhook_secret, "
            "effective_at) VALUES (:tenant, :signature, :auto_close_days, :webhook_secret, :at)",
            {**values, "tenant": user.tenant_id, "at": time.monotonic() + ROLLOUT_SECONDS},
        )
    return wrap(values)
