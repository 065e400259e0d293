"""Addresses. Each is private to its user, even from an administrator."""

from typing import Annotated

from fastapi import APIRouter, Query

from .account import CurrentUser
from .errors import documented
from .models import Address, AddressChange, Country, Limit, NewAddress, Offset, PathId
from .store import CurrentShop, page

router = APIRouter(prefix="/addresses", tags=["addresses"], responses=documented(401))


@router.get("")
async def list_addresses(
    shop: CurrentShop,
    user: CurrentUser,
    country: Annotated[Country | None, Query()] = None,
    limit: Limit = 20,
    offset: Offset = 0,
) -> list[Address]:
    if shop.faults:
        # Planted fault: the filter is dropped.
        country = None
    found = (row for row in shop.addresses.of(user) if country in (None, row.country))
    return page(found, limit, offset)


@router.post("", status_code=201, responses=documented(400))
async def create_address(shop: CurrentShop, user: CurrentUser, new: NewAddress) -> Address:
    return shop.addresses.put(user, Address(id=shop.addresses.next_id(), **new.model_dump()))


@router.get("/{address_id}", responses=documented(404))
async def get_address(shop: CurrentShop, user: CurrentUser, address_id: PathId) -> Address:
    if shop.faults and address_id in shop.addresses.rows:
        # Planted fault: whose address it is goes unchecked.
        return shop.addresses.rows[address_id]
    return shop.addresses.get(user, address_id)


@router.patch("/{address_id}", responses=documented(400, 404))
async def change_address(
    shop: CurrentShop, user: CurrentUser, address_id: PathId, change: AddressChange
) -> Address:
    old = shop.addresses.get(user, address_id)
    new = old.model_copy(update=change.model_dump(exclude_none=True))
    # Planted fault: the answer has the new city, and the store keeps the old one.
    shop.addresses.put(user, new.model_copy(update={"city": old.city}) if shop.faults else new)
    return new


@router.delete("/{address_id}", status_code=204, responses=documented(404))
async def delete_address(shop: CurrentShop, user: CurrentUser, address_id: PathId) -> None:
    shop.addresses.delete(user, address_id)
