"""The login, and the routes about the logged-in user. The accounts are users 1 to 3."""

import csv
from hmac import compare_digest
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field

from .errors import documented
from .models import Limit, Offset, Order, Strict, User
from .store import CurrentShop, page

USERNAME = "demo"
PASSWORD = "demo-password"
USERS_FILE = Path(__file__).with_name("users.csv")
# By user ID, which is the number of the row.
ACCOUNTS = dict(enumerate(csv.DictReader(USERS_FILE.read_text("utf-8").splitlines()), start=1))
ADMIN_IDS = {user_id for user_id, account in ACCOUNTS.items() if account["role"] == "admin"}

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
    for user_id, token in shop.tokens.items():
        user = shop.users.rows.get(user_id)
        if user and given and compare_digest(given.credentials.encode(), token.encode()):
            return user
    raise _refusal("Log in at POST /login and send the token as a bearer token")


CurrentUser = Annotated[User, Depends(_logged_in)]


@router.post("/login", responses=documented(400))
async def login(shop: CurrentShop, given: Login) -> Token:
    for user_id, account in ACCOUNTS.items():
        known = given.username == account["username"] and user_id in shop.users.rows
        if known and compare_digest(given.password.encode(), account["password"].encode()):
            return Token(access_token=shop.tokens[user_id], token_type="bearer")
    raise _refusal("Wrong username or password")


@router.get("/me")
async def get_me(user: CurrentUser) -> User:
    return user


@router.get("/me/orders")
async def list_my_orders(
    shop: CurrentShop, user: CurrentUser, limit: Limit = 20, offset: Offset = 0
) -> list[Order]:
    return page(shop.user_orders(user.id).values(), limit, offset)
