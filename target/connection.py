"""What every workflow does before its first request: find the document, log in, and reset."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from ..core.errors import TargetError
from ..core.exchange import Request
from ..core.operation import Api
from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.routes import Routes
from ..core.target import Credentials, Target
from ..engine.sender import open_sender
from ..rules.hook_file import load_hooks
from .client import Client, HaltError
from .fetch import check_reachable
from .identity import Identity
from .login.login import Login
from .login.users import log_in_all


@dataclass(frozen=True)
class Connection:
    target: Target
    login: Login
    client: Client

    @property
    def requests_sent(self) -> int:
        client = self.client
        logins = sum(user.login.requests_sent for user in client.users)
        return client.sent.total() + logins + client.sender.stale_resends

    @property
    def secrets(self) -> set[str]:
        """Of every user. More come with each renewal."""
        hooked = self.client.sender.hooked
        given = {secret for user in self.client.users for secret in user.login.secrets}
        return given | hooked.hooks.secrets if hooked else given

    @property
    def credentials(self) -> Credentials:
        """The main user's, with those of the other users."""
        others = {user.name: user.credentials for user in self.client.users[1:]}
        return replace(self.client.user.credentials, others=tuple(others.items()))

    @property
    def current_target(self) -> Target:
        return replace(self.target, credentials=self.credentials)


@asynccontextmanager
async def connect(
    options: Options, api: Api, origin: str, watcher: Watcher, stop: Stop
) -> AsyncIterator[Connection]:
    """Once the caller has cleaned up, it raises the error of a hook that failed meanwhile."""
    options = _with_routes(options, api)
    target = Target(origin, options.transport)
    await check_reachable(target)
    login, *others = await log_in_all(options, api, origin)
    for warning in (*api.left_out, *login.warnings):
        watcher.note(warning)
    async with open_sender(target, options.load.concurrency) as sender:
        client = Client(sender, login, stop, watcher)
        for number, other in enumerate(others, 2):
            client.users.append(Identity(other, f"user {number}"))
        for identity, user in zip(client.users, options.users, strict=False):
            identity.role, identity.source = user.role, user.source
        if options.reset_target:
            await _reset(client, api)
        yield Connection(target, login, client)
    if sender.hooked and sender.hooked.hooks.error:
        raise sender.hooked.hooks.error


def _with_routes(options: Options, api: Api) -> Options:
    if (file := options.transport.hooks) is None:
        return options
    load_hooks(file).check_endpoints([operation.endpoint for operation in api.operations])
    file = replace(file, routes=Routes(api.operations))
    return replace(options, transport=replace(options.transport, hooks=file))


async def _reset(client: Client, api: Api) -> None:
    listed = [operation for operation in api.operations if operation.path == "/reset"]
    path = next((operation.base_path for operation in (*listed, *api.operations)), "") + "/reset"
    try:
        exchange = await client.send(Request("POST", path, body=b""), "POST /reset")
    except HaltError:
        return
    if not exchange.ok:
        raise TargetError(
            f"POST {path} did not reset the target: it gave {exchange.status or exchange.detail}.",
            "Add that route to the API, or leave out --reset-target and RUBRIC_ALLOW_RESET.",
        )
    for user in client.users:  # a reset may end every session
        await user.renew()
