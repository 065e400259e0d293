"""Assembles the shop."""

from fastapi import APIRouter, Depends, FastAPI
from fastapi.exceptions import RequestValidationError

from . import account, addresses, admin, agent, gift_cards, orders, products, users
from .errors import documented, invalid_request, single_valued_query
from .store import CurrentShop, Shop

FAULTS = {
    "POST /users": "crashes when name is empty",
    "POST /users/{user_id}/orders": "overflows a 32-bit total when quantity is large",
    "GET /reports/sales": "takes 300 ms",
    "GET /products/{product_id}": "answers price_cents as a string, against its schema",
    "POST /products": "checks the SKU, then writes: simultaneous creates all succeed",
    "GET /addresses": "ignores the country filter",
    "GET /addresses/{address_id}": "gives another user's address",
    "PATCH /addresses/{address_id}": "accepts city and does not store it",
    "GET /gift-cards": "starts each page after the first one row early",
    "POST /gift-cards": "ignores the Idempotency-Key: a repeat makes a second card",
    "PUT /gift-cards/{card_id}": (
        "copies an undocumented balance_cents; stores message, then refuses a lower amount"
    ),
    "POST /gift-cards/{card_id}/redeem": "checks, then writes: simultaneous redeems all succeed",
    "GET /admin/customers": "does not check the role; takes time with the square of limit",
}

_service = APIRouter(tags=["service"])


@_service.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@_service.post("/reset", status_code=204)
async def reset(shop: CurrentShop) -> None:
    """Put the first rows back and drop all others."""
    shop.reset()


def create_app(faults: bool = True) -> FastAPI:
    """A shop with data of its own. The OpenAPI document is the same with or without `faults`."""
    app = FastAPI(
        title="Sample shop",
        version="1.0.0",
        redirect_slashes=False,
        dependencies=[Depends(single_valued_query)],
        responses=documented(422),
        exception_handlers={RequestValidationError: invalid_request},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.shop = Shop(faults, account.ACCOUNTS)
    for router in (
        users.router,
        products.router,
        orders.router,
        account.router,
        addresses.router,
        gift_cards.router,
        admin.router,
        agent.router,
        _service,
    ):
        app.include_router(router)
    return app
