"""Orders. Each belongs to a user and refers to a product."""

import asyncio
import struct

from fastapi import APIRouter, HTTPException

from .errors import documented
from .models import Limit, NewOrder, Offset, Order, PathId, Sales
from .store import SHIPPING_CENTS, CurrentShop, page

router = APIRouter(tags=["orders"])


@router.get("/users/{user_id}/orders", responses=documented(404))
async def list_orders(
    shop: CurrentShop, user_id: PathId, limit: Limit = 20, offset: Offset = 0
) -> list[Order]:
    return page(shop.user_orders(user_id).values(), limit, offset)


@router.post("/users/{user_id}/orders", status_code=201, responses=documented(400, 404))
async def create_order(shop: CurrentShop, user_id: PathId, new: NewOrder) -> Order:
    user = shop.users.get(user_id)
    total = shop.products.get(new.product_id).price_cents * new.quantity + SHIPPING_CENTS
    if shop.faults:
        # Planted fault: the total is stored in 32 bits.
        (total,) = struct.unpack("<i", struct.pack("<i", total))
    return shop.add_order(
        Order(id=shop.orders.next_id(), user_id=user.id, total_cents=total, **new.model_dump())
    )


@router.get("/users/{user_id}/orders/{order_id}", responses=documented(404))
async def get_order(shop: CurrentShop, user_id: PathId, order_id: PathId) -> Order:
    if order := shop.user_orders(user_id).get(order_id):
        return order
    raise HTTPException(404, "Order not found")


@router.delete("/users/{user_id}/orders/{order_id}", status_code=204, responses=documented(404))
async def delete_order(shop: CurrentShop, user_id: PathId, order_id: PathId) -> None:
    shop.orders.delete(await get_order(shop, user_id, order_id))
    del shop.orders_of[user_id][order_id]


@router.get("/reports/sales")
async def sales_report(shop: CurrentShop) -> Sales:
    if shop.faults:
        # Planted fault: slower than the default p95 threshold.
        await asyncio.sleep(0.3)
    orders = shop.orders.rows.values()
    return Sales(orders=len(orders), total_cents=sum(order.total_cents for order in orders))
