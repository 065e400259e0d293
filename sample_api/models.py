"""What the shop takes and gives. It accepts exactly what its schemas allow, and coerces nothing."""

import re
from typing import Annotated, Literal

from fastapi import Path, Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

INT32_MAX = 2**31 - 1
_EMAIL = r"^[A-Za-z0-9_+-]+(\.[A-Za-z0-9_+-]+)*@([A-Za-z0-9]+(-[A-Za-z0-9]+)*\.)+[A-Za-z]{2,}$"


def _whole(value: object) -> object:
    # To JSON Schema, 2.0 is an integer.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _digits(value: object) -> object:
    # pydantic would also read "1_0", "+1" and " 1".
    if isinstance(value, str) and not re.fullmatch(r"0|-?[1-9][0-9]*", value):
        raise ValueError("Input should be a valid integer")
    return value


PathId = Annotated[int, Path(ge=1), BeforeValidator(_digits)]
Limit = Annotated[int, Query(ge=1, le=100), BeforeValidator(_digits)]
LargeLimit = Annotated[int, Query(ge=1, le=1000), BeforeValidator(_digits)]
Offset = Annotated[int, Query(ge=0, le=INT32_MAX), BeforeValidator(_digits)]

Reference = Annotated[int, Field(ge=1), BeforeValidator(_whole)]
Cents = Annotated[int, Field(ge=1, le=1_000_000), BeforeValidator(_whole)]
Quantity = Annotated[int, Field(ge=1, le=INT32_MAX), BeforeValidator(_whole)]
Title = Annotated[str, Field(min_length=1, max_length=120)]
Category = Literal["books", "games", "tools"]
Postcode = Annotated[str, Field(min_length=3, max_length=10)]
Country = Literal["DE", "FR", "GB", "US"]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class NewUser(Strict):
    name: str = Field(max_length=80)
    email: str = Field(max_length=64, pattern=_EMAIL, json_schema_extra={"format": "email"})
    newsletter: bool = False


class User(NewUser):
    id: int
    initial: str


class NewProduct(Strict):
    sku: str = Field(min_length=3, max_length=40, pattern=r"^[A-Za-z0-9_-]+$")
    title: Title
    price_cents: Cents
    category: Category = "tools"
    weight_kg: float | None = Field(default=None, gt=0, le=1000)
    tags: list[Annotated[str, Field(max_length=20)]] = Field(default=[], max_length=5)


class Product(NewProduct):
    id: int


class ProductChange(Strict):
    """A field that is absent or null keeps its value."""

    title: Title | None = None
    price_cents: Cents | None = None


class NewOrder(Strict):
    product_id: Reference
    quantity: Quantity
    note: str = Field(default="", max_length=200)


class Order(NewOrder):
    id: int
    user_id: int
    total_cents: int


class Sales(Strict):
    orders: int
    total_cents: int


class NewAddress(Strict):
    street: Title
    city: Title
    postcode: Postcode
    country: Country


class Address(NewAddress):
    id: int


class AddressChange(Strict):
    """A field that is absent or null keeps its value."""

    street: Title | None = None
    city: Title | None = None
    postcode: Postcode | None = None
    country: Country | None = None


class NewGiftCard(Strict):
    message: str = Field(min_length=1, max_length=200)
    amount_cents: Cents


class GiftCard(NewGiftCard):
    id: int
    balance_cents: int
    status: Literal["active", "redeemed"]


class GiftCardChange(NewGiftCard):
    # Not in the schema. The route refuses it unless the faults are on.
    balance_cents: SkipJsonSchema[Annotated[int, BeforeValidator(_whole)]] = 0


class Stats(Strict):
    users: int
    products: int
    orders: int
