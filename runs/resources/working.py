"""What a run knows of each endpoint: whether it may be sent, and the request that works."""

from collections.abc import Iterable
from dataclasses import replace

from ...fuzzer.graph import Node
from .draft import Attempt, Draft, Resource, State
from .drafting import Drafter


class WorkingRequests:
    """Tables are by endpoint. Set-up fills them in, and fuzzing may add to them."""

    def __init__(self, drafter: Drafter, allowed: set[str], skipped: dict[str, str]) -> None:
        self.allowed = allowed
        self.skipped = skipped  # why others may not be sent
        self.working: dict[str, Draft] = {}
        self.creating: dict[str, Draft] = {}  # the working drafts that make a resource
        self.closest: dict[str, Attempt] = {}  # the refusal that got furthest, where none works
        self.reached: dict[str, Attempt] = {}  # the first valid success
        self.settings: dict[str, Draft] = {}  # the one request that a setting may be sent
        self.states: dict[str, list[State]] = {}  # by kind: those that its rows were brought to
        self.unlocks: dict[str, list[Draft]] = {}  # by kind: toward a state that can be deleted
        self.own_account: set[str] = set()  # skipped writes that a throwaway user may still send
        self._drafter = drafter
        self._nodes = drafter.graph.nodes
        self._first_tries: dict[str, Draft | None] = {}

    def skip(self, endpoint: str, reason: str) -> None:
        self.skipped[endpoint] = reason
        self.allowed.discard(endpoint)
        self.working.pop(endpoint, None)
        self.creating.pop(endpoint, None)

    def rewrite(self, draft: Draft) -> None:
        """Takes a better form of a working request."""
        endpoint = draft.node.endpoint
        self.working[endpoint] = draft
        if endpoint in self.creating:
            self.creating[endpoint] = draft

    def nodes(self, endpoints: Iterable[str]) -> list[Node]:
        return [self._nodes[endpoint] for endpoint in endpoints if endpoint in self.allowed]

    def drafts(self, endpoints: Iterable[str]) -> list[Draft]:
        return [self.working[endpoint] for endpoint in endpoints if endpoint in self.working]

    def first_working(self, endpoints: Iterable[str]) -> str | None:
        return next((endpoint for endpoint in endpoints if endpoint in self.working), None)

    def base(self, endpoint: str) -> Draft | None:
        """What an endpoint's other requests vary: the one that works, or else came closest."""
        closest = self.closest.get(endpoint)
        return self.working.get(endpoint) or (closest.sent_draft() if closest else None)

    def best_draft(self, endpoint: str) -> Draft | None:
        """An endpoint's working request, or else its first try."""
        node = self._nodes[endpoint]
        if endpoint in self.working or endpoint not in self.allowed:
            return self.working.get(endpoint)
        if endpoint not in self._first_tries:
            start = self._drafter.cases(node).first_start
            self._first_tries[endpoint] = self._drafter.first(node, start) if start else None
        return self.settings.get(endpoint) or self._first_tries[endpoint]

    def closest_draft(self, endpoint: str) -> Draft | None:
        return self.base(endpoint) or self.best_draft(endpoint)

    def aimed_at(self, endpoint: str, resource: Resource) -> Draft | None:
        """The best draft, for this very resource."""
        draft = self.best_draft(endpoint)
        return draft.aimed_at(resource) if draft else None

    def narrow_setting(self, endpoint: str) -> Draft | None:
        """For a server that refuses its own read-only fields: the setting without them."""
        draft = self.settings[endpoint]
        declared = self._drafter.cases(draft.node).schema_at(draft.inputs, ("body",))
        body = {k: v for k, v in draft.inputs.body.items() if k in declared.get("properties", ())}
        if body == draft.inputs.body:
            return None
        inputs = self._drafter.guard.evidence.settings[endpoint] = replace(draft.inputs, body=body)
        self.settings[endpoint] = draft.with_inputs(inputs)
        return self.settings[endpoint]
