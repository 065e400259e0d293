"""Users that the run signs up for itself, and deletes after all else.

Invariants:
- No account is kept until one like it has been seen to log in and to be deleted.
- A route that takes no ID, such as `DELETE /me`, is sent only as a user whose own row the server
  has shown at that route.
"""

import contextlib
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import anyio

from ...core.case import Spot
from ...core.ledger import Entry, Throwaway, stored
from ...core.operation import Json
from ...core.options import ADMIN, THROWAWAY, Options
from ...core.secret_shapes import is_secret_name
from ...core.selection import is_excluded
from ...core.template import folded
from ...fuzzer.graph import Effect, Node
from ...fuzzer.graph.entities import entities, fields_of
from ...fuzzer.graph.routes import read_route, signs_up
from ...fuzzer.graph.words import plain
from ...fuzzer.values.shapes import members
from ...target.identity import Identity
from ...target.login.grants import find_login_operation
from ...target.login.users import log_in_with
from ..ledger.rows import key_of
from ..resources.changes import Watch
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, Resource, UnsentError
from ..resources.references import PEOPLE
from ..resources.singletons import survey
from ..resources.skips import LIFT, OWN_ACCOUNT
from .search import Search

_LOGIN_NAMES = ("username", "email", "login", "emailaddress", "name", "id")
_SELF = frozenset({"me", "self", "account", "user", "profile", "current", "whoami"})
_TRIES = 10


@dataclass(frozen=True)
class _Way:
    """How accounts are made and deleted."""

    sign_up: Draft
    name_spot: Spot  # what a login takes as the user's name
    deleter: Node
    deleted_by: Identity | None  # None for the account's own user


