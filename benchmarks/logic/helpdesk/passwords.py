"""Salted password hashes, with few rounds because the data is disposable."""

import hashlib
import secrets


def digest(password: str, salt: str | None = None) -> str:
    salt = salt or secrets.token_hex(8)
    hashed = hashlib.pbkdf2_hmac("sha256", password.encode(), salt.encode(), 1000)
    return f"{salt}${hashed.hex()}"


def matches(password: str, stored: str) -> bool:
    return secrets.compare_digest(digest(password, stored.partition("$")[0]), stored)
