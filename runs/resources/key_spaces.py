"""Whether a key names the same row for another user. Where each has their own numbering, the run's
note 3 is one user's, and another's note 3 was there before."""

from ...core.case import spot_name
from ...core.operation import Json
from ...fuzzer.graph import Graph
from ...target.client import Client
from ...target.identity import Identity
from ..ledger.pages import read_list
from ..ledger.serials import Serials, unguessable
from .census import SAMPLE
from .draft import Binding, Resource, UnsentError
from .keys import marked_field, parent_of
from .proof import Proofs, keys_of
from .routes import Routes
from .stand_ins import REFUSALS


class KeySpaces:
    def __init__(self, serials: Serials, routes: Routes, proofs: Proofs, client: Client) -> None:
        self._serials, self._routes, self._proofs, self._client = serials, routes, proofs, client
        self._shared: set[tuple[str, str, str]] = set()  # a kind, and two users who see it alike

    async def check(self, binding: Binding, actor: Identity) -> None:
        """Raises UnsentError unless each key of the run's own is that, or none, for the actor."""
        for spot, pick in binding.picks.items():
            row = pick.resource
            is_foreign = pick.proved and row.user != actor.name and not row.gone
            if is_foreign and not await self._is_safe(row, actor):
                why = f"for {actor.label}, {spot_name(spot)} could name a row of their own"
                raise UnsentError(why, (spot,))

    async def _is_safe(self, row: Resource, actor: Identity) -> bool:
        pair, parent = (row.kind, row.user, actor.name), parent_of(row)
        if pair in self._shared or unguessable(self._serials, row.key):
            return True
        seen = await self._seen_by(row, actor)
        if seen is None:
            return parent is not None and await self._is_safe(parent, actor)
        marks = self._proofs.marks(row.source)
        if not seen:
            return True
        if marked_field(seen, marks) or seen == await self._seen_by(row, self._owner(row)):
            self._shared.add(pair)
            return True
        return False

    def _owner(self, row: Resource) -> Identity:
        return self._client.named(row.user) or self._client.user

    async def _seen_by(self, row: Resource, user: Identity) -> Json:
        """What the user finds at its key: a row, `{}` for none, or None if nothing can say."""
        if read := self._routes.read(row):
            exchange = await self._client.send(read.request, read.endpoint, user)
            if exchange.status in REFUSALS:
                return {}
            return self._proofs.row_in(row, exchange) or None if exchange.status == 200 else None
        listing = self._routes.listing(row)
        with self._client.acting(user):
            listed = await read_list(self._client, listing, SAMPLE) if listing else None
        if listed is None:
            return None
        none: Json = {} if listed.complete else None
        return next((it for it in listed.rows if row.key in keys_of(it)), none)


def check_guest(graph: Graph, binding: Binding) -> None:
    """A second user leaves a trace under an existing row, if only as one who has worked on it.
    A row that no operation makes is a place, such as the one project."""
    for spot, pick in binding.picks.items():
        kind = graph.kinds.get(pick.resource.kind)
        if spot[0] == "path" and pick.resource.verdict == "old" and kind and kind.makers:
            raise UnsentError(f"{spot_name(spot)} names an existing row", (spot,))
