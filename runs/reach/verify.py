"""What follows an endpoint's first success: does it work again, and what did it make?"""

from collections.abc import Collection
from dataclasses import replace

from ...core.case import walk
from ...core.exchange import GONE
from ...core.operation import Json
from ...core.template import folded
from ...fuzzer.graph import Effect, Graph
from ...fuzzer.graph.words import plain
from ...fuzzer.hints import Repairer
from ..ledger.rows import key_of
from ..ledger.tasks import is_changing
from ..resources.changes import Watch
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, Draft, Resource, UnsentError, counts_as_reached
from ..resources.keys import (
    answered_fields,
    at_top,
    find_marked,
    key_names,
    marked_field,
    new_key_spot,
    parent_of,
    target_of,
    target_spot,
    used_by,
)
from ..resources.overlap import sent_values
from ..resources.skips import LIFT, grants_access, may_upsert
from .tokens import with_sent_tokens, with_tokens

_REFUSED_AS_A_DUPLICATE = (400, 409, 422, 500)
_NEVER_DELETES = (401, 403, 405, 501)
_SLOWEST_REPEATED_MS = 1000


class Verifier:
    def __init__(self, dispatcher: Dispatcher, watch: Watch) -> None:
        self.dispatcher, self.known = dispatcher, dispatcher.known
        self.refuses_duplicates: set[str] = set()
        self._watch = watch

    async def verify_success(self, attempt: Attempt) -> None:
        """Keeps a request that worked, and finds out whether it works again."""
        dispatcher, draft = self.dispatcher, attempt.sent_draft()
        node = draft.node
        if node.effect is Effect.DELETE:
            living = {spot: row for spot, row in draft.resources.items() if not row.gone}
            draft = await with_sent_tokens(dispatcher, attempt, replace(draft, resources=living))
        self.known.working[node.endpoint] = draft
        if not attempt.succeeded and not node.makes:
            return
        await self._note_copy(attempt)
        attempt = await self._as_create(attempt)
        made = dispatcher.creates.latest.get(node.endpoint) if node.makes else None
        places = _named_kinds(attempt) if dispatcher.guard.enabled and not node.makes else ()
        if await self._stop_if_changed(node.endpoint, places):
            return
        if not node.writes:
            self._learn_from_read(attempt)
        elif node.endpoint in self.known.settings:
            paths = dispatcher.watched_for.get(node.endpoint, ())
            await self._stop_if_changed(node.endpoint, paths)
        elif made and made.source is attempt and made.verdict in ("own", "waiting", "old"):
            await self._verify_create(made, draft)
        elif made and made.source is attempt and not await self._can_be_undone(made):
            return
        elif new_key_spot(draft) and (target := target_of(attempt)) and target.retired:  # renamed
            self.known.working[node.endpoint] = replace(draft, one_shot=True, resources={})
        elif node.effect is Effect.DELETE:
            for kind in node.path_needs[node.keys[-1]].kinds if node.keys else ():
                dispatcher.undo.refresh(kind)
        elif attempt.exchange.latency_ms < _SLOWEST_REPEATED_MS:
            self.known.working[node.endpoint] = await self._repeatable(draft)

    async def _note_copy(self, action: Attempt) -> None:
        """An action such as `clone` answers with a new row. A list shows it again by its mark, and
        where there is none, the action counts as a create from here on."""
        dispatcher, node = self.dispatcher, action.draft.node
        row = used_by(action.draft, action.binding)
        if row is None or not row.own or node.effect is not Effect.ACTION or node.makes:
            return
        kind, marks = dispatcher.graph.kinds[row.kind], dispatcher.proofs.marks(action)
        inherited = dispatcher.proofs.marks(row.source)
        shown = find_marked(action.exchange.json(), kind.noun, {**inherited, **marks})
        if shown is None or key_of(shown.row) in ("", row.key):
            return
        if kind.listers and action.exchange.status == 201 and marked_field(shown.row, marks):
            sent = sent_values(action.binding.inputs, kind.noun)
            fields = frozenset(name for name, spot, _ in sent if spot in marks.values())
            dispatcher.guard.evidence.found_by_mark[node.endpoint] = fields
        elif not kind.listers and _is_alike(
            shown.row, dispatcher.proofs.row_in(row, row.source.exchange)
        ):
            node.makes = kind.id
            kind.makers.append(node.endpoint)
            await dispatcher.creates.learn(action)

    async def _as_create(self, action: Attempt) -> Attempt:
        """A journey's checkout answers with the key of an order that no list had. From here it
        counts as a create, so that its rows are proved, flow on and are deleted."""
        dispatcher, node, graph = self.dispatcher, action.draft.node, self.dispatcher.graph
        row = used_by(action.draft, action.binding)
        if (
            not dispatcher.drafter.options.journeys
            or node.effect is not Effect.ACTION
            or node.makes
        ):
            return action
        if row is None or not row.own:
            return action
        earlier = {
            str(it) for _, it in (*action.binding.inputs.walk(), *walk(row.source.exchange.json()))
        }
        for name, held in answered_fields(action.exchange, (), {}).items():
            kinds = (it for it in graph.kinds.values() if name == f"{''.join(it.noun)}id")
            kind = next((it for it in kinds if it.id != row.kind and "{" not in it.id), None)
            if kind is None or str(held.value) in earlier:
                continue
            lists = [it for it in dispatcher.census.readings.values() if it.kind == kind.id]
            own = {it.key for it in dispatcher.inventory.of_kind[kind.id]}
            is_listed = any(folded(held.value) in it.existing.keys for it in lists)
            if not lists or is_listed or str(held.value) in own:
                continue
            # Past the end of what was read, only a read of the next number tells a new row.
            if all(it.listed.ended for it in lists) or (
                kind.readers and str(held.value).isdecimal()
            ):
                node.makes = kind.id
                kind.makers.append(node.endpoint)
                create = replace(
                    action, binding=replace(action.binding, existing=lists[0].existing)
                )
                await dispatcher.creates.learn(create)
                return create
            dispatcher.may_make[node.endpoint] = " ".join(kind.noun)
        return action

    def _learn_from_read(self, attempt: Attempt) -> None:
        dispatcher, node = self.dispatcher, attempt.draft.node
        found = dispatcher.inventory.look(attempt)
        if not any(p.resource.own for p in attempt.binding.picks.values()):
            user = attempt.actor or dispatcher.client.user
            user.remember(node.endpoint, attempt.exchange.request, node.operation.needs_login)
        spot = target_spot(node, attempt.draft.refs)
        pick = attempt.binding.picks.get(spot)
        if not (pick and node.subject and found):
            return
        need, read = attempt.draft.refs[spot], pick.resource
        values = {str(held.value) for held in found[0].fields.values()}
        same_row = found[0].key == read.key or (pick.proved and read.key in values)
        if read.kind in need.kinds and same_row and (pick.proved or not read.own):
            key = dispatcher.inventory.keys.setdefault((read.kind, need.name), pick.field)
            if key == pick.field:
                working = self.known.working
                working[node.endpoint] = replace(working[node.endpoint], key_choice={})

    async def _verify_create(self, made: Resource, draft: Draft) -> None:
        dispatcher, node, attempt = self.dispatcher, draft.node, made.source
        # It accepted a name that nothing had, so the name is its own and no reference.
        made_up = tuple(s for s in draft.refs if s[0] != "path" and s not in attempt.binding.picks)
        draft = (dispatcher.drafter.made_unique(draft, made_up) if made_up else None) or draft
        if may_upsert(node) and not node.chooses_key:
            dispatcher.guard.evidence.upserts[node.endpoint] = (*draft.uniques, *draft.fed)
        proved = await self._second_row(made, draft)
        if proved is None or not await self._can_be_undone(proved):
            return
        if not proved.gone and _has_actions(dispatcher.graph, proved.kind):
            await dispatcher.supply.outwait(proved, proved.source.exchange, is_changing)
        draft = self.known.creating[node.endpoint] = self.known.working[node.endpoint]
        keyed = draft if node.chooses_key else await self._with_keys(draft)
        # The row that proved it may have shown already that this very request works again.
        is_repeated = keyed is draft and proved.source.draft is draft and not proved.gone
        draft = draft if is_repeated else await self._repeatable(keyed)
        self.known.rewrite(draft)
        if node.chooses_key:
            return
        first, again = (proved.source, proved) if is_repeated else await dispatcher.send(draft)
        if 400 <= first.exchange.status < 500:  # its resource has been used up by now
            first, again = await dispatcher.send(await self.revive(node.endpoint))
        if again and again.own and again.source is first:
            dispatcher.inventory.roles.setdefault((again.kind, ""), again)
            await self._repeat(again)

    async def _second_row(self, made: Resource, draft: Draft) -> Resource | None:
        """A row of the run's own, once the create has shown that it makes a new one each time.

        The form of the request that does so becomes the working one.
        """
        dispatcher, endpoint = self.dispatcher, draft.node.endpoint
        self.known.working[endpoint] = draft
        if made.own and (draft.node.chooses_key or dispatcher.serials.is_ours(made.key)):
            return made
        forms = [draft] if made.verdict != "old" else []
        forms += filter(None, [dispatcher.drafter.made_unique(draft, ())])
        if draft.refs and forms:
            forms.append(replace(draft, one_shot=True, resources={}))
        repeats = made.verdict == "old"
        for form in forms:
            if form.one_shot:
                dispatcher.inventory.release(endpoint)
            try:
                attempt, other = await dispatcher.send(form)
            except UnsentError:
                continue
            dispatcher.on_attempt(attempt)
            if other and other.source is attempt and other.verdict == "waiting":
                attempt, other = await dispatcher.send(form)
            if other and other.own and other.source is attempt:
                self.known.working[endpoint] = form
                if repeats and made.own and not self._is_surely_new(made):
                    dispatcher.creates.disown(made)
                return other
            repeats |= other is not None and (other.source is not attempt or other.verdict == "old")
        if made.own and (not repeats or self._is_surely_new(made)):
            return made
        if made.own:
            dispatcher.creates.disown(made)
            dispatcher.proofs.forget(endpoint)
        parent = parent_of(made)  # `POST /carts/7/lines` may answer with the cart
        is_parent = parent is not None and _answers_with(dispatcher, made.source, parent)
        if repeats and dispatcher.guard.enabled and not is_parent:
            why = "it answers with one row whatever it is sent, and may overwrite it"
            self.known.skip(endpoint, why + LIFT)
        return None

    def _is_surely_new(self, made: Resource) -> bool:
        """For a row that its create gave twice: whether the first time did make it."""
        attempt = made.source
        tells = 200 in self.dispatcher.creates.statuses[attempt.draft.node.endpoint]
        return attempt.binding.existing.complete or (attempt.exchange.status == 201 and tells)

    async def _repeat(self, made: Resource) -> None:
        """The very same create again: is it refused, or does it overwrite?"""
        dispatcher, first = self.dispatcher, made.source
        endpoint = first.draft.node.endpoint
        if dispatcher.drafter.feeding.draws_once(first.draft) and first.binding.existing.complete:
            return  # the guard can tell from the list
        second, again = await dispatcher.send(first.repeated("the same create, sent twice"))
        dispatcher.on_attempt(second)
        if 400 <= second.exchange.status < 500:
            self.refuses_duplicates.add(endpoint)
        if second.exchange.status in _REFUSED_AS_A_DUPLICATE:
            dispatcher.creates.note_refused_repeat(made)
        elif again is made or (again and again.verdict == "old"):
            dispatcher.guard.evidence.upserts[endpoint] = (*first.draft.uniques, *first.draft.fed)
            return
        if second.exchange.status in _REFUSED_AS_A_DUPLICATE or (again and again.own):
            dispatcher.guard.evidence.upserts.pop(endpoint, None)

    async def _can_be_undone(self, made: Resource) -> bool:
        """A create that names an existing row, or grants access, is deleted at once, to see that
        it can be, and that the named rows are then as they were. If not, it is sent no more."""
        dispatcher, node = self.dispatcher, made.source.draft.node
        picks = made.source.binding.picks
        named = {pick.resource.kind for pick in picks.values() if pick.resource.verdict == "old"}
        fed = dispatcher.guard.fed_ids(made.source.draft, made.source.binding)
        named |= {row.kind for spot, row in made.source.binding.alike.items() if spot in fed}
        under_own = any(spot[0] == "path" and pick.proved for spot, pick in picks.items())
        if not dispatcher.guard.enabled or under_own or not (named or grants_access(node)):
            return True
        deletion = await dispatcher.delete(made) if made.own else None
        missed = grants_access(node) and deletion and deletion.exchange.status in GONE
        if deletion is None or missed or deletion.exchange.status in _NEVER_DELETES:
            what = "names an existing row" if named else "grants access"
            self.known.skip(
                node.endpoint, f"it {what}, and what it made could not be deleted{LIFT}"
            )
            return False
        return not made.gone or not await self._stop_if_changed(node.endpoint, named)

    async def _stop_if_changed(self, endpoint: str, kinds: Collection[str]) -> bool:
        if not kinds:
            return False
        writes = self.dispatcher.accepted_writes.values()
        # A project's `members` grow while another create's rows stand under it, and that create
        # has a trial of its own.
        noun = self.dispatcher.inventory.noun
        nouns = {it.draft.node.endpoint: noun(it.draft.node.makes or "")[-1:] for it in writes}
        others = {word for it in nouns.values() for word in it} - {*nouns.get(endpoint, ())}
        changes = await self._watch.changes(kinds, but=others)
        if not changes:
            return False
        alike = {it.draft.node.endpoint for it in writes if _named_kinds(it) & set(kinds)}
        alike = {name for name in alike if not self.dispatcher.graph.nodes[name].makes}
        for name in {endpoint, *alike} & self.known.allowed:
            whose = "its first request" if alike <= {endpoint} else "it, or an action like it,"
            self.known.skip(name, f"{whose} changed {changes[0].what}{LIFT}")
        return True

    async def revive(self, endpoint: str) -> Draft:
        """For a request that has stopped working: a form of it that works again, if any."""
        draft = await self._repeatable(self.known.working[endpoint])
        self.known.rewrite(draft)
        return draft

    async def _with_keys(self, draft: Draft) -> Draft:
        """Adds the optional fields by which other operations look the resource up."""
        dispatcher, node = self.dispatcher, draft.node
        wanted = key_names(dispatcher.graph, node.makes) - {"id"}
        for spot, value in dispatcher.drafter.cases(node).additions(draft.inputs):
            if plain(str(spot[-1])) in wanted and at_top(dispatcher.graph, node, spot):
                inputs = draft.inputs.with_value(spot, value)
                grown = dispatcher.drafter.grown(draft, replace(draft.case, inputs=inputs))
                attempt = await self._try(grown)
                draft = attempt.sent_draft() if attempt and attempt.succeeded else draft
        return draft

    async def _repeatable(self, draft: Draft) -> Draft:
        """The first form of the request that works a second time."""
        forms = [draft, self.dispatcher.drafter.made_unique(draft, ())]
        if draft.refs:
            forms.append(replace(draft, one_shot=True, resources={}))
        for form in filter(None, forms):
            if form.one_shot:  # its resource has had its one turn
                self.dispatcher.inventory.release(draft.node.endpoint)
            attempt = await self._try(form)
            if attempt and counts_as_reached(attempt):
                return form
            if attempt and form is draft and (mended := await self._mended(attempt)):
                return mended
            if attempt and attempt.exchange.failure:
                break
        return draft

    async def _mended(self, refused: Attempt) -> Draft | None:
        """A version that was right by chance is stale the second time, and a unique field that
        was left out now collides with its own default."""
        dispatcher, draft = self.dispatcher, refused.sent_draft()
        forms = await with_tokens(dispatcher, refused)
        repairer = Repairer(dispatcher.drafter.cases(draft.node), draft.inputs, lambda spot: [])
        for fix in repairer.repairs(refused.exchange)[:1] if draft.node.makes else ():
            case = replace(draft.case, inputs=fix.inputs, origin="learned")
            forms += [dispatcher.drafter.grown(draft, case)] if fix.demanded else []
        for form in forms:
            if (attempt := await self._try(form)) and counts_as_reached(attempt):
                return form
        return None

    async def _try(self, draft: Draft) -> Attempt | None:
        try:
            return await self.dispatcher.attempt(draft)
        except UnsentError:
            return None


def _named_kinds(write: Attempt) -> set[str]:
    """The kinds of the existing rows in a write's path and, for a batch, of their children."""
    node, binding = write.draft.node, write.binding
    path = {spot: pick for spot, pick in binding.picks.items() if spot[0] == "path" and node.writes}
    if any(pick.proved for pick in path.values()):  # its parents only say where it is
        path = {spot: pick for spot, pick in path.items() if spot not in binding.inherited}
    named = {pick.resource.kind for pick in path.values() if pick.resource.verdict == "old"}
    is_batch = named and not any(pick.proved for pick in path.values())
    return named | {pick.resource.kind for pick in binding.picks.values() if is_batch}


def _answers_with(dispatcher: Dispatcher, write: Attempt, row: Resource) -> bool:
    shown, made = (
        dispatcher.proofs.row_in(row, it) for it in (write.exchange, row.source.exchange)
    )
    return key_of(shown) == row.key and isinstance(made, dict) and made.keys() <= set(shown)


def _has_actions(graph: Graph, kind: str) -> bool:
    return any(graph.nodes[endpoint].writes for endpoint in graph.kinds[kind].users)


def _is_alike(one: Json, other: Json) -> bool:
    """Whether two rows have the same fields, as those of one table do."""
    return isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys()
