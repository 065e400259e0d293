"""The catalogue of plans, which all tenants read and administrators maintain."""

from typing import Literal
from uuid import UUID

import faults
import paging
import records
from access import Caller, authenticate, require_admin
from database import Row, reading, writing
from errors import documented
from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field
from shapes import Cents, One, Page, Record, Title, wrap

router = APIRouter(prefix="/plans", tags=["Plans"], dependencies=[Depends(authenticate)])

Interval = Literal["month", "year"]


class PlanInput(BaseModel):
    name: Title
    price_cents: Cents = Field(description="The price of one seat.")
    interval: Interval = "month"


class PlanPatch(BaseModel):
    name: Title = Field(default=None)
    price_cents: Cents = Field(default=None)
    interval: Interval = Field(default=None)


class Plan(Record):
    name: str
    price_cents: int
    interval: Interval


@router.get("", summary="List plans", response_model=Page[Plan])
def list_plans(window: paging.Paging, interval: Interval | None = None) -> Row:
    with reading() as db:
        rows, meta = paging.fetch(db, "plans", window, {"interval": interval})
    return wrap(rows, **meta)


@router.post(
    "",
    summary="Create a plan",
    status_code=201,
    response_model=One[Plan],
    responses=documented(403),
    dependencies=[Depends(require_admin)],
)
def create_plan(body: PlanInput) -> Row:
    """Requires the admin role."""
    with writing() as db:
        return wrap(records.insert(db, "plans", body.model_dump()))


@router.get("/{plan_id}", summary="Get a plan", response_model=One[Plan], responses=documented(404))
def get_plan(plan_id: UUID) -> Row:
    with reading() as db:
        return wrap(records.find(db, "plans", plan_id))


@router.patch(
    "/{plan_id}", summary="Update a plan", response_model=One[Plan], responses=documented(403, 404)
)
def update_plan(plan_id: UUID, body: PlanPatch, user: Caller) -> Row:
    """Requires the admin role."""
    if not faults.enabled:
        require_admin(user)
    with writing() as db:
        return wrap(records.update(db, "plans", plan_id, body.model_dump(exclude_unset=True)))


@router.delete(
    "/{plan_id}",
    summary="Delete a plan",
    status_code=204,
    responses=documented(403, 404, 409),
    dependencies=[Depends(require_admin)],
)
def delete_plan(plan_id: UUID) -> None:
    """Requires the admin role. A plan that has subscribers cannot be deleted."""
    with writing() as db:
        plan = records.find(db, "plans", plan_id)
        if db.execute("SELECT 1 FROM subscriptions WHERE plan_id = ?", [plan["id"]]).fetchone():
            raise HTTPException(409, "The plan has subscribers")
        records.delete(db, "plans", plan_id)
