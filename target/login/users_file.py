"""The file of `--users`: CSV, with a line for each user."""

from dataclasses import replace

from ...core.errors import UsageError
from ...core.options import ANONYMOUS, LoginOptions, User
from ...core.settings import parse_settings
from ...storage.spreadsheet import read_rows

COLUMNS = ("username", "password", "token", "api_key", "role")
_LARGEST = 10  # megabytes
_FIRST_LINE = f"Its first line names the columns: any of {', '.join(COLUMNS)}."


def read_users(path: str, shared: LoginOptions) -> tuple[User, ...]:
    """`shared` says how to log in. No message quotes the file, whose text may be a password."""
    rows = read_rows(path, "--users", _LARGEST)
    _, header = next(rows, (0, []))
    columns = _columns(path, header)
    users: dict[tuple[str | None, ...], User] = {}
    for line, cells in rows:
        source = f"{path}, line {line}"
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
