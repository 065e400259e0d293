"""A login as a report keeps it: its shape, and none of its secrets."""

from urllib.parse import urlsplit

from ...core.case import Inputs, walk
from ...core.run import LoginPart, LoginRequest, UserLogin
from ...core.secret_shapes import is_secret_name
from .caller import same_origin
from .login import Login


def stored_login(login: Login, role: str, origin: str) -> UserLogin:
    parts = [
        LoginPart(
            location=it.location,
            name=it.name,
            text=it.prefix + ("" if it.variable else it.value),
            variable=it.variable,
        )
        for it in login.parts
    ]
    return UserLogin(role=role, parts=parts, is_basic=login.basic, request=_request(login, origin))


def _request(login: Login, origin: str) -> LoginRequest | None:
    """Only one that takes a name and a password, and no other secret."""
    if login.granted is None:
        return None
    (call, answer, token), (username, password) = login.granted, login.account
    sent = Inputs(body=call.json or dict(call.form or {}))
    texts = [(spot, it) for spot, it in sent.walk() if isinstance(it, str) and len(spot) > 1]
    secret = [spot for spot, it in texts if is_secret_name(str(spot[-1])) or it in login.secrets]
    hidden = [spot for spot in secret if sent.get(spot) == password and spot[-1] != "grant_type"]
    hidden.sort(key=lambda spot: not is_secret_name(str(spot[-1])))
    named = [spot for spot, it in texts if it == username and spot not in hidden[:1]]
    token_at = next((spot for spot, it in walk(answer.data) if token and it == token), ())
    others = {spot for spot in secret if spot[-1] != "grant_type"} - {*hidden[:1], *named[:1]}
    is_plain = same_origin(call.url, origin) and not (call.parts or call.query or others)
    if not (
        is_plain and hidden and named and isinstance(sent.body, dict) and (token_at or not token)
    ):
        return None
    granted = {token, *answer.cookies.values()}
    return LoginRequest(
        target=urlsplit(call.url).path,
        is_form=call.form is not None,
        fields=sent.with_value(hidden[0], None).with_value(named[0], None).body,
        username_at=tuple(map(str, named[0][1:])),
        password_at=tuple(map(str, hidden[0][1:])),
        token_at=token_at,
        gives=tuple(part.variable for part in login.parts if part.value in granted),
    )
