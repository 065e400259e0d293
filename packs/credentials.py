"""A registry's user and password: from RUBRIC_API_KEY, or else from the system keyring."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import keyring
from keyring.errors import KeyringError

from .format.model import FORMAT_VERSION, PackError, PackRecord, parse_versioned
from .reference import PackAddress, parse_address

_SERVICE = "rubric"
# Registries that know an account by its token alone still want some name.
ANY_USER = "rubric"


@dataclass(frozen=True)
class Account:
    username: str
    password: str = field(repr=False)
    source: str  # finishes "the password ..."


@dataclass(frozen=True)
class EnvironmentKey:
    key: str | None = field(default=None, repr=False)
    registry: str | None = None  # the only one that may see the key


class _Stored(PackRecord):
    format_version: int
    username: str
    password: str


def find_account(address: PackAddress, given: EnvironmentKey) -> Account | None:
    if given.key and (not given.registry or parse_address(given.registry).host == address.host):
        username, colon, password = given.key.partition(":")
        pair = (username, password) if colon else (ANY_USER, given.key)
        return Account(*pair, "in RUBRIC_API_KEY")
    try:
        text = keyring.get_password(_SERVICE, address.origin)
    except KeyringError:
        return None  # a public pack must pull on a machine with no keyring
    if text is None:
        return None
    hint = f"Run `rubric login {address}` again."
    stored = parse_versioned(_Stored, text.encode(), f"The keyring's entry for {address}", hint)
    return Account(stored.username, stored.password, "in the keyring")


def check_keyring(address: PackAddress) -> None:
    with _keyring():
        keyring.get_password(_SERVICE, address.origin)


def remember(address: PackAddress, account: Account) -> None:
    stored = _Stored(
        format_version=FORMAT_VERSION, username=account.username, password=account.password
    )
    with _keyring():
        keyring.set_password(_SERVICE, address.origin, json.dumps(stored.model_dump()))


def forget(address: PackAddress) -> bool:
    """False if there was nothing to forget."""
    with _keyring():
        if keyring.get_password(_SERVICE, address.origin) is None:
            return False
        keyring.delete_password(_SERVICE, address.origin)
    return True


@contextmanager
def _keyring() -> Iterator[None]:
    try:
        yield
    except KeyringError as error:
        raise PackError(
            "This machine has no system keyring, or it is locked.",
            "Unlock it, or set RUBRIC_API_KEY to USER:PASSWORD instead of logging in.",
        ) from error
