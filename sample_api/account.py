"""The login, and the routes that need it. There is one account, which is user 1."""

from hmac import compare_digest
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field

from .errors import documented
from .models import Limit, Offset, Order, Strict, User
from .store import CurrentShop, page

USERNAME = "demo"
PASSWORD = "demo-password"
_USER_ID = 1

router = APIRouter(tags=["account"], responses=documented(401))
_bearer = HTTPBearer(auto_error=False, description="The access_token that POST /login gives")


class Login(Strict):
    username: str = Field(max_length=80, examples=[USERNAME])
    password: str = Field(
        max_length=80, examples=[PASSWORD], json_schema_extra={"format": "password"}
    )


class Token(Strict):
    access_token: str
    token_type: Literal["bearer"]


def _refusal(reason: str) -> HTTPException:
    return HTTPException(401, reason, headers={"WWW-Authenticate": "Bearer"})


async def _logged_in(
    shop: CurrentShop, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> User:
    user = shop.users.rows.get(_USER_ID)
    if not (user and given and compare_digest(given.credentials.encode(), shop.token.encode())):
        raise _refusal("Log in at POST /login and send the token as a bearer token")
    return user


@router.post("/login", responses=documented(400))
async def login(shop: CurrentShop, given: Login) -> Token:
    known = given.username == USERNAME and _USER_ID in shop.users.rows
    if not (known and compare_digest(given.password.encode(), PASSWORD.encode())):
        raise _refusal("Wrong username or password")
    return Token(access_token=shop.token, token_type="bearer")


@router.get("/me")
async def get_me(user: Annotated[User, Depends(_logged_in)]) -> User:
    return user


@router.get("/me/orders")
async def list_my_orders(
    shop: CurrentShop,
    user: Annotated[User, Depends(_logged_in)],
    limit: Limit = 20,
    offset: Offset = 0,
) -> list[Order]:
    return page(shop.user_orders(user.id).values(), limit, offset)
