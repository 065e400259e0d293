"""Shows, before any write, that each user's login is accepted."""

from ...core.errors import LoginError
from ...core.options import Options
from ...target.identity import Identity
from ...target.login.users import who
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt

_MOST_READS = 5


async def check_users(dispatcher: Dispatcher, options: Options) -> None:
    """For an API whose document does not say which reads need a login. Raises LoginError."""
    client = dispatcher.client
    guarded = await _guarded_reads(dispatcher) if len(client.users) > 1 else []

    async def check(user: Identity) -> None:
        for read in guarded:
            endpoint, request = read.draft.node.endpoint, read.exchange.request
            exchange = await client.send(request, endpoint, user)
            if exchange.ok:
                user.remember(endpoint, request, needs_login=True)
            if exchange.status != 401:
                return
        refused.append(user)

    refused: list[Identity] = []
    await dispatcher.each(client.users[1:] if guarded else (), check)
    if refused:
        raise LoginError(
            f"{who(options, 1 + min(map(client.users.index, refused)))}: The API refused the"
            f" credentials: {guarded[0].draft.node.endpoint} answered 401.",
            "Check the token, key or password, and whether it has expired.",
        )


async def _guarded_reads(dispatcher: Dispatcher) -> list[Attempt]:
    """Those that work for the main user, and answer 401 without a login."""
    client, guarded = dispatcher.client, []
    reads = [read for read in dispatcher.known.reached.values() if not read.user]
    for read in sorted(reads, key=lambda it: not it.draft.node.operation.needs_login):
        exchange = await client.send(read.exchange.request, read.draft.node.endpoint, client.nobody)
        guarded += [read] if exchange.status == 401 else []
        if len(guarded) == _MOST_READS:
            break
    return guarded
