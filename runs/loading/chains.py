"""The unmeasured steps that get a resource ready for a timed request, as set-up did for one.

A chain repeats the requests that made a resource of set-up's, with slots where its keys stood.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ...core.capture import Capture, Source
from ...core.case import Spot
from ...core.plan import Step
from ..ledger.serials import FAR_NUMBER
from ..resources.draft import Attempt, Binding, Draft, Pick, Resource, UnsentError
from ..resources.keys import used_by
from ..resources.undo import KeySlots, source_of

# The step for a request with slots at these spots, and all the slots that it then has.
MakeStep = Callable[[Draft, Binding, Mapping[Spot, str]], tuple[Step, dict[Spot, str]]]


@dataclass
class _Link:
    attempt: Attempt
    step: Step
    slots: dict[Spot, str]
    sources: dict[str, Source] = field(default_factory=dict)  # what it hands on
    foreign: dict[str, frozenset[str]] = field(default_factory=dict)


class Chain:
    def __init__(
        self,
        make_step: MakeStep,
        known: KeySlots | None = None,
        places: Mapping[str, str] | None = None,
    ) -> None:
        """`known` has the slots that a pool's row fills, and `places` those of its path."""
        self._places = dict(places or {})
        self._make_step = make_step
        self._known = dict(known or {})
        self._pooled = {resource for resource, _ in self._known}
        self._links: list[_Link] = []
        self._sources: dict[Resource, _Link] = {}

    def make(self, resource: Resource) -> None:
        """A new one like it, under a new parent if a parent can have just one."""
        self.renew_parent(resource.source.draft, resource.source.binding)
        self._sources[resource] = self._add(resource.source)
        self.lead_up(resource)

    def renew_parent(self, draft: Draft, binding: Binding) -> None:
        parent = used_by(draft, binding)
        if parent and (draft.one_shot or draft.tokens or not draft.node.writes):
            self.make(parent)

    def lead_up(self, resource: Resource) -> None:
        for attempt in resource.lead_up[: len(resource.state.steps) if resource.state else 0]:
            self._add(attempt)

    def slots_of(self, draft: Draft, binding: Binding) -> dict[Spot, str]:
        """The slots of a request that follows. Adds the read that gives its edit tokens."""
        slots = {spot: name for spot, pick in binding.picks.items() if (name := self._slot(pick))}
        for parameter, need in draft.node.path_needs.items():  # a parent that was fed has no pick
            if ("path", parameter) in binding.inherited and need.place in self._places:
                slots.setdefault(("path", parameter), self._places[need.place])
        if binding.read and draft.tokens:
            read = self._add(binding.read)
            slots |= {spot: self._hand_on(read, source) for spot, source in draft.tokens.items()}
        return slots

    def before(self, step: Step) -> Step:
        missing = {name: FAR_NUMBER for link in self._links for name in link.sources}
        return replace(step, before=tuple(map(_finished, self._links)), missing=missing)

    def _add(self, attempt: Attempt) -> _Link:
        draft, binding = attempt.draft, attempt.binding
        step, slots = self._make_step(draft, binding, self.slots_of(draft, binding))
        self._links.append(_Link(attempt, step, slots))
        for parameter, need in draft.node.path_needs.items():
            if ("path", parameter) in draft.fed and ("path", parameter) in slots:
                self._places[need.place] = slots["path", parameter]
        return self._links[-1]

    def _slot(self, pick: Pick) -> str:
        key, link = (pick.resource, str(pick.value)), self._sources.get(pick.resource)
        if key in self._known or not (link or pick.resource in self._pooled):
            return self._known.get(key, "")
        held = pick.resource.fields[pick.field]
        if link is None or not held.in_exchange:
            raise UnsentError("it needs a value of its row that the row's create does not give")
        name = self._hand_on(link, source_of(held, link.attempt.binding.inputs, link.slots))
        link.foreign[name] = link.attempt.binding.existing.spelled_keys
        self._known[key] = name
        return name

    def _hand_on(self, link: _Link, source: Source) -> str:
        name = f"given{sum(len(it.sources) for it in self._links)}"
        link.sources[name] = source
        return name


def _finished(link: _Link) -> Step:
    if not link.sources:
        return link.step
    statuses = frozenset({link.attempt.exchange.status})
    return replace(link.step, takes=Capture("", link.sources, statuses, link.foreign))
