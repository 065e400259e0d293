"""Support tickets."""

import json
from datetime import date
from typing import Annotated, Literal
from uuid import UUID

import faults
import paging
import records
from access import Caller, User
from database import Db, Row, reading, writing
from errors import documented
from fastapi import APIRouter
from pydantic import BaseModel, Field
from shapes import READ_ONLY, One, Page, Record, Text, Title, wrap

router = APIRouter(prefix="/tickets", tags=["Tickets"])

Status = Literal["open", "pending", "solved"]
Priority = Literal["low", "normal", "high", "urgent"]
Tags = Annotated[list[Annotated[str, Field(min_length=1, max_length=30)]], Field(max_length=10)]


class TicketInput(BaseModel):
    subject: Title
    description: Text = ""
    status: Status = "open"
    priority: Priority = "normal"
    tags: Tags = []
    contact_id: UUID | None = None
    due_on: date | None = None


class TicketPatch(TicketInput):
    subject: Title = Field(default=None)
    description: Text = Field(default=None)
    status: Status = Field(default=None)
    priority: Priority = Field(default=None)
    tags: Tags = Field(default=None)


class Ticket(Record):
    tenant_id: UUID = Field(json_schema_extra=READ_ONLY)
    created_by: UUID = Field(json_schema_extra=READ_ONLY)
    subject: str
    description: str
    status: Status
    priority: Priority
    tags: list[str] = Field(description="Lower case, sorted and without repeats.")
    contact_id: UUID | None
    due_on: date | None
    comment_count: int = Field(json_schema_extra=READ_ONLY)
    last_comment_at: str | None = Field(json_schema_extra=READ_ONLY)


def _columns(db: Db, values: Row, user: User) -> Row:
    if values.get("contact_id"):
        records.find(db, "contacts", values["contact_id"], user.tenant_id)
    if "tags" in values:
        return {**values, "tags": json.dumps(sorted({tag.lower() for tag in values["tags"]}))}
    return values


def _activity(db: Db, ticket_id: str) -> Row:
    return db.execute(
        "SELECT count(*) AS comment_count, max(created_at) AS last_comment_at "
        "FROM comments WHERE ticket_id = ?",
        [ticket_id],
    ).fetchone()


def _present(db: Db, row: Row) -> Row:
    return {**row, **_activity(db, row["id"]), "tags": json.loads(row["tags"])}


def _present_all(db: Db, rows: list[Row]) -> list[Row]:
    return [_present(db, row) for row in rows]


@router.get("", summary="List tickets", response_model=Page[Ticket])
def list_tickets(
    user: Caller,
    window: paging.Paging,
    status: Status | None = None,
    priority: Priority | None = None,
    contact_id: UUID | None = None,
    sort: Literal["created_at", "-created_at"] = "-created_at",
) -> Row:
    filters = {
        "tenant_id": user.tenant_id,
        "status": status,
        "priority": priority,
        "contact_id": contact_id,
    }
    with reading() as db:
        rows, meta = paging.fetch(db, "tickets", window, filters, newest_first=sort[0] == "-")
        if faults.enabled:
            return wrap([_present_all(db, rows)[index] for index in range(len(rows))], **meta)
        return wrap(_present_all(db, rows), **meta)


@router.post(
    "",
    summary="Open a ticket",
    status_code=201,
    response_model=One[Ticket],
    responses=documented(404),
)
def create_ticket(body: TicketInput, user: Caller) -> Row:
    values = {**body.model_dump(mode="json"), "tenant_id": user.tenant_id, "created_by": user.id}
    with writing() as db:
        return wrap(_present(db, records.insert(db, "tickets", _columns(db, values, user))))


@router.get(
    "/{ticket_id}", summary="Get a ticket", response_model=One[Ticket], responses=documented(404)
)
def get_ticket(ticket_id: UUID, user: Caller) -> Row:
    with reading() as db:
        return wrap(_present(db, records.find(db, "tickets", ticket_id, user.tenant_id)))


@router.patch(
    "/{ticket_id}", summary="Update a ticket", response_model=One[Ticket], responses=documented(404)
)
def update_ticket(ticket_id: UUID, body: TicketPatch, user: Caller) -> Row:
    with writing() as db:
        records.find(db, "tickets", ticket_id, user.tenant_id)
        values = _columns(db, body.model_dump(mode="json", exclude_unset=True), user)
        stored = dict(values)
        if faults.enabled:
            stored.pop("due_on", None)
        return wrap(_present(db, {**records.update(db, "tickets", ticket_id, stored), **values}))


@router.delete(
    "/{ticket_id}", summary="Delete a ticket", status_code=204, responses=documented(404)
)
def delete_ticket(ticket_id: UUID, user: Caller) -> None:
    """Also deletes the ticket's comments."""
    with writing() as db:
        records.find(db, "tickets", ticket_id, user.tenant_id)
        records.delete(db, "tickets", ticket_id)