class Throwaways:
    def __init__(self, dispatcher: Dispatcher, watch: Watch, options: Options) -> None:
        self.why_not = "the document has no sign-up whose accounts can log in and be deleted"
        self._dispatcher, self._watch, self._options = dispatcher, watch, options
        self._client, self._graph = dispatcher.client, dispatcher.graph
        self._way: _Way | None = None
        self._searched = False
        self._accounts: dict[Identity, Attempt] = {}  # each user's sign-up
        self._lock = anyio.Lock()

    async def make(self, name: str = "") -> Identity | None:
        async with self._lock:
            if not self._searched:
                self._searched = True
                self._way = await self._find_way()
            if self._way is None:
                return None
            with self._allowed(self._way.sign_up.node), contextlib.suppress(UnsentError):
                return await self._make(self._way, name or f"{THROWAWAY} {len(self._accounts) + 1}")
        return None

    @property
    def skipped_sign_up(self) -> str:
        """One that serves for throwaway users, and that is otherwise not tested."""
        endpoint = self._way.sign_up.node.endpoint if self._way else ""
        return endpoint if endpoint in self._dispatcher.known.skipped else ""

    def own_account_routes(self) -> list[Node]:
        """The updates that are skipped because they could change the account of whoever asks."""
        skipped = self._dispatcher.known.skipped
        nodes = (self._graph.nodes[name] for name in skipped if skipped[name] == OWN_ACCOUNT)
        return [n for n in nodes if n.operation.method in ("PUT", "PATCH") and self._is_wanted(n)]

    async def open_own_account(self, node: Node, user: Identity) -> Draft | None:
        """Lets throwaway users send a write, if the GET of its path shows this one's own row.
        Returns that GET."""
        reader = self._graph.nodes.get(f"GET {node.operation.path}")
        if node not in self.own_account_routes() or reader is None:
            return None
        if read := await self._read_of_self(reader, user, self._accounts[user]):
            self._admit(node)
        return read

    def _admit(self, node: Node) -> None:
        self._dispatcher.known.own_account.add(node.endpoint)
        self._dispatcher.guard.evidence.anchors[node.endpoint] = ()

    def _is_wanted(self, node: Node) -> bool:
        return not is_excluded(node.operation, self._options)

    async def _find_way(self) -> _Way | None:
        api, login = self._graph.api, self._options.login
        schemes = api.security_schemes.values()
        documented = any(it.kind == "basic" or "password" in it.token_urls for it in schemes)
        if not (documented or find_login_operation(api) or login.username):
            return None
        for node in [node for node in self._graph.nodes.values() if self._is_sign_up(node)][:1]:
            with self._allowed(node), contextlib.suppress(UnsentError):
                with self._client.acting(self._client.nobody):
                    await survey(self._dispatcher, node)
                    first = await Search(self._dispatcher, self._watch, node).run(_TRIES)
                if first:
                    return await self._try_out(first)
                self.why_not = f"no request to {node.endpoint} worked without a login"
                self._dispatcher.known.closest.pop(node.endpoint, None)
        return None

    def _is_sign_up(self, node: Node) -> bool:
        if not node.makes or node.path_needs or not self._is_wanted(node):
            return False
        is_public = signs_up(read_route(node.operation.path)) or not node.operation.needs_login
        is_account = bool(PEOPLE.intersection(self._graph.kinds[node.makes].noun[-1:]))
        start = (
            self._dispatcher.drafter.cases(node).first_start if is_public and is_account else None
        )
        has_password = start is not None and any(map(_is_password, dict(start.walk())))
        return has_password and bool(self._deleters(node))

    def _deleters(self, sign_up: Node) -> list[Node]:
        by_key = self._dispatcher.known.nodes(self._graph.kinds[str(sign_up.makes)].deleters)
        own = (node for node in self._self_routes() if node.effect is Effect.DELETE)
        return [*by_key, *(n for n in own if self._is_wanted(n) and not n.operation.bodies)]

    def _self_routes(self) -> Iterator[Node]:
        for node in self._graph.nodes.values():
            last = node.operation.path.rstrip("/").rpartition("/")[2].lower()
            if last in _SELF and not node.path_needs:
                yield node

    @contextlib.contextmanager
    def _allowed(self, sign_up: Node) -> Iterator[None]:
        """A sign-up is skipped where no DELETE takes its key, but its user may delete itself."""
        known = self._dispatcher.known
        was_allowed = sign_up.endpoint in known.allowed
        known.allowed.add(sign_up.endpoint)
        try:
            self._dispatcher.ledger.note_sign_up(sign_up.endpoint)
            yield
            self._dispatcher.ledger.note_sign_up("")
        finally:
            if not was_allowed:
                known.allowed.discard(sign_up.endpoint)

    async def _try_out(self, first: Attempt) -> _Way | None:
        """Logs in to the first account, and deletes it."""
        dispatcher, node = self._dispatcher, first.draft.node
        made, inputs = dispatcher.creates.latest.get(node.endpoint), first.binding.inputs
        if made is None or made.source is not first or made.verdict == "old":
            return None
        if made.verdict == "waiting" and self._graph.kinds[made.kind].deleters:
            await dispatcher.send(first.draft, actor=self._client.nobody)  # that proves both keys
        password = next((v for spot, v in inputs.walk() if _is_password(spot)), "")
        for spot in _name_spots(first):
            if user := await self._log_in(f"{THROWAWAY} 0", str(inputs.get(spot)), str(password)):
                break
        else:
            self.why_not = f"an account from {node.endpoint} could not log in"
            return None
        for deleter in self._deleters(node):
            others = [self._client.admin, self._client.user] if deleter.keys else []
            for actor in dict.fromkeys(filter(None, [user, *others])):
                if await self._deletes(deleter, made, user, actor):
                    by = None if actor is user else actor
                    return _Way(self._plain(first.sent_draft()), spot, deleter, by)
        self.why_not = f"an account from {node.endpoint} could not be deleted"
        dispatcher.known.skip(node.endpoint, f"what it made could not be deleted{LIFT}")
        return None

    def _plain(self, draft: Draft) -> Draft:
        """Where a sign-up lets its user choose a role, that is not the privileged one."""
        cases = self._dispatcher.drafter.cases(draft.node)
        for spot, value in draft.inputs.walk():
            if value is True and ADMIN in str(spot[-1]).lower():
                draft = draft.with_inputs(draft.inputs.with_value(spot, False))
            elif isinstance(value, str) and ADMIN in value.lower():
                listed = members(cases.schema_at(draft.inputs, spot)) or ()
                for other in [it for it in listed if ADMIN not in str(it).lower()][:1]:
                    draft = draft.with_inputs(draft.inputs.with_value(spot, other))
        return draft

    async def _deletes(
        self, deleter: Node, made: Resource, user: Identity, actor: Identity
    ) -> bool:
        dispatcher = self._dispatcher
        draft = await self._deletion(deleter, made, user)
        with contextlib.suppress(UnsentError):
            if draft and (await dispatcher.send(draft, actor=actor))[0].succeeded:
                dispatcher.creates.take_back(made)
                return True
        return False

    async def _deletion(self, deleter: Node, made: Resource, user: Identity) -> Draft | None:
        dispatcher = self._dispatcher
        if deleter.keys:
            return dispatcher.known.aimed_at(deleter.endpoint, made) if made.own else None
        start = dispatcher.drafter.cases(deleter).first_start
        readers = [node for node in self._self_routes() if node.operation.method == "GET"]
        path = deleter.operation.path
        # `/account` may be the company's, so its own GET must show whose it is.
        is_unmistakable = path.rstrip("/").endswith(("/me", "/self"))
        beside = [node for node in readers if node.operation.path == path]
        for reader in beside or (readers if is_unmistakable else ()):
            if start and await self._read_of_self(reader, user, made.source):
                self._admit(deleter)
                return dispatcher.drafter.first(deleter, start)
        return None

    async def _read_of_self(self, reader: Node, user: Identity, sign_up: Attempt) -> Draft | None:
        """A read, if its row has the very name that the user signed up with, and is no row that
        another user finds there."""
        draft = self._dispatcher.known.best_draft(reader.endpoint)
        row = await self._row_for(draft, user) if draft else {}
        shown = fields_of(row, "body", ())
        names = {plain(str(it[-1])): sign_up.binding.inputs.get(it) for it in _name_spots(sign_up)}
        if not any(folded(shown[n].value) == folded(names[n]) for n in names.keys() & shown.keys()):
            return None
        for other in [it for it in self._client.cast if it is not user][:1] if draft else ():
            assert draft
            if key_of(await self._row_for(draft, other)) == key_of(row):
                return None
        return draft

    async def _row_for(self, read: Draft, user: Identity) -> Json:
        exchange = (await self._dispatcher.send(read, actor=user))[0].exchange
        rows = [row for _, row in entities(exchange.json(), ("user",))] if exchange.ok else []
        return rows[0] if len(rows) == 1 else {}

    async def _make(self, way: _Way, name: str) -> Identity | None:
        dispatcher, draft = self._dispatcher, way.sign_up
        account = Throwaway(name=name, username="", seed=secrets.token_hex(16))
        for spot in filter(_is_password, dict(draft.inputs.walk())):
            draft = draft.with_inputs(draft.inputs.with_value(spot, account.password))
        # Ctrl-C must not come between a sign-up and the note of how to undo it.
        with anyio.CancelScope(shield=True):
            attempt, made = await dispatcher.send(draft, actor=self._client.nobody)
            if not attempt.succeeded or made is None:
                self.why_not = f"{draft.node.endpoint} answered {attempt.exchange.outcome}"
                return None
            username = str(attempt.binding.inputs.get(way.name_spot))
            user = await self._log_in(name, username, account.password)
            deletion = await self._deletion(way.deleter, made, user) if user else None
            if user is None or deletion is None:
                return None
            dispatcher.ledger.signs_up(account.model_copy(update={"username": username}))
            self._client.users.append(user)
            self._accounts[user] = attempt
            await self._record(made, deletion, way.deleted_by or user, username)
        return user

    async def _record(self, made: Resource, deletion: Draft, actor: Identity, key: str) -> None:
        """Takes the account out of the run's rows, so that nothing but its last DELETE meets it."""
        dispatcher = self._dispatcher
        aimed = await dispatcher.prepare(deletion, actor=actor)
        read, table = (
            made.entry.read if made.entry else None,
            dispatcher.creates.table_of(made.source),
        )
        dispatcher.creates.take_back(made)
        dispatcher.undo.spare(made)
        entry = Entry(table=table, key=key, user=actor.name, deletes=[stored(aimed.request)])
        more = {"read": read if deletion.node.keys else None, "unguessable": not deletion.node.keys}
        dispatcher.ledger.created(entry.model_copy(update={**more, "account": True}))

    async def _log_in(self, name: str, username: str, password: str) -> Identity | None:
        origin = self._client.sender.origin
        login = await log_in_with(self._options, self._graph.api, origin, username, password)
        return Identity(login, name, THROWAWAY) if login else None


def _is_password(spot: Spot) -> bool:
    name = str(spot[-1])
    return spot[0] == "body" and is_secret_name(name) and ("pass" in name.lower() or name == "pwd")


def _name_spots(sign_up: Attempt) -> list[Spot]:
    named = {plain(str(spot[-1])): spot for spot in sign_up.draft.uniques if spot[0] == "body"}
    return [named[name] for name in _LOGIN_NAMES if name in named][:2]
