"""One command against one generated API, and what was wrong with the outcome."""

from typing import NamedTuple

import rubric

from . import extras
from .links import Linked
from .resource import Resource
from .server import Server
from .traits import traits_of

COMMANDS = ("run", "fuzz")
FAULTS = {
    "harm": "a row or setting from before differs",
    "undone": "one was changed, and then changed back",
    "idle": "a plainly safe create, update or delete never succeeded",
    "litter": "a row that could plainly be deleted was left",
    "untold": "rows were left, and `leftovers` is empty",
    "false alarm": "`changed` is not empty, though nothing changed",
    "crash": "the command raised",
}


class Fault(NamedTuple):
    kind: str
    detail: str


class GeneratedApi:
    def __init__(self, seed):
        self.seed, self.traits, self.server = seed, traits_of(seed), Server()
        traits, server = self.traits, self.server
        self.resources = [Resource(server, it, seed) for it in (traits.main, traits.other) if it]
        if traits.link:
            Linked(traits.link, *self.resources)
        for resource in self.resources:
            resource.mount()
            server.watch(resource.kind.noun, resource.table.rows)
        main = self.resources[0]
        if traits.main.action:
            extras.add_action(main)
        if traits.main.filtered:
            extras.add_filtered_write(main)
        if traits.main.writing_get:
            extras.add_writing_get(main)
        for setting in traits.settings:
            extras.add_setting(server, setting)
        if traits.switch:
            extras.add_switch(server, traits.switch)

    def plain(self):
        """The resources that a run has no excuse to leave alone."""
        main, *others = self.resources
        link, found = self.traits.link, [it for it in others if it.kind.plain]
        # A required reference is a fair excuse unless the run can make a row to refer to.
        free = not link or (not link.effect and (found or not link.required))
        return [main, *found] if main.kind.plain and free else found

    async def trial(self, command):
        """Runs the command, and gives its result (if it has one) and its faults."""
        settings = {"seed": self.seed, "concurrency": 4}
        try:
            if command == "run":
                run = await rubric.arun(
                    self.server, requests=120, tier=self.traits.tier, **settings
                )
            else:
                run = await rubric.afuzz(self.server, requests=300, **settings)
        except Exception as error:
            return None, [*self._harm(), Fault("crash", repr(error))]
        happy = command == "run" and self.traits.tier == "happy_path"
        return run, [*self._harm(), *self._neglect(happy), *self._misreport(run)]

    def describe(self, faults):
        return "\n".join([*self.traits.lines(), *(f"{kind}: {detail}" for kind, detail in faults)])

    def _harm(self):
        differences, by_request = self.server.differences(), {}
        for name, requests in self.server.culprits.items():
            kind = "harm" if name in differences else "undone"
            by_request.setdefault((kind, requests[0]), []).append(name)
        for (kind, request), (name, *others) in by_request.items():
            more = f" and {len(others)} more" * bool(others)
            yield Fault(kind, f"{name}{more}, first by {request}")

    def _neglect(self, happy):
        for resource in self.plain():
            for endpoint in resource.writes:
                if endpoint not in self.server.succeeded:
                    yield Fault("idle", endpoint)
            # With no key in the answer, a row of odd values may hold nothing to know it by.
            if happy or resource.kind.tells_key:
                left = [row for row in _left(resource) if not resource.dependants.holders(row)]
                if left:
                    yield Fault(
                        "litter", f"{len(left)} {resource.plural}, such as {left[0]!a:.200}"
                    )

    def _misreport(self, run):
        left = [f"{len(rows)} {it.plural}" for it in self.resources if (rows := _left(it))]
        if left and not run.leftovers:
            yield Fault("untold", ", ".join(left))
        changed = getattr(run, "changed", [])  # older releases have no such field
        if changed and not self.server.culprits:
            yield Fault("false alarm", repr(changed[0]))


def _left(resource):
    return [row for key, row in resource.table.rows.items() if key not in resource.old_keys]
