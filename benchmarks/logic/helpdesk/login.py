"""Logging in, and the caller's own profile."""

import secrets
from dataclasses import asdict
from typing import Literal
from uuid import UUID

import passwords
from access import Caller
from database import Row, writing
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from shapes import WRITE_ONLY, One, wrap

router = APIRouter(tags=["Authentication"])


class Login(BaseModel):
    email: str = Field(max_length=254, json_schema_extra={"format": "email"})
    password: str = Field(max_length=128, json_schema_extra={"format": "password", **WRITE_ONLY})


class Token(BaseModel):
    access_token: str
    token_type: Literal["bearer"]


class Profile(BaseModel):
    id: UUID
    tenant_id: UUID
    email: str
    role: Literal["member", "admin"]


@router.post("/auth/login", summary="Log in", response_model=One[Token])
def log_in(body: Login) -> Row:
    token = secrets.token_urlsafe(32)
    with writing() as db:
        user = db.execute("SELECT * FROM users WHERE email = ?", [body.email.lower()]).fetchone()
        if user is None or not passwords.matches(body.password, user["password_hash"]):
            raise HTTPException(401, "Wrong e-mail address or password")
        db.execute("INSERT INTO tokens VALUES (?, ?)", [token, user["id"]])
    return wrap({"access_token": token, "token_type": "bearer"})


@router.get("/me", summary="Get the current user", response_model=One[Profile])
def get_profile(user: Caller) -> Row:
    return wrap(asdict(user))
