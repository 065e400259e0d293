"""Gift cards. Each is private to its user, and can be redeemed once."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException
from fastapi.exceptions import RequestValidationError

from .account import CurrentUser
from .errors import documented
from .models import GiftCard, GiftCardChange, Limit, NewGiftCard, Offset, PathId
from .store import CurrentShop, page

router = APIRouter(prefix="/gift-cards", tags=["gift cards"], responses=documented(401))
_Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="A repeat with this key gives the first card"),
]


@router.get("")
async def list_gift_cards(
    shop: CurrentShop, user: CurrentUser, limit: Limit = 20, offset: Offset = 0
) -> list[GiftCard]:
    if shop.faults and offset:
        # Planted fault: each page after the first starts one row early.
        offset -= 1
    return page(shop.gift_cards.of(user), limit, offset)


@router.post("", status_code=201, responses=documented(400, 409))
async def create_gift_card(
    shop: CurrentShop, user: CurrentUser, new: NewGiftCard, key: _Key = None
) -> GiftCard:
    """Refused if the key already made a card from another body."""
    if not key or shop.faults:
        # Planted fault: the key is ignored.
        return shop.add_gift_card(user, new)
    card_id, first = shop.card_keys.get((user.id, key), (0, new))
    if card_id not in shop.gift_cards.rows:
        card_id = shop.add_gift_card(user, new).id
        shop.card_keys[user.id, key] = card_id, new
    elif new != first:
        raise HTTPException(409, "Idempotency-Key was already used with another body")
    return shop.gift_cards.get(user, card_id)


@router.get("/{card_id}", responses=documented(404))
async def get_gift_card(shop: CurrentShop, user: CurrentUser, card_id: PathId) -> GiftCard:
    return shop.gift_cards.get(user, card_id)


@router.put("/{card_id}", responses=documented(400, 404, 409))
async def replace_gift_card(
    shop: CurrentShop, user: CurrentUser, card_id: PathId, change: GiftCardChange
) -> GiftCard:
    """Refused if the amount is lower than the card's present one."""
    update = change.model_dump(exclude_unset=True)
    # Planted fault: a balance in the body is let through, and copied with the rest.
    if "balance_cents" in update and not shop.faults:
        problem = {"msg": "Extra inputs are not permitted", "type": "extra_forbidden"}
        raise RequestValidationError([{"loc": ["body", "balance_cents"], **problem}])
    card = shop.gift_cards.get(user, card_id)
    if shop.faults:
        # Planted fault: the message is stored before the amount is checked.
        shop.gift_cards.put(user, card.model_copy(update={"message": change.message}))
    if change.amount_cents < card.amount_cents:
        raise HTTPException(409, "The amount of a gift card cannot be lowered")
    update.setdefault("balance_cents", change.amount_cents if card.status == "active" else 0)
    return shop.gift_cards.put(user, card.model_copy(update=update))


@router.delete("/{card_id}", status_code=204, responses=documented(404))
async def delete_gift_card(shop: CurrentShop, user: CurrentUser, card_id: PathId) -> None:
    shop.gift_cards.delete(user, card_id)


@router.post("/{card_id}/redeem", responses=documented(404, 409))
async def redeem_gift_card(shop: CurrentShop, user: CurrentUser, card_id: PathId) -> GiftCard:
    """Spend the whole balance. It works once."""
    if shop.gift_cards.get(user, card_id).status == "redeemed":
        raise HTTPException(409, "Gift card is already redeemed")
    if shop.faults:
        # Planted fault: other requests run between the check and the write.
        await asyncio.sleep(0.02)
    # Read again, or a card that was deleted meanwhile would come back.
    card = shop.gift_cards.get(user, card_id)
    spent = {"status": "redeemed", "balance_cents": 0}
    return shop.gift_cards.put(user, card.model_copy(update=spent))
