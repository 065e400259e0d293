"""Finds the user as whom an endpoint works, where it refuses the main one."""

import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable

from ...core.exchange import GONE
from ...fuzzer.graph import Effect, Graph, Node
from ...target.client import Client
from ...target.identity import Identity
from .draft import Attempt, Resource, UnsentError
from .working import WorkingRequests

REFUSALS = (401, 403, *GONE)  # many servers hide what a user may not have
_MOST_TRIES = 3  # for each endpoint
Sent = tuple[Attempt, Resource | None]


class StandIns:
    def __init__(self, graph: Graph, client: Client, known: WorkingRequests) -> None:
        self._graph, self._client, self._known = graph, client, known
        self._tries: Counter[str] = Counter()

    def follow_maker(self, node: Node) -> None:
        """Rows that only a stand-in can make are changed and deleted by that user too."""
        if self._is_open(node) and node.subject and node.effect in (Effect.UPDATE, Effect.DELETE):
            maker = self._known.first_working(self._graph.kinds[node.subject].makers)
            if maker in self._client.stand_ins:
                self._client.stand_ins.setdefault(node.endpoint, self._client.stand_ins[maker])

    async def try_another(
        self, refused: Attempt, send: Callable[[], Awaitable[Sent]]
    ) -> Sent | None:
        """Sends the request again as a user who may have the right, and keeps one who has."""
        node, stand_ins = refused.draft.node, self._client.stand_ins
        other = self._likeliest(refused) if self._is_open(node) else None
        usual = self._client.usual_actor(node.endpoint)
        if other is None or other is usual or self._tries[node.endpoint] >= _MOST_TRIES:
            return None
        self._tries[node.endpoint] += 1
        stand_ins[node.endpoint], sent = other, None
        try:
            with contextlib.suppress(UnsentError):
                sent = await send()
        finally:
            if sent is None or sent[0].exchange.status in REFUSALS:
                sent, stand_ins[node.endpoint] = None, usual
            if stand_ins[node.endpoint] is self._client.user:
                del stand_ins[node.endpoint]
        return sent

    def _is_open(self, node: Node) -> bool:
        client = self._client
        is_new = node.endpoint not in self._known.reached
        return len(client.users) > 1 and is_new and client.acting_as is None

    def _likeliest(self, refused: Attempt) -> Identity | None:
        client, status = self._client, refused.exchange.status
        if status not in REFUSALS or refused.unbound_in_path():
            return None  # a made-up ID may earn any of these
        if status == 401 and not client.user.logs_in:
            return client.users[1]
        owners = (client.named(pick.resource.user) for pick in refused.binding.picks.values())
        owner = next((it for it in owners if it not in (None, refused.actor, client.user)), None)
        hidden_route = status in GONE and "admin" in refused.draft.node.operation.path.lower()
        return owner or (client.admin if status not in GONE or hidden_route else None)
