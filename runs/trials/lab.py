"""What the trials of one run share."""

import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from ...core.case import ABSENT
from ...core.operation import Json
from ..context import RunContext
from ..findings.collector import Candidate
from ..resources.draft import Draft
from .lists import Lists
from .rights import Rights
from .rows import OwnAccount, Subject

_LONGEST_VALUE = 40


@dataclass(frozen=True)
class Trial:
    endpoint: str
    run: Callable[[], Awaitable[object]]
    part: str = ""  # tells a check's trials of one endpoint apart, such as by role


class Lab:
    def __init__(self, context: RunContext, endpoints: Collection[str]) -> None:
        self.context, self.dispatcher, self.endpoints = context, context.dispatcher, endpoints
        self.rights, self.lists = Rights(context), Lists(context.dispatcher)

    @cached_property
    def subjects(self) -> dict[str, Subject]:
        """For each request that works, or that lacks nothing but a right."""
        known = self.context.known
        refused = {
            name: it for name, it in known.closest.items() if it.exchange.status in (401, 403)
        }
        tried = {name: it for name, it in refused.items() if not it.unbound_in_path()}
        tried |= {name: it for name, it in known.reached.items() if name in known.working}
        wanted = (name for name in self.endpoints if name in tried and name in known.allowed)
        return {name: Subject(self.context, tried[name]) for name in wanted}

    @cached_property
    def writes(self) -> list[Subject]:
        """Those that work, and then those that only a throwaway user may send."""
        known, selected = self.context.known, self.context.scope.selected
        working = known.working.keys() - known.settings.keys()
        found = [it for name, it in self.subjects.items() if name in working and it.node.writes]
        own = (node for node in self.context.throwaways.own_account_routes() if node in selected)
        return [*found, *(OwnAccount(self.context, node) for node in own)]

    @property
    def listers(self) -> list[Draft]:
        drafts = self.context.known.drafts(self.endpoints)
        return [it for it in drafts if it.node.lists and it.node.operation.method == "GET"]

    def report(self, candidate: Candidate) -> None:
        self.context.collector.add(candidate)

    def quote(self, value: Json) -> str:
        text = "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False)
        return self.context.redactor.excerpt(text, _LONGEST_VALUE)
