"""The shop's data, in memory. Every handler runs on the event loop, so nothing needs a lock."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count, islice
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, HTTPException, Request

from .models import Address, Country, GiftCard, NewGiftCard, Order, Product, User

Row = TypeVar("Row", User, Product, Order)
Private = TypeVar("Private", Address, GiftCard)
Item = TypeVar("Item")
SHIPPING_CENTS = 500
_HOMES: list[tuple[str, str, str, Country]] = [
    ("1 Mill Lane", "Leeds", "LS1 4AP", "GB"),
    ("2 Gartenweg", "Bonn", "53111", "DE"),
    ("3 Rue Haute", "Lyon", "69001", "FR"),
]


class Rows(Generic[Row]):
    """Rows under sequential IDs, with a count of each value of one field."""

    def __init__(self, noun: str, indexed: str) -> None:
        self.rows: dict[int, Row] = {}
        self.index: Counter[object] = Counter()
        self._noun = noun
        self._indexed = indexed
        self._ids = count(1)

    def next_id(self) -> int:
        return next(self._ids)

    def get(self, row_id: int) -> Row:
        if row_id not in self.rows:
            raise HTTPException(404, f"{self._noun} not found")
        return self.rows[row_id]

    def put(self, row: Row) -> Row:
        if old := self.rows.get(row.id):
            self._forget(old)
        self.rows[row.id] = row
        self.index[getattr(row, self._indexed)] += 1
        return row

    def delete(self, row: Row) -> None:
        self._forget(self.rows.pop(row.id))

    def refuse_taken(self, value: str) -> None:
        if value in self.index:
            raise HTTPException(409, f"{self._indexed} already exists")

    def _forget(self, row: Row) -> None:
        value = getattr(row, self._indexed)
        self.index[value] -= 1
        if not self.index[value]:
            del self.index[value]


class PrivateRows(Generic[Private]):
    """Rows under sequential IDs. To any user but its owner, a row does not exist."""

    def __init__(self, noun: str) -> None:
        self.rows: dict[int, Private] = {}
        self._owned: defaultdict[int, dict[int, Private]] = defaultdict(dict)
        self._noun = noun
        self._ids = count(1)

    def next_id(self) -> int:
        return next(self._ids)

    def of(self, owner: User) -> Iterable[Private]:
        return self._owned[owner.id].values()

    def get(self, owner: User, row_id: int) -> Private:
        if row_id not in self._owned[owner.id]:
            raise HTTPException(404, f"{self._noun} not found")
        return self.rows[row_id]

    def put(self, owner: User, row: Private) -> Private:
        self.rows[row.id] = self._owned[owner.id][row.id] = row
        return row

    def delete(self, owner: User, row_id: int) -> None:
        self.get(owner, row_id)
        del self.rows[row_id], self._owned[owner.id][row_id]

    def delete_all(self, owner: User) -> None:
        for row_id in self._owned.pop(owner.id, {}):
            del self.rows[row_id]


class Shop:
    def __init__(self, faults: bool, account_ids: Iterable[int]) -> None:
        self.faults = faults
        self.tokens = {user_id: secrets.token_urlsafe(24) for user_id in account_ids}
        self.reset()

    def reset(self) -> None:
        self.users: Rows[User] = Rows("User", "email")
        self.products: Rows[Product] = Rows("Product", "sku")
        self.orders: Rows[Order] = Rows("Order", "product_id")
        self.orders_of: dict[int, dict[int, Order]] = {}
        for name, title, price in (
            ("Demo", "Hammer", 1250),
            ("Second", "Saw", 2400),
            ("Third", "Drill", 8900),
        ):
            email = f"{name.lower()}@example.com"
            user = User(
                id=self.users.next_id(), name=f"{name} Customer", email=email, initial=name[0]
            )
            product = Product(
                id=self.products.next_id(), sku=f"{title.upper()}-1", title=title, price_cents=price
            )
            self.users.put(user)
            self.products.put(product)
            self.add_order(
                Order(
                    id=self.orders.next_id(),
                    user_id=user.id,
                    product_id=product.id,
                    quantity=1,
                    total_cents=price + SHIPPING_CENTS,
                )
            )
        self._reset_private_rows()

    def _reset_private_rows(self) -> None:
        self.addresses: PrivateRows[Address] = PrivateRows("Address")
        self.gift_cards: PrivateRows[GiftCard] = PrivateRows("Gift card")
        # By user ID and Idempotency-Key: the ID of the card that was made, and from what.
        self.card_keys: dict[tuple[int, str], tuple[int, NewGiftCard]] = {}
        for user, home in zip(self.users.rows.values(), _HOMES, strict=True):
            street, city, postcode, country = home
            row_id = self.addresses.next_id()
            self.addresses.put(
                user,
                Address(id=row_id, street=street, city=city, postcode=postcode, country=country),
            )
            self.add_gift_card(user, NewGiftCard(message=f"For {user.name}", amount_cents=2500))

    def add_gift_card(self, owner: User, new: NewGiftCard) -> GiftCard:
        card_id = self.gift_cards.next_id()
        return self.gift_cards.put(
            owner,
            GiftCard(
                id=card_id, balance_cents=new.amount_cents, status="active", **new.model_dump()
            ),
        )

    def add_order(self, order: Order) -> Order:
        self.orders_of.setdefault(order.user_id, {})[order.id] = order
        return self.orders.put(order)

    def user_orders(self, user_id: int) -> dict[int, Order]:
        return self.orders_of.get(self.users.get(user_id).id, {})


def page(rows: Iterable[Item], limit: int, offset: int) -> list[Item]:
    return list(islice(rows, offset, offset + limit))


async def _current_shop(request: Request) -> Shop:
    shop: Shop = request.app.state.shop
    return shop


CurrentShop = Annotated[Shop, Depends(_current_shop)]
