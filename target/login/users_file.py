"""The file of `--users`: CSV, with a line for each user."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...core.errors import UsageError
from ...core.options import ANONYMOUS, LoginOptions, User
from ...core.settings import parse_settings

COLUMNS = ("username", "password", "token", "api_key", "role")
_LARGEST = 10 * 1024 * 1024  # bytes
_SEPARATORS = ",;\t"  # a spreadsheet chooses by its language
_FIRST_LINE = f"Its first line names the columns: any of {', '.join(COLUMNS)}."


def read_users(path: str, shared: LoginOptions) -> tuple[User, ...]:
    """`shared` says how to log in. No message quotes the file, whose text may be a password."""
    rows = _rows(path)
    _, header = next(rows, (0, []))
    columns = _columns(path, header)
    users: dict[tuple[str | None, ...], User] = {}
    for line, cells in rows:
        source = f"{path}, line {line}"
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UsageError(
                f"{source} has more cells than there are columns.",
                "Put a value that holds the separator in double quotes.",
            )
        given = {name: cells[index] for name, index in columns.items() if index < len(cells)}
        user = _user(given, shared, source)
        who = user.login.username, user.login.token, user.login.api_key
        if users.setdefault(who, user) is not user:
            raise UsageError(
                f"{source} is the same user as {users[who].source}.", "Give each user once."
            )
    if not users:
        raise UsageError(f"{path} holds no user.", "Add a line for each, below the first line.")
    return tuple(users.values())


def _rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """Those that hold anything, each with the number of its first line."""
    lines = list(io.StringIO(_text(path), newline=""))
    # Excel reads, and some exports write, a first line that names the separator.
    first = 1 if lines and lines[0].lower().startswith("sep=") else 0
    header = next((line for line in lines[first:] if line.strip()), "")
    reader = csv.reader(
        lines[first:],
        delimiter=max(_SEPARATORS, key=header.count),
        skipinitialspace=True,
        strict=True,
    )
    line = first + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"{path}, line {line} is not CSV: {error}.",
            "A quoted value ends in a quote, and a quote inside it is written twice.",
        ) from None


def _text(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise UsageError(f"{path} is larger than 10 MB.", "Give fewer users.")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(
            f"--users: cannot read {path}: {error.strerror}.", "Give the path of a CSV file."
        ) from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # as in UTF-16, or a workbook
        raise UsageError(f"{path} is not UTF-8 text.", 'Save it as "CSV UTF-8".')
    return text


def _columns(path: str, header: list[str]) -> dict[str, int]:
    """Where each known column is. Others, such as a note, are passed over."""
    spellings = {name.replace("_", ""): name for name in COLUMNS}
    columns: dict[str, int] = {}
    for index, cell in enumerate(header):
        name = spellings.get("".join(filter(str.isalnum, cell.lower())))
        if name and columns.setdefault(name, index) != index:
            raise UsageError(f"{path} has the column {name} twice.", _FIRST_LINE)
    if not columns.keys() & {"username", "token", "api_key"}:
        raise UsageError(f"{path} has no column username, token or api_key.", _FIRST_LINE)
    return columns


def _user(cells: dict[str, str], shared: LoginOptions, source: str) -> User:
    given = {name: cell.strip() for name, cell in cells.items() if cell.strip()}
    role = given.pop("role", "").lower()
    if role == ANONYMOUS:
        raise UsageError(
            f"{source} has the role {ANONYMOUS}, which means a client with no login.",
            "Leave the line out: that client is always tried.",
        )
    if "token" in given:  # a name beside it only says whose it is
        given.pop("username", None)
        given.pop("password", None)
    elif "password" in given:
        given["password"] = cells["password"]  # it may end in a space
    elif "api_key" in given:
        given.pop("username", None)
    if ("username" in given) != ("password" in given) or not given:
        raise UsageError(
            f"{source} holds no whole login.",
            "Give a username and a password, a token, or an api_key.",
        )
    own = parse_settings(given, lambda spot: f"{spot[0]} ({source})")
    login = replace(shared, **{name: getattr(own, name) for name in given})
    if "username" not in given:  # there is nothing to trade for a token
        login = replace(login, login_body=None, client_id=None, client_secret=None)
    return User(login, role, source)
