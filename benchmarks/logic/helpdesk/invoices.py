"""Invoices and their lines."""

from typing import Literal
from uuid import UUID

import faults
import idempotency
import paging
import records
from access import Caller, User
from database import Db, Row, reading, writing
from errors import documented
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from shapes import READ_ONLY, Cents, Count, One, Page, Record, Text, Title, wrap

router = APIRouter(prefix="/invoices", tags=["Invoices"])

Currency = Literal["USD", "EUR", "GBP"]
Status = Literal["draft", "sent"]


class Line(BaseModel):
    description: Title
    quantity: Count
    unit_price_cents: Cents


class InvoiceInput(BaseModel):
    contact_id: UUID
    number: Title = Field(description="Unique within the tenant.")
    currency: Currency
    status: Status = "draft"
    memo: Text = ""
    lines: list[Line] = Field(min_length=1, max_length=20)


class Invoice(Record):
    tenant_id: UUID = Field(json_schema_extra=READ_ONLY)
    contact_id: UUID
    number: str
    currency: Currency
    status: Status
    memo: str
    lines: list[Line]
    total_cents: int = Field(json_schema_extra=READ_ONLY)


def replace_lines(db: Db, invoice_id: str, lines: list[Line]) -> None:
    db.execute("DELETE FROM invoice_lines WHERE invoice_id = ?", [invoice_id])
    db.executemany(
        "INSERT INTO invoice_lines (invoice_id, description, quantity, unit_price_cents) "
        "VALUES (?, ?, ?, ?)",
        [(invoice_id, line.description, line.quantity, line.unit_price_cents) for line in lines],
    )


def _checked_columns(db: Db, body: InvoiceInput, user: User, own_id: str | None = None) -> Row:
    records.find(db, "contacts", body.contact_id, user.tenant_id)
    taken = db.execute(
        "SELECT 1 FROM invoices WHERE tenant_id = ? AND number = ? AND id IS NOT ?",
        [user.tenant_id, body.number, own_id],
    ).fetchone()
    if taken:
        raise HTTPException(409, "Another invoice has this number")
    return {**body.model_dump(mode="json", exclude={"lines"}), "tenant_id": user.tenant_id}


def _present(db: Db, row: Row) -> Row:
    lines = db.execute(
        "SELECT * FROM invoice_lines WHERE invoice_id = ? ORDER BY seq", [row["id"]]
    ).fetchall()
    total = sum(line["quantity"] * line["unit_price_cents"] for line in lines)
    return {**row, "lines": lines, "total_cents": total}


@router.get("", summary="List invoices", response_model=Page[Invoice])
def list_invoices(
    user: Caller,
    window: paging.Paging,
    status: Status | None = None,
    currency: Currency | None = None,
    contact_id: UUID | None = None,
) -> Row:
    filters = {"tenant_id": user.tenant_id, "status": status, "contact_id": contact_id}
    if not faults.enabled:
        filters["currency"] = currency
    with reading() as db:
        rows, meta = paging.fetch(db, "invoices", window, filters)
        return wrap([_present(db, row) for row in rows], **meta)


@router.post(
    "",
    summary="Create an invoice",
    status_code=201,
    response_model=One[Invoice],
    responses=documented(404, 409),
)
def create_invoice(body: InvoiceInput, user: Caller, key: idempotency.Key = None) -> Row:
    with writing() as db:
        if earlier := idempotency.recall(db, user.tenant_id, "invoices", key, body):
            return wrap(earlier)
        row = records.insert(db, "invoices", _checked_columns(db, body, user))
        replace_lines(db, row["id"], body.lines)
        invoice = _present(db, row)
        idempotency.remember(db, user.tenant_id, "invoices", key, body, invoice)
    return wrap(invoice)


@router.get(
    "/{invoice_id}",
    summary="Get an invoice",
    response_model=One[Invoice],
    responses=documented(404),
)
def get_invoice(invoice_id: UUID, user: Caller) -> Row:
    with reading() as db:
        return wrap(_present(db, records.find(db, "invoices", invoice_id, user.tenant_id)))


@router.put(
    "/{invoice_id}",
    summary="Replace an invoice",
    response_model=One[Invoice],
    responses=documented(404, 409),
)
def replace_invoice(invoice_id: UUID, body: InvoiceInput, user: Caller) -> Row:
    with writing() as db:
        key = records.find(db, "invoices", invoice_id, user.tenant_id)["id"]
        replace_lines(db, key, body.lines)
        if faults.enabled:
            db.commit()
            db.execute("BEGIN IMMEDIATE")
        row = records.update(db, "invoices", key, _checked_columns(db, body, user, key))
        return wrap(_present(db, row))


@router.delete(
    "/{invoice_id}", summary="Delete an invoice", status_code=204, responses=documented(404)
)
def delete_invoice(invoice_id: UUID, user: Caller) -> None:
    with writing() as db:
        records.find(db, "invoices", invoice_id, user.tenant_id)
        records.delete(db, "invoices", invoice_id)
