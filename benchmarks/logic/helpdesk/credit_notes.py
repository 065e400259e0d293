"""Credits, which add to a contact's balance when they are redeemed."""

import time
from datetime import datetime
from typing import Literal
from uuid import UUID

import faults
import idempotency
import paging
import records
from access import Caller, User
from contacts import adjust_balance
from database import Db, Row, reading, writing
from errors import documented
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from shapes import READ_ONLY, One, Page, Record, Text, wrap

router = APIRouter(prefix="/credits", tags=["Credits"])

PROVIDER_SECONDS = 0.03

Status = Literal["issued", "redeemed"]


class CreditInput(BaseModel):
    contact_id: UUID
    amount_cents: int = Field(strict=True, ge=1, le=1_000_000)
    reason: Text = ""


class Credit(Record):
    tenant_id: UUID = Field(json_schema_extra=READ_ONLY)
    contact_id: UUID
    amount_cents: int
    reason: str
    status: Status = Field(json_schema_extra=READ_ONLY)
    redeemed_at: datetime | None = Field(json_schema_extra=READ_ONLY)


def _redeemable(db: Db, credit_id: UUID, user: User) -> Row:
    credit = records.find(db, "credits", credit_id, user.tenant_id)
    if credit["status"] != "issued":
        raise HTTPException(409, "The credit has already been redeemed")
    return credit


@router.get("", summary="List credits", response_model=Page[Credit])
def list_credits(
    user: Caller,
    window: paging.Paging,
    status: Status | None = None,
    contact_id: UUID | None = None,
) -> Row:
    filters = {"tenant_id": user.tenant_id, "status": status, "contact_id": contact_id}
    with reading() as db:
        rows, meta = paging.fetch(db, "credits", window, filters)
    return wrap(rows, **meta)


@router.post(
    "",
    summary="Issue a credit",
    status_code=201,
    response_model=One[Credit],
    responses=documented(404, 409),
)
def create_credit(body: CreditInput, user: Caller, key: idempotency.Key = None) -> Row:
    values = {**body.model_dump(mode="json"), "tenant_id": user.tenant_id}
    with writing() as db:
        scope = "credit" if faults.enabled else "credits"
        if earlier := idempotency.recall(db, user.tenant_id, scope, key, body):
            return wrap(earlier)
        records.find(db, "contacts", body.contact_id, user.tenant_id)
        credit = records.insert(db, "credits", values)
        idempotency.remember(db, user.tenant_id, "credits", key, body, credit)
    return wrap(credit)


@router.get(
    "/{credit_id}", summary="Get a credit", response_model=One[Credit], responses=documented(404)
)
def get_credit(credit_id: UUID, user: Caller) -> Row:
    with reading() as db:
        return wrap(records.find(db, "credits", credit_id, user.tenant_id))


@router.post(
    "/{credit_id}/redeem",
    summary="Redeem a credit",
    response_model=One[Credit],
    responses=documented(404, 409),
)
def redeem_credit(credit_id: UUID, user: Caller) -> Row:
    """Adds the amount to the contact's balance."""
    with reading() as db:
        credit = _redeemable(db, credit_id, user)
    time.sleep(PROVIDER_SECONDS)  # Stands in for a round trip to a payment provider.
    with writing() as db:
        if not faults.enabled:
            _redeemable(db, credit_id, user)
        adjust_balance(db, credit["contact_id"], credit["amount_cents"])
        changes = {"status": "redeemed", "redeemed_at": records.now()}
        return wrap(records.update(db, "credits", credit_id, changes))


@router.delete(
    "/{credit_id}", summary="Delete a credit", status_code=204, responses=documented(404)
)
def delete_credit(credit_id: UUID, user: Caller) -> None:
    """An amount that was already redeemed stays on the contact's balance."""
    with writing() as db:
        records.find(db, "credits", credit_id, None if faults.enabled else user.tenant_id)
        records.delete(db, "credits", credit_id)
