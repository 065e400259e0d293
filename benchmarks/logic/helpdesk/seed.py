"""The rows that exist at start: the plans, and a tenant with history for each user."""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import passwords
import records
from database import Db, Row, writing
from invoices import Line, replace_lines

START = datetime(2024, 1, 8, 9, tzinfo=UTC)
PLANS = (("Starter", 900, "month"), ("Team", 2900, "month"), ("Business", 49000, "year"))
SUBJECTS = ("Cannot log in", "Export is empty", "Refund request", "Change of billing address")


def seed() -> None:
    with Path(__file__).with_name("users.csv").open(newline="") as file, writing() as db:
        for name, price, interval in PLANS:
            _add(db, "plans", 0, name=name, price_cents=price, interval=interval)
        for user in csv.DictReader(file):
            tenant_id, user_id = _add_tenant(db, user)
            contact_ids = [_add_customer(db, tenant_id, n) for n in range(12)]
            for n in range(260):
                _add_ticket(db, tenant_id, user_id, contact_ids[n % len(contact_ids)], n)


def _add(db: Db, table: str, hour: int, **values: object) -> str:
    stamp = (START + timedelta(hours=hour)).isoformat(timespec="milliseconds")
    return records.insert(db, table, {**values, "created_at": stamp, "updated_at": stamp})["id"]


def _add_tenant(db: Db, user: Row) -> tuple[str, str]:
    tenant_id, user_id = str(uuid4()), str(uuid4())
    db.execute("INSERT INTO tenants VALUES (?, ?)", [tenant_id, user["username"].split("@")[0]])
    db.execute(
        "INSERT INTO users VALUES (?, ?, ?, ?, ?)",
        [user_id, tenant_id, user["username"], passwords.digest(user["password"]), user["role"]],
    )
    db.execute(
        "INSERT INTO settings (tenant_id, signature, auto_close_days, effective_at) "
        "VALUES (?, 'The support team', 14, 0)",
        [tenant_id],
    )
    return tenant_id, user_id


def _add_customer(db: Db, tenant_id: str, n: int) -> str:
    email = f"customer{n + 1}.{tenant_id[:4]}@example.com"
    contact_id = _add(db, "contacts", n, tenant_id=tenant_id, name=f"Customer {n + 1}", email=email)
    owner = {"tenant_id": tenant_id, "contact_id": contact_id}
    invoice_id = _add(
        db,
        "invoices",
        n,
        **owner,
        number=f"INV-{1001 + n}",
        currency=("USD", "EUR", "GBP")[n % 3],
        status=("sent", "draft")[n % 2],
        memo="",
    )
    replace_lines(
        db, invoice_id, [Line(description="Setup", quantity=n + 1, unit_price_cents=7500)]
    )
    if n % 3 == 0:
        _add(db, "credits", n, **owner, amount_cents=500 * (n + 1), reason="Service outage")
    return contact_id


def _add_ticket(db: Db, tenant_id: str, user_id: str, contact_id: str, n: int) -> None:
    ticket_id = _add(
        db,
        "tickets",
        24 + n,
        tenant_id=tenant_id,
        created_by=user_id,
        contact_id=contact_id,
        subject=SUBJECTS[n % 4],
        description="Reported by e-mail.",
        status=("solved", "open", "pending")[n % 3],
        priority=("normal", "low", "normal", "high", "urgent")[n % 5],
        tags='["email"]',
    )
    if n % 2 == 0:
        _add(
            db,
            "comments",
            25 + n,
            tenant_id=tenant_id,
            ticket_id=ticket_id,
            author_id=user_id,
            body="Thanks, we are looking into it.",
            internal=False,
        )
