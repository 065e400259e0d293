"""Assemble the routers into the application."""

import comments
import contacts
import credit_notes
import errors
import invoices
import login
import plans
import subscriptions
import tickets
import workspace
from fastapi import FastAPI

RESOURCES = (
    login,
    workspace,
    plans,
    contacts,
    subscriptions,
    tickets,
    comments,
    invoices,
    credit_notes,
)


def create_app() -> FastAPI:
    app = FastAPI(
        title="Help Desk API",
        version="1.4.0",
        description=(
            "Support tickets and customer billing. Log in to get a bearer token. "
            "Records belong to the caller's tenant, except plans, which all tenants share. "
            "Amounts are in cents and times are in UTC."
        ),
        docs_url=None,
        redoc_url=None,
        responses=errors.documented(400, 401, 422),
        generate_unique_id_function=lambda route: route.name,
    )
    errors.install(app)
    for resource in RESOURCES:
        app.include_router(resource.router)
    return app
