"""Logs in with what the user gave or, failing that, with what they can be asked for."""

from dataclasses import replace
from typing import Any

from ...core.operation import Api
from ...core.options import Options
from ...core.selection import select
from ...core.target import Credentials, Target
from .caller import LoginCaller
from .detect import find_login_operation
from .login import Login, Refused
from .parts import used_schemes

MOST_PROMPTS = 3


async def log_in(options: Options, api: Api, origin: str) -> Login:
    """Raises LoginError when the API refuses. With no credentials at all, the run is anonymous."""
    chosen = select(api, options.include, options.exclude)
    caller = LoginCaller(Target(origin, options.transport), [])
    login = Login(options, api, caller)
    await login.begin(chosen)
    prompt = options.login.prompt
    if login.present or prompt is None or not any(op.needs_login for op in chosen):
        return login
    refused: Refused | None = None
    for _ in range(MOST_PROMPTS):
        answer = prompt.ask(origin, wanted_fields(api), refused.message if refused else "")
        if answer is None:
            break
        changes: dict[str, Any] = dict(answer)
        login = Login(replace(options, login=replace(options.login, **changes)), api, caller)
        try:
            await login.begin(chosen)
        except Refused as error:
            refused = error
        else:
            prompt.keep(origin, answer)
            return login
    if refused:
        raise refused
    return login


async def credentials_for_document(options: Options, origin: str) -> Credentials | None:
    """For a document that is itself behind the login: logs in as far as the settings alone say."""
    login = options.login
    if not (login.username or login.login_url or login.token_url) or login.auth == "basic":
        return None
    blind = replace(options, include=(), exclude=())
    return (await log_in(blind, Api("", "", ()), origin)).credentials


def wanted_fields(api: Api) -> tuple[str, ...]:
    """The fields of LoginOptions that this API's kind of login takes."""
    schemes = used_schemes(api)
    flows = {flow for scheme in schemes for flow in scheme.token_urls}
    if find_login_operation(api) or "password" in flows or any(s.kind == "basic" for s in schemes):
        return "username", "password"
    if "clientCredentials" in flows:
        return "client_id", "client_secret"
    return ("token",)
