"""Logins typed at the terminal, kept by origin in `.rubric/auth.json`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import RubricError, UsageError
from ..core.settings import parse_settings
from ..core.text import plain
from ..storage.files import STATE_FOLDER, state_dir, write_atomic
from .console import ask_secret, ask_text, confirm, interactive, say, warn
from .settings.sources import read_versioned

VERSION = 1
AUTH_FILE = Path(STATE_FOLDER, "auth.json")
_QUESTIONS = {
    "username": "User name",
    "password": "Password",
    "client_id": "Client id",
    "client_secret": "Client secret",
    "token": "Token or API key",
}
_PASSWORDS = ("password", "client_secret")


class StoredLogins:
    """Answers from the file first, and then from the terminal."""

    def __init__(self) -> None:
        self._typed = False

    def ask(self, origin: str, fields: tuple[str, ...], refusal: str) -> Mapping[str, str] | None:
        stored = _logins(read_versioned(AUTH_FILE, VERSION)).get(origin, {})
        if not refusal and all(field in stored for field in fields):
            say(f"Using the login stored in {AUTH_FILE}.")
            return _checked(stored, fields, f"in {AUTH_FILE}")
        if not interactive():
            return None
        question = (
            f"{plain(refusal)}\nTry again?" if refusal else f"{origin} needs a login. Log in?"
        )
        if not confirm(question):
            return None
        self._typed = True
        answer = {
            field: ask_text(_QUESTIONS[field], stored.get(field))
            if field in ("username", "client_id")
            else ask_secret(_QUESTIONS[field], strip=field != "password")
            for field in fields
        }
        return _checked(answer, fields, "as typed")

    def keep(self, origin: str, answer: Mapping[str, str]) -> None:
        if not self._typed:
            return
        try:
            logins = _logins(read_versioned(AUTH_FILE, VERSION)) | {origin: dict(answer)}
            _write({"version": VERSION, "logins": logins})
            say(f"The login is kept in {AUTH_FILE}, which only you can read.")
        except RubricError as error:
            warn(f"The login was not kept. {error.message}")


@contextmanager
def stored_logins() -> Iterator[StoredLogins]:
    """With nobody at a terminal, passwords leave the file afterwards, however the run ends."""
    try:
        yield StoredLogins()
    finally:
        if not interactive():
            _forget_passwords()


def _forget_passwords() -> None:
    try:
        data = read_versioned(AUTH_FILE, VERSION)
        if (kept := _without_passwords(data)) != data:
            _write(kept)
            say(f"Removed the stored password from {AUTH_FILE}, as this run had no terminal.")
    except RubricError as error:
        warn(f"Stored passwords were not removed. {error.message}")


def _without_passwords(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_passwords(item) for key, item in value.items() if key not in _PASSWORDS}


def _checked(answer: Mapping[str, Any], fields: tuple[str, ...], where: str) -> dict[str, str]:
    given = {field: answer[field] for field in fields}
    settings = parse_settings(given, lambda spot: f"{spot[0]} {where}")
    return {field: getattr(settings, field) for field in fields}


def _logins(data: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    logins = data.get("logins", {})
    if not isinstance(logins, dict) or not all(isinstance(one, dict) for one in logins.values()):
        raise UsageError(f"{AUTH_FILE} is damaged.", "Delete it, and log in again.")
    return logins


def _write(data: Mapping[str, Any]) -> None:
    state_dir()
    write_atomic(AUTH_FILE, json.dumps(data, indent=2) + "\n", private=True)
