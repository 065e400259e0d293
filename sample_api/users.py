"""Users. An e-mail address belongs to one of them."""

from fastapi import APIRouter

from .errors import documented
from .models import Limit, NewUser, Offset, PathId, User
from .store import CurrentShop, page

router = APIRouter(prefix="/users", tags=["users"])


@router.get("")
async def list_users(shop: CurrentShop, limit: Limit = 20, offset: Offset = 0) -> list[User]:
    return page(shop.users.rows.values(), limit, offset)


@router.post("", status_code=201, responses=documented(400, 409))
async def create_user(shop: CurrentShop, new: NewUser) -> User:
    # Planted fault: an empty name has no first letter.
    initial = new.name[0] if shop.faults else new.name[:1]
    shop.users.refuse_taken(new.email)
    return shop.users.put(User(id=shop.users.next_id(), initial=initial, **new.model_dump()))


@router.get("/{user_id}", responses=documented(404))
async def get_user(shop: CurrentShop, user_id: PathId) -> User:
    return shop.users.get(user_id)


@router.put("/{user_id}", responses=documented(400, 404, 409))
async def replace_user(shop: CurrentShop, user_id: PathId, new: NewUser) -> User:
    if shop.users.get(user_id).email != new.email:
        shop.users.refuse_taken(new.email)
    return shop.users.put(User(id=user_id, initial=new.name[:1], **new.model_dump()))


@router.delete("/{user_id}", status_code=204, responses=documented(404))
async def delete_user(shop: CurrentShop, user_id: PathId) -> None:
    """The user's orders go too."""
    user = shop.users.get(user_id)
    shop.users.delete(user)
    shop.addresses.delete_all(user)
    shop.gift_cards.delete_all(user)
    for order in shop.orders_of.pop(user_id, {}).values():
        shop.orders.delete(order)
