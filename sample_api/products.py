"""Products. A SKU belongs to one of them."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import JSONResponse

from .errors import documented
from .models import Category, Limit, NewProduct, Offset, PathId, Product, ProductChange
from .store import CurrentShop, page

router = APIRouter(prefix="/products", tags=["products"])


@router.get("")
async def list_products(
    shop: CurrentShop,
    category: Annotated[Category | None, Query()] = None,
    limit: Limit = 20,
    offset: Offset = 0,
) -> list[Product]:
    found = (row for row in shop.products.rows.values() if category in (None, row.category))
    return page(found, limit, offset)


@router.post("", status_code=201, responses=documented(400, 409))
async def create_product(shop: CurrentShop, new: NewProduct) -> Product:
    shop.products.refuse_taken(new.sku)
    if shop.faults:
        # Planted fault: other requests run between the check and the write.
        await asyncio.sleep(0.02)
    return shop.products.put(Product(id=shop.products.next_id(), **new.model_dump()))


@router.get("/{product_id}", response_model=Product, responses=documented(404))
async def get_product(shop: CurrentShop, product_id: PathId) -> Product | JSONResponse:
    product = shop.products.get(product_id)
    if shop.faults:
        # Planted fault: the schema says integer.
        return JSONResponse(product.model_dump() | {"price_cents": str(product.price_cents)})
    return product


@router.patch("/{product_id}", responses=documented(400, 404))
async def change_product(shop: CurrentShop, product_id: PathId, change: ProductChange) -> Product:
    update = change.model_dump(exclude_none=True)
    return shop.products.put(shop.products.get(product_id).model_copy(update=update))


@router.delete("/{product_id}", status_code=204, responses=documented(404, 409))
async def delete_product(shop: CurrentShop, product_id: PathId) -> None:
    """Refused while an order refers to the product."""
    product = shop.products.get(product_id)
    if product_id in shop.orders.index:
        raise HTTPException(409, "Product is still in an order")
    shop.products.delete(product)
