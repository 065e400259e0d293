"""The plan that a contact subscribes to."""

from uuid import UUID

import faults
import records
from access import Caller, User
from contacts import adjust_balance
from database import Db, Row, reading, writing
from errors import documented
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from shapes import READ_ONLY, Count, One, Record, wrap

router = APIRouter(
    prefix="/contacts/{contact_id}/subscription", tags=["Subscriptions"], responses=documented(404)
)


class SubscriptionInput(BaseModel):
    plan_id: UUID
    seats: Count


class Subscription(Record):
    contact_id: UUID = Field(json_schema_extra=READ_ONLY)
    plan_id: UUID
    seats: int
    billed_cents: int = Field(description="Charged to date.", json_schema_extra=READ_ONLY)


def _current(db: Db, contact_id: UUID, user: User) -> Row | None:
    key = records.find(db, "contacts", contact_id, user.tenant_id)["id"]
    return db.execute("SELECT * FROM subscriptions WHERE contact_id = ?", [key]).fetchone()


def _existing(db: Db, contact_id: UUID, user: User) -> Row:
    subscription = _current(db, contact_id, user)
    if subscription is None:
        raise HTTPException(404, "The contact has no subscription")
    return subscription


@router.get("", summary="Get a contact's subscription", response_model=One[Subscription])
def get_subscription(contact_id: UUID, user: Caller) -> Row:
    with reading() as db:
        return wrap(_existing(db, contact_id, user))


@router.put("", summary="Set a contact's subscription", response_model=One[Subscription])
def set_subscription(contact_id: UUID, body: SubscriptionInput, user: Caller) -> Row:
    """A new or changed subscription is charged to the contact's balance."""
    values = body.model_dump(mode="json")
    with writing() as db:
        current = _current(db, contact_id, user)
        charge = records.find(db, "plans", body.plan_id)["price_cents"] * body.seats
        unchanged = current is not None and all(current[name] == values[name] for name in values)
        if unchanged and not faults.enabled:
            return wrap(current)
        adjust_balance(db, str(contact_id), -charge)
        if current is not None:
            values["billed_cents"] = current["billed_cents"] + charge
            return wrap(records.update(db, "subscriptions", current["id"], values))
        values.update(tenant_id=user.tenant_id, contact_id=str(contact_id), billed_cents=charge)
        return wrap(records.insert(db, "subscriptions", values))


@router.delete("", summary="Cancel a contact's subscription", status_code=204)
def cancel_subscription(contact_id: UUID, user: Caller) -> None:
    with writing() as db:
        records.delete(db, "subscriptions", _existing(db, contact_id, user)["id"])
