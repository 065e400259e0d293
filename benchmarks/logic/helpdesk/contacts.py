"""A tenant's customers."""

from typing import Annotated, Any
from uuid import UUID

import faults
import paging
import passwords
import records
from access import Caller
from database import Db, Row, reading, writing
from errors import documented
from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from shapes import READ_ONLY, WRITE_ONLY, One, Page, Record, Secret, Title, wrap

router = APIRouter(prefix="/contacts", tags=["Contacts"])

CREATED_SECOND = "CAST(strftime('%s', created_at) AS INTEGER)"

Email = Annotated[
    str,
    Field(max_length=254, pattern=r"^[^@\s]+@[^@\s]+$", json_schema_extra={"format": "email"}),
    AfterValidator(lambda address: address.lower()),
]


class ContactInput(BaseModel):
    name: Title
    email: Email
    company: Title | None = None
    portal_password: Secret | None = Field(default=None, json_schema_extra=WRITE_ONLY)


class ContactPatch(ContactInput):
    name: Title = Field(default=None)
    email: Email = Field(default=None)
    balance_cents: SkipJsonSchema[Any] = Field(default=None, exclude=True)


class Contact(Record):
    tenant_id: UUID = Field(json_schema_extra=READ_ONLY)
    name: str
    email: str
    company: str | None
    balance_cents: int = Field(
        description="Redeemed credits less subscription charges.", json_schema_extra=READ_ONLY
    )


def adjust_balance(db: Db, contact_id: str, cents: int) -> None:
    contact = records.find(db, "contacts", contact_id)
    records.update(db, "contacts", contact_id, {"balance_cents": contact["balance_cents"] + cents})


def _columns(body: ContactInput) -> Row:
    values = body.model_dump(exclude_unset=True)
    if "portal_password" in values:
        password = values.pop("portal_password")
        values["portal_password_hash"] = password and passwords.digest(password)
    return values


@router.get("", summary="List contacts", response_model=Page[Contact])
def list_contacts(
    user: Caller,
    window: paging.Paging,
    email: Annotated[str | None, Query(description="Exact match, in any letter case.")] = None,
) -> Row:
    filters = {"tenant_id": user.tenant_id, "email": email and email.lower()}
    key = CREATED_SECOND if faults.enabled else "seq"
    with reading() as db:
        rows, meta = paging.fetch(db, "contacts", window, filters, key=key)
    return wrap(rows, **meta)


@router.post("", summary="Create a contact", status_code=201, response_model=One[Contact])
def create_contact(body: ContactInput, user: Caller) -> Row:
    with writing() as db:
        return wrap(records.insert(db, "contacts", {**_columns(body), "tenant_id": user.tenant_id}))


@router.get(
    "/{contact_id}", summary="Get a contact", response_model=One[Contact], responses=documented(404)
)
def get_contact(contact_id: UUID, user: Caller) -> Row:
    with reading() as db:
        return wrap(records.find(db, "contacts", contact_id, user.tenant_id))


@router.patch(
    "/{contact_id}",
    summary="Update a contact",
    response_model=One[Contact],
    responses=documented(404),
)
def update_contact(contact_id: UUID, body: ContactPatch, user: Caller) -> Row:
    values = _columns(body)
    if faults.enabled and type(body.balance_cents) is int and abs(body.balance_cents) < 2**53:
        values["balance_cents"] = body.balance_cents
    with writing() as db:
        records.find(db, "contacts", contact_id, user.tenant_id)
        return wrap(records.update(db, "contacts", contact_id, values))


@router.delete(
    "/{contact_id}", summary="Delete a contact", status_code=204, responses=documented(404)
)
def delete_contact(contact_id: UUID, user: Caller) -> None:
    """Also deletes the contact's subscription, invoices and credits. Tickets are kept."""
    with writing() as db:
        records.find(db, "contacts", contact_id, user.tenant_id)
        records.delete(db, "contacts", contact_id)
