"""What only an administrator may see."""

import asyncio

from fastapi import APIRouter, Depends, HTTPException

from .account import ADMIN_IDS, CurrentUser
from .errors import documented
from .models import LargeLimit, Stats, User
from .store import CurrentShop, page

router = APIRouter(prefix="/admin", tags=["admin"], responses=documented(401, 403))


async def _administrator(user: CurrentUser) -> None:
    if user.id not in ADMIN_IDS:
        raise HTTPException(403, "For administrators only")


async def _may_list_customers(shop: CurrentShop, user: CurrentUser) -> None:
    # Planted fault: any login will do.
    if not shop.faults:
        await _administrator(user)


@router.get("/stats", dependencies=[Depends(_administrator)])
async def get_stats(shop: CurrentShop) -> Stats:
    """For administrators only."""
    return Stats(
        users=len(shop.users.rows), products=len(shop.products.rows), orders=len(shop.orders.rows)
    )


@router.get("/customers", dependencies=[Depends(_may_list_customers)])
async def list_customers(shop: CurrentShop, limit: LargeLimit = 20) -> list[User]:
    """For administrators only."""
    if shop.faults:
        # Planted fault: the time grows with the square of the limit, whatever the rows.
        await asyncio.sleep(0.6 * (limit / 1000) ** 2)
    return page((row for row in shop.users.rows.values() if row.id not in ADMIN_IDS), limit, 0)
