"""The conversation on a ticket."""

from uuid import UUID

import faults
import paging
import records
from access import Caller
from database import Row, reading, writing
from errors import documented
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from shapes import READ_ONLY, One, Page, Record, wrap

router = APIRouter(
    prefix="/tickets/{ticket_id}/comments", tags=["Comments"], responses=documented(404)
)


class CommentInput(BaseModel):
    body: str = Field(min_length=1, max_length=2000)
    internal: bool = Field(default=False, strict=True, description="Not sent to the contact.")


class Comment(Record):
    ticket_id: UUID = Field(json_schema_extra=READ_ONLY)
    author_id: UUID = Field(json_schema_extra=READ_ONLY)
    body: str
    internal: bool


@router.get("", summary="List a ticket's comments", response_model=Page[Comment])
def list_comments(ticket_id: UUID, user: Caller, window: paging.Paging) -> Row:
    """Oldest first."""
    with reading() as db:
        records.find(db, "tickets", ticket_id, None if faults.enabled else user.tenant_id)
        rows, meta = paging.fetch(
            db, "comments", window, {"ticket_id": ticket_id}, newest_first=False
        )
    return wrap(rows, **meta)


@router.post("", summary="Comment on a ticket", status_code=201, response_model=One[Comment])
def create_comment(ticket_id: UUID, body: CommentInput, user: Caller) -> Row:
    values = body.model_dump()
    values.update(tenant_id=user.tenant_id, ticket_id=str(ticket_id), author_id=user.id)
    with writing() as db:
        records.find(db, "tickets", ticket_id, user.tenant_id)
        return wrap(records.insert(db, "comments", values))


@router.delete("/{comment_id}", summary="Delete a comment", status_code=204)
def delete_comment(ticket_id: UUID, comment_id: UUID, user: Caller) -> None:
    with writing() as db:
        if records.find(db, "comments", comment_id, user.tenant_id)["ticket_id"] != str(ticket_id):
            raise HTTPException(404, "No such comment")
        records.delete(db, "comments", comment_id)
