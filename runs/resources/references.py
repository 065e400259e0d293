"""Which inputs of a write name a row, and when that may be a row that the run did not make."""

import re
from collections.abc import Collection

from ...core.case import Inputs, Spot
from ...fuzzer.cases import CaseMaker
from ...fuzzer.cases.layout import name_at
from ...fuzzer.graph import Effect, Graph, Need, Node
from ...fuzzer.graph.routes import first_words, names_an_id, read_route
from ...fuzzer.graph.words import KEY_WORDS, plain, words
from ..ledger.nonces import is_nonce
from ..ledger.tasks import STATE_NAMES
from .draft import Draft, Resource
from .evidence import Evidence
from .keys import NEW_KEYS, at_top, collection_of, key_names

_DESCRIBES_AN_ID = re.compile(r"\b(?:IDs?|ids?|[Ii]dentifiers?|[Pp]rimary keys?)\b")
PEOPLE = frozenset("user account member person employee customer contact".split())
_STATES = frozenset(STATE_NAMES)
_SWITCHES = frozenset("on off enable disable activate deactivate attach detach link unlink".split())
_SWITCHED = frozenset({"on", "enabled", "disabled", "active", "isenabled", "isactive"})
# With these, the rows that a list leaves out are changed too.
_ARRANGING = frozenset(
    "set sync replace keep retain only order reorder sort rank move merge select assign update"
    " save apply default primary".split()
)
_THE_REST = re.compile(r"(?i)\b(except|others?|the rest|remaining|not listed|not in)\b")
# Rows that exist to change the row that they name. Deleting them seldom changes it back.
_SETTLING = frozenset(
    "refund cancellation cancelation payment payout capture charge chargeback settlement transfer"
    " withdrawal deposit transaction adjustment reversal return shipment fulfillment fulfilment"
    " approval rejection resolution closure completion confirmation termination suspension ban"
    " revocation merge redemption assignment checkout".split()
)


