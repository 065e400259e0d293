"""The two kinds of agent: an HTTP endpoint, and a Python object."""

import importlib.util
import inspect
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from ..core.case import ABSENT
from ..core.errors import UsageError
from ..core.exchange import MAX_BODY_BYTES, Exchange, Request
from ..core.operation import Api, Json
from ..core.options import Options
from ..core.redaction import Redactor
from ..core.target import Target
from ..engine.sender import open_sender
from ..llm.excerpts import RESPONSE_CHARS
from ..target.discover.address import parse_address
from ..target.fetch import check_reachable
from ..target.identity import Identity
from ..target.login.login import log_in
from .calling import call_user
from .trajectories import AgentError

Call: TypeAlias = Callable[[Json], Awaitable[object]]

_JSON = (("Content-Type", "application/json"), ("Accept", "application/json, */*"))
_FORMS = "Give a URL, FILE.py:NAME or MODULE:NAME."


@asynccontextmanager
async def http_agent(options: Options, concurrency: int, redactor: Redactor) -> AsyncIterator[Call]:
    """POSTs `{"input": ...}`; an input that is an object is itself the body."""
    address = parse_address(options.url)
    path = replace(address, origin="", path=address.path or "/").url
    await check_reachable(Target(address.origin, options.transport))
    login = await log_in(options, Api("", "", ()), address.origin)
    user = Identity(login)
    async with open_sender(Target(address.origin, options.transport), concurrency) as sender:

        async def call(given: Json) -> object:
            body = given if isinstance(given, dict) else {"input": given}
            request = Request("POST", path, _JSON, json.dumps(body).encode())
            exchange = await sender.send(request, user.credentials)
            if exchange.status == 401 and await user.renew():
                hide_secrets()
                exchange = await sender.send(request, user.credentials)
            return _answer(exchange, redactor)

        def hide_secrets() -> None:
            for secret in login.secrets:
                redactor.add(secret)

        hide_secrets()
        yield call


def _answer(exchange: Exchange, redactor: Redactor) -> object:
    if exchange.failure:
        raise AgentError(f"no answer: {exchange.detail or exchange.failure}")
    if not 200 <= exchange.status < 300:
        said = redactor.excerpt(exchange.text, RESPONSE_CHARS)
        raise AgentError(f"the agent answered {exchange.status} {said}".strip())
    if exchange.cut:
        raise AgentError(f"the answer is over the limit of {MAX_BODY_BYTES // 2**20} MB")
    parsed = exchange.json()
    return exchange.text if parsed is ABSENT else parsed


def python_agent(agent: Any) -> Call:
    """Calls `agent.run(input)`, or `agent(input)`."""
    run = getattr(agent, "run", agent)
    if not callable(run) or inspect.isclass(agent):
        raise UsageError(
            f"The agent is {agent!r}, which cannot be run.",
            "Give a URL, or an object with `async def run(self, input)`.",
        )

    async def call(given: Json) -> object:
        return await call_user(run, deepcopy(given))  # the judge must see it as the suite has it

    return call


def names_code(text: str) -> bool:
    """`agent.py:bot` and `shop.agent:bot` do, and `localhost:8000/agent` does not."""
    return text.endswith(".py") or (":" in text and text.rpartition(":")[2].isidentifier())


def import_agent(reference: str) -> object:
    """The object that `FILE.py:NAME` or `MODULE:NAME` names. A class is instantiated."""
    named = f"{reference}:agent" if reference.endswith(".py") else reference
    place, _, name = named.rpartition(":")
    try:
        found = getattr(_import(place), name)
        return found() if inspect.isclass(found) else found
    except (Exception, SystemExit) as error:
        message = f"--agent: cannot load {reference}: {type(error).__name__}: {error}"
        raise UsageError(message, _FORMS) from None


def _import(place: str) -> ModuleType:
    """As `python FILE` or `python -m MODULE` would, so that it finds the modules beside it."""
    file = Path(place).expanduser().resolve()
    spec = importlib.util.spec_from_file_location("rubric_agent", file)
    if spec is None or spec.loader is None:
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(place)
    sys.path.insert(0, str(file.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
