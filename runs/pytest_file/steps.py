"""A recipe's steps as the lines of a test."""

import re
from collections.abc import Iterator

from ...core.recipe import Recipe, RecipeStep
from ...core.run import Finding, Run
from ...core.template import Slot
from ..ledger.serials import is_wide
from .source import arguments, fresh, joined, literal, name_of, taken, wrapped

_READS = ("GET", "HEAD", "OPTIONS")


class StepWriter:
    def __init__(self, run: Run, finding: Finding, recipe: Recipe) -> None:
        self.finding, self.recipe = finding, recipe
        self.shown: list[str] = []  # the names of the answers that are part of the evidence
        self.variables: set[str] = set()
        self._endpoints = [result.endpoint for result in run.endpoints]
        self._heir = next((it.heir for it in recipe.every_step if it.heir is not None), None)

    def lead_up(self) -> Iterator[str]:
        """All that comes before the finding's own request."""
        for why in list(self._risks())[:1]:
            yield f"needs_consent({literal(why)})"
        for step in self.recipe.every_step:
            yield from (f"{name_of(slot)} = {fresh(it)}" for slot, it in step.uniques.items())
            for slot, hook in step.supplied.items():
                self.variables.add(name := "RUBRIC_" + re.sub("[^A-Z0-9]", "_", hook.upper()))
                yield f"{name_of(slot)} = variable({literal(name)})"
        for number, step in enumerate(self.recipe.steps[:-1], 1):
            is_needed = step.captures or step.listed or step.undo or step.shown
            is_needed = is_needed or step.request.method == "DELETE"
            answer = f"step{number}" if step.captures or step.shown else ""
            self.shown += [answer] if step.shown else []
            call = self.call(step)
            if step.listed:
                yield f"create{number} = {call}"
                call = f"create{number}"
            sent = f"api.before({call}{'' if is_needed else ', may_be_refused=True'})"
            yield f"{answer} = {sent}" if answer else sent
            yield from self.keys(step, answer, f"create{number}")

    def keys(self, step: RecipeStep, answer: str, create: str) -> Iterator[str]:
        for slot, source in step.captures.items():
            yield f"{name_of(slot)} = {taken(source, answer, name_of)}"
        for slot, field in step.listed.items():
            yield f"{name_of(slot)} = key(api.key_in_list({create}, {literal(field)}))"

    def call(self, step: RecipeStep, *, is_own: bool = False) -> str:
        given = arguments(step.request, name_of, 0)
        user = None if is_own and self.recipe.anonymous else step.user
        given += [f"user={literal(user)}"] if user != "" else []
        if step.undo:
            given.append(f"undo=lambda made: {self._delete(step)}")
            if step.undo.statuses != [201]:
                given.append(f"created={tuple(step.undo.statuses)}")
                given += ["is_odd=True"] if is_own else []
        if (is_own or not step.undo) and (field := self._listed_by(step)):
            given.append(f"listed_by={literal(field)}")
        return wrapped("Call(", given, ")", 0)

    def row_of(self, step: RecipeStep) -> str:
        """The key that its path ends in, or else that its answer gives."""
        slots = [piece for piece in step.request.target if isinstance(piece, Slot)]
        return next((name_of(it) for it in (*step.captures, *(s.name for s in slots[-1:]))), "None")

    def deleted_at(self, step: RecipeStep, answer: str) -> str:
        """The target of the DELETE for the row in an answer."""
        assert step.undo
        keys = step.undo.keys
        return joined(step.undo.request.target, lambda slot: taken(keys[slot], answer, name_of))

    def _delete(self, step: RecipeStep) -> str:
        undo = step.undo
        assert undo

        def names(slot: str) -> str:
            if slot in undo.tokens:
                return taken(undo.tokens[slot], "row", name_of)
            return taken(undo.keys[slot], "made", name_of)

        user = [f"user={literal(undo.user)}"] if undo.user else []
        delete = wrapped("Call(", [*arguments(undo.request, names, 4), *user], ")", 4)
        more = [f"readers=({literal(undo.user)}, {literal(self._heir)})"] * (self._heir is not None)
        if undo.tokens:
            path = joined(undo.request.target, lambda it: "0" if it in undo.tokens else names(it))
            parts = ['"DELETE"', path, *user, *more, f"renewed=lambda row: {delete}"]
        else:
            parts = [*arguments(undo.request, names, 4), *user, *more]
        return wrapped("Call(", parts, ")", 4)

    def _listed_by(self, step: RecipeStep) -> str:
        """A create may store its row and give no key, as when it crashes afterwards."""
        method, _, path = step.endpoint.partition(" ")
        item = re.compile(re.escape(f"DELETE {path.rstrip('/')}/") + r"\{[^/{}]+\}")
        can_find = f"GET {path}" in self._endpoints and any(map(item.fullmatch, self._endpoints))
        can_find |= _is_deleted_beneath(step)
        if method != "POST" or not (can_find or step.listed):
            return ""
        in_body = (it.keys[-1] for it in step.undo.keys.values() if it.keys) if step.undo else ()
        return str([*step.listed.values(), *in_body, "id"][0])

    def _risks(self) -> Iterator[str]:
        """A test has no guard, so it asks before any write that only the guard made safe."""
        for step in self.recipe.every_step:
            if step.request.method in _READS:
                continue
            is_rowless = step.request.method != "POST" and not step.request.slots
            is_own_account = step.user.startswith("throwaway") and "{" not in step.endpoint
            if is_rowless or is_own_account or "ALLOW_DESTRUCTIVE" in self.finding.curl:
                yield f"{step.endpoint} may change existing data"
            if not step.inserts and not all(map(is_wide, step.uniques.values())):
                yield f"{step.endpoint} takes a short value, which an existing row may have"


def _is_deleted_beneath(create: RecipeStep) -> bool:
    """Whether its DELETE goes to its own path and a key."""

    def form(target: list[str | Slot]) -> str:
        return "".join("{}" if isinstance(it, Slot) else it for it in target).partition("?")[0]

    undo = create.undo
    return undo is not None and form(undo.request.target) == form(create.request.target) + "/{}"