class References:
    def __init__(
        self, graph: Graph, maker: CaseMaker, evidence: Evidence, allowed: Collection[str]
    ) -> None:
        self._graph = graph
        self._maker = maker
        self._evidence = evidence
        self._allowed = allowed

    def is_id(self, node: Node, inputs: Inputs, spot: Spot) -> bool:
        graph = self._graph
        if spot[0] == "path":
            return spot[1] in node.path_needs and len(spot) == 2
        name, top = name_at(spot), at_top(graph, node, spot)
        if spot[0] not in ("body", "query") or not name or is_nonce(spot):
            return False
        if isinstance(value := inputs.get(spot), str) and graph.kind_at(value):
            return True
        if top and node.path_needs and plain(name) in NEW_KEYS:
            return True
        if graph.need_at(node, spot) or spot in self._evidence.upserts.get(node.endpoint, ()):
            return True
        if graph.is_required_need(node, spot) or self.counts_rows(node, inputs, spot):
            return True
        if names_an_id(name):  # at any depth: `lines[0].id` may move that line here
            return True
        if node.effect is Effect.CREATE:
            return False
        if node.effect is Effect.UPDATE and node.path_needs:
            return top and plain(name) in key_names(graph, node.subject)
        named = bool(set(words(name)[-1:]) & (KEY_WORDS | {"email"}))
        return top and named and not node.path_needs and node.context is not None

    def counts_rows(self, node: Node, inputs: Inputs, spot: Spot) -> bool:
        """An integer that is named after a kind of row, such as `owner`, or described as an ID."""
        cases = self._maker.of(node.operation)
        schema = cases.schema_at(inputs, spot)
        if schema.get("type") != "integer":
            return False
        holder = cases.schema_at(inputs, spot[:-1]) if isinstance(spot[-1], int) else {}
        said = f"{schema.get('description', '')} {holder.get('description', '')}"
        named = self._graph.need_at(node, spot, loosely=True) is not None
        return named or bool(_DESCRIBES_AN_ID.search(said))

    def refusal(self, draft: Draft, spot: Spot, row: Resource | None, own: list[Resource]) -> str:
        """Why a write may not name an existing row here. Empty if it may.

        `row` is None where no list shows such rows. `own` holds the run's rows in the same path.
        """
        node, need = draft.node, self._need(draft, spot)
        if self.acts_on(draft, spot) and not self._is_a_place(draft, spot, row, own):
            return "it would change that row"
        is_asked_for = spot in draft.fed  # so doing without it, or with another row, is no way out
        if spot[0] != "path" and not is_asked_for and not self._is_required(draft, spot):
            return "the field is optional"
        # A search may list the same rows as the collection that makes them.
        kinds = [row.kind, *(need.kinds if need else ())] if row and not is_asked_for else []
        if any(self._noun(k) == self._noun(kinds[0]) and self._can_make(k, node) for k in kinds):
            return "the run can make a row of its own for it"
        if not any(self._has_delete(kind) for kind in self._holders(node, own)):
            return "nothing could undo the write"
        made = self._noun(node.makes) or read_route(node.operation.path).last
        if node.makes and (set(made[-1:]) & _SETTLING or (row and row.names & _STATES)):
            return "the new row could change that row's state"
        if spot[0] == "path":
            return ""
        named = self._noun(need.kinds[0]) if need and need.kinds else words(name_at(spot))
        people = bool(set(named) & PEOPLE) and (bool(own) or int in map(type, spot))
        if isinstance(spot[-1], int) or people or (row and self._points_back(node, row, own)):
            return "the write could take that row over"
        return ""

    def batch_spot(self, draft: Draft) -> Spot:
        """In `POST /projects/{id}/archive {"flags": […]}`: where it names the children that it acts
        on, one by one. Their parent in the path then only says where they are."""
        node = draft.node
        if node.effect is not Effect.ACTION or not node.path_needs or node.makes:
            return ()
        said = {word for part in read_route(node.operation.path).tail for word in words(part)}
        if (said | first_words(node.operation)) & _ARRANGING:
            return ()
        parents = tuple(f"{collection_of(need)}/{{}}/" for need in node.path_needs.values())
        for spot, need in self._graph.required_needs(node).items():
            in_list = spot[0] == "body" and spot[-1] == 0 and spot in draft.refs
            if in_list and need.kinds[0].startswith(parents) and not self._is_people(need.kinds[0]):
                return spot if self._is_about(node, spot, need.kinds[0]) else ()
        return ()

    def _is_about(self, node: Node, spot: Spot, children: str) -> bool:
        """Whether the document says that the listed children are what an action changes. `complete`
        may take a sprint's `issue_ids`, and `cleanup` an album's `keep_photo_ids`."""
        operation, noun = node.operation, self._noun(children)
        said = words(operation.summary or operation.description[:200] or operation.operation_id)
        parents = {w for need in node.path_needs.values() for w in self._noun(need.kinds[0])[-1:]}
        first = next((word for word in said if word in (*parents, *noun[-1:])), "")
        is_plain = set(words(name_at(spot))) <= {*noun, *KEY_WORDS}
        of_others = _THE_REST.search(f"{operation.summary} {operation.description[:500]}")
        return (first,) == noun[-1:] and is_plain and not of_others

    def _is_a_place(
        self, draft: Draft, spot: Spot, row: Resource | None, own: list[Resource]
    ) -> bool:
        """In `POST /crates/7/sites/main/on`, the site only says where the run's crate is on."""
        node, need = draft.node, draft.refs.get(spot)
        if spot[0] != "path" or row is None or need is None or not own:
            return False
        if spot[1] in node.keys or node.effect is Effect.DELETE:
            return False
        # A child in a collection of its own may be found by its key alone, whatever the parent.
        pair = self._graph.kinds[collection_of(need)]
        if pair.supplied or self._is_people(row.kind) or self._points_back(node, row, own):
            return False
        nodes = self._graph.nodes
        if node.effect is Effect.UPDATE:  # of a value that the pair has, and a GET shows
            return f"GET {node.operation.path}" in nodes and bool(pair.readers)
        # It may mean the row's own switch, unless the pair has a read or the body names rows.
        is_plain = bool(pair.readers or self.batch_spot(draft))
        has_switch = bool(row.names & (_SWITCHED | _STATES)) and not is_plain
        return "".join(read_route(node.operation.path).last) in _SWITCHES and not has_switch

    def _need(self, draft: Draft, spot: Spot) -> Need | None:
        fed = self._graph.need_at(draft.node, spot, loosely=True) if spot in draft.fed else None
        return draft.refs.get(spot, fed)

    def _is_people(self, kind: str) -> bool:
        return bool(set(self._noun(kind)) & PEOPLE)

    def acts_on(self, draft: Draft, spot: Spot) -> bool:
        node, need = draft.node, self._need(draft, spot)
        if spot[0] == "path":
            under = node.effect is Effect.CREATE or (node.chooses_key and spot[1] not in node.keys)
            return not under
        if node.effect not in (Effect.CREATE, Effect.UPDATE):
            return True
        if need is not None:
            return node.context in need.kinds and not need.role
        noun = "".join(self._noun(node.makes or node.subject or node.context))
        own_names = {"id", f"{noun}id", *key_names(self._graph, node.makes or node.subject)}
        upserts = spot in self._evidence.upserts.get(node.endpoint, ())
        anchors = spot in self._evidence.anchors.get(node.endpoint, ())
        return upserts or anchors or plain(name_at(spot)) in own_names | NEW_KEYS

    def _is_required(self, draft: Draft, spot: Spot) -> bool:
        """By the document or by the server, at every level above it."""
        cases = self._maker.of(draft.node.operation)
        levels = (spot[:size] for size in range(2, len(spot) + 1))
        return all(
            isinstance(level[-1], int)
            or cases.required(draft.inputs, level)
            or any(asked[: len(level)] == level for asked in draft.demanded)
            for level in levels
        )

    def _can_make(self, kind: str, node: Node) -> bool:
        """Until a create has been tried, it is taken to work."""
        evidence, known = self._evidence, self._graph.kinds.get(kind)
        return any(
            maker in evidence.makes_own or (maker not in evidence.tried and maker != node.endpoint)
            for maker in (known.makers if known else ())
            if maker in self._allowed
        )

    def _holders(self, node: Node, own: list[Resource]) -> list[str]:
        """The kinds whose DELETE would take the reference away again."""
        changed = node.makes or (node.context if node.effect is Effect.UPDATE else None)
        return [*filter(None, [changed]), *(resource.kind for resource in own)]

    def _has_delete(self, kind: str) -> bool:
        known = self._graph.kinds.get(kind)
        return known is not None and any(name in self._allowed for name in known.deleters)

    def _points_back(self, node: Node, row: Resource, own: list[Resource]) -> bool:
        """A user who holds a `team_id` can be in one team only, and the new team would be it."""
        nouns = {"".join(self._noun(kind)) for kind in self._holders(node, own)} - {""}
        if any(noun + ending in row.names for noun in nouns for ending in ("", *KEY_WORDS)):
            return True
        # A stage whose `serving` holds a release's name has room for one release.
        held = (it.value for name, it in row.fields.items() if name not in KEY_WORDS)
        texts = [value for value in held if isinstance(value, str) and not value.isdecimal()]
        beside = (resource.source.binding.existing for resource in own if resource.kind != row.kind)
        return any(rows.holders(n, text) for rows in beside for text in texts for n in KEY_WORDS)

    def _noun(self, kind: str | None) -> tuple[str, ...]:
        return self._graph.kinds[kind].noun if kind and kind in self._graph.kinds else ()
