"""Logs in each of a run's users, with a session of their own."""

from dataclasses import replace

from ...core.errors import LoginError, RubricError
from ...core.operation import Api
from ...core.options import Options
from ...core.redaction import Redactor
from ...core.secret_shapes import CREDENTIAL_NAME
from .login import Login, log_in


async def log_in_all(options: Options, api: Api, origin: str) -> list[Login]:
    """The main user's comes first. A LoginError names the user who was refused."""
    if not options.users:
        return [await log_in(options, api, origin)]
    logins: list[Login] = []
    for number, user in enumerate(options.users, 1):
        try:
            login = await log_in(replace(options, login=user.login), api, origin)
        except LoginError as error:
            said = Redactor(secrets_of(options)).credentials(error.message)
            raise LoginError(f"{who(options, number)}: {said}", error.hint) from None
        if logins and login.credentials == logins[0].credentials:
            raise LoginError(
                f"{who(options, number)} would be sent with the same credentials as the first.",
                "Leave out the -H header that takes the place of theirs.",
            )
        if logins:  # no write may name the account of any of them
            logins[0].identity |= login.identity
            login.identity = logins[0].identity
        logins.append(login)
    return logins


async def log_in_with(
    options: Options, api: Api, origin: str, username: str, password: str
) -> Login | None:
    """For an account that the run has made. It shares only a key for the whole API."""
    own = replace(options.login, username=username, password=password, token=None, cookies=())
    shared_key = None if options.users else own.api_key if options.login.username else None
    headers = tuple(h for h in options.headers if not CREDENTIAL_NAME.search(h[0]))
    alone = replace(options, headers=headers, login=replace(own, api_key=shared_key, prompt=None))
    try:
        return await log_in(alone, api, origin)
    except RubricError:
        return None


def who(options: Options, number: int) -> str:
    """`User 2, bob (users.csv, line 3)`, for an error that only the terminal gets."""
    user = options.users[number - 1]
    name = f", {user.login.username}" if user.login.username else ""
    return f"User {number}{name} ({user.source})"


def secrets_of(options: Options) -> list[str]:
    given = (user.login for user in options.users)
    return [it for own in given for it in (own.password, own.token, own.api_key) if it]
