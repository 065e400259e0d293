"""`rubric login`."""

import sys
from typing import Annotated

import typer

from ..core.errors import UsageError, needs_extra

app = typer.Typer(rich_markup_mode=None)


@app.command()
def login(
    registry: Annotated[
        str | None,
        typer.Argument(help="A host, such as registry.example.com. Default: RUBRIC_REGISTRY."),
    ] = None,
    username: Annotated[
        str | None, typer.Option("--username", "-u", metavar="NAME", help="The account's name.")
    ] = None,
    password_stdin: Annotated[
        bool,
        typer.Option("--password-stdin", help="Read the password or token from standard input."),
    ] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Remove the stored login.")] = False,
) -> None:
    """Check a pack registry's password or token, and keep it in the system keyring.

    In CI, set RUBRIC_API_KEY to USER:PASSWORD instead. To log in to an API under test, see
    `rubric run --help`.
    """
    from ..packs.reference import parse_address
    from .console import say
    from .settings import load_settings

    with needs_extra("packs", "`rubric login`"):
        from ..packs import credentials
        from ..packs.registry import check_account

    registry = registry or load_settings(only=("registry",)).settings.registry
    if not registry:
        raise UsageError(
            "No registry is named.", "Give its host: rubric login registry.example.com"
        )
    address = parse_address(registry)
    if forget:
        forgot = credentials.forget(address)
        say(f"Forgot the login to {address}." if forgot else f"No login to {address} is stored.")
        return
    credentials.check_keyring(address)  # before a password is typed in vain
    name, password = _ask(username, password_stdin)
    account = credentials.Account(name or credentials.ANY_USER, password, "that you gave")
    check_account(address, account)
    credentials.remember(address, account)
    say(f"Logged in to {address} as {account.username}.")


def _ask(username: str | None, password_stdin: bool) -> tuple[str | None, str]:
    from .console import ask_secret, ask_text, interactive

    if password_stdin:
        password = sys.stdin.readline().rstrip("\r\n").removeprefix("\ufeff")
    elif interactive():
        username = username or ask_text("Username", None)
        password = ask_secret("Password or token", strip=False)
    else:
        password = ""
    if not password:
        raise UsageError(
            "No password was given.", "Pipe it in with --password-stdin, or use a terminal."
        )
    return username, password
