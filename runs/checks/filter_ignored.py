"""A documented filter or sort changes nothing, though the rows differ in that field."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

from ...core.case import ABSENT, Spot
from ...core.operation import Json, Parameter
from ...core.recipe import Expectation
from ...fuzzer.graph.words import plain, words
from ...fuzzer.values import flatten
from ...fuzzer.values.shapes import members
from ..findings.collector import Candidate
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.pages import paging_of
from ..resources.draft import Attempt, Draft
from ..trials.fields import settable, varied
from ..trials.lab import Lab, Trial
from ..trials.lists import Shelf
from ..trials.signs import fields_in, listed, same_rows
from .check import Check

FILTER_IGNORED = FindingKind(
    "filter_ignored",
    "warning",
    "Pass this parameter on to the query. If the server reads it under another name, or not at "
    "all, correct the document.",
)
_SORTS = re.compile(r"(sort|order)(ing|by|field|key|order|dir|direction)?|dir|direction")
_SEARCHES = frozenset({"q", "search", "query", "keyword", "searchterm"})
_LOWER = frozenset({"min", "gte", "gt", "from", "after", "since"})
_UPPER = frozenset({"max", "lte", "lt", "to", "before", "until"})
_FILLERS = frozenset({"filter", "eq", "exact", "in"})
_RISING, _FALLING = ("asc", "ascending", "oldest"), ("desc", "descending", "newest")
_RANKS = re.compile(r"(?i)\brank|boost|highlight|ignored|no effect|not filter")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOST_PARAMETERS, _MOST_SORTS = 12, 4


@dataclass(frozen=True)
class _Ask:
    """Values of a parameter, of which at least one must change the list."""

    field: str  # in which the rows differ; empty for any
    values: list[Json]
    why: str


def trials(lab: Lab) -> Iterator[Trial]:
    for lister in lab.listers:
        paging = set(paging_of(lister.node.operation).model_dump().values())
        given = {*paging, *lister.inputs.query}
        free = (p for p in lister.node.operation.parameters if p.location == "query")
        if parameters := [
            p for p in free if p.name not in given and not _RANKS.search(p.description)
        ][:_MOST_PARAMETERS]:
            yield Trial(lister.node.endpoint, partial(_trial, lab, lister, parameters))


async def _trial(lab: Lab, lister: Draft, parameters: list[Parameter]) -> None:
    async with lab.lists.shelf(lister) as shelf:
        await shelf.add()
        for parameter in parameters:
            check = _Filter(lab, shelf, parameter)
            if await check.ignored() and (found := await check.ignored(afresh=True)):
                lab.report(found)


class _Filter:
    def __init__(self, lab: Lab, shelf: Shelf, parameter: Parameter) -> None:
        self._lab, self._shelf, self._name = lab, shelf, parameter.name
        defs = shelf.node.operation.defs
        schema = flatten(parameter.schema, defs)
        self._is_list = schema.get("type") == "array"
        self._schema = flatten(schema.get("items", True), defs) if self._is_list else schema
        given = (*parameter.examples, *self._schema.get("examples", ()), schema.get("default"))
        self._options = [it for it in members(self._schema) or given if isinstance(it, str)]
        self._sorts = bool(_SORTS.fullmatch(plain(self._name)))

    async def ignored(self, *, afresh: bool = False) -> Candidate | None:
        """`afresh` makes rows that differ, even where there are such."""
        shelf, made = self._shelf, len(self._shelf.rows)
        whole = await shelf.read()
        names = self._fields(listed(whole, shelf.noun) or [])
        if afresh or len(list(self._asks(whole, names))) < len(names):
            for name in names:
                await self._add_differing(name)
            whole = await shelf.read() if len(shelf.rows) > made else whole
        for ask in self._asks(whole, names):
            expect = Expectation(sign="same_rows", field=ask.field, noun=shelf.noun)
            answers = [await self._read(value) for value in ask.values]
            if all(it and same_rows(expect, whole, it) for it in answers) and (last := answers[-1]):
                return self._candidate(ask, expect, whole, last, made)
        return None

    def _candidate(
        self, ask: _Ask, expect: Expectation, whole: Attempt, asked: Attempt, made: int
    ) -> Candidate:
        given = " and ".join(f"{self._name}={self._lab.quote(value)}" for value in ask.values)
        cause = f"with {given} it lists the same as without, though {ask.why}"
        title = f"the {'sort' if self._sorts else 'filter'} {self._name} changes nothing"
        story = [(f"Without {self._name}", whole), (f"With {self._name}", asked)]
        symptom, creates = (
            Symptom(FILTER_IGNORED.name, title, self._name, cause),
            self._shelf.creates,
        )
        return Candidate(
            symptom, asked, creates[made:] or creates, shown=[whole], expect=expect, story=story
        )

    async def _read(self, value: Json) -> Attempt | None:
        """None for a value that the parameter does not take."""
        draft = self._shelf.draft
        other = draft.changing(("query", self._name), [value] if self._is_list else value, "")
        cases = self._lab.dispatcher.drafter.cases(draft.node)
        return None if cases.violation(other.inputs) else await self._shelf.read(other)

    def _fields(self, rows: list[Json]) -> list[str]:
        """Those of the rows that the parameter is about. An empty name stands for the whole row."""
        known = {name for row in rows[:20] for name in fields_in(row)}
        if self._sorts and self._directions():
            return [""]
        if self._sorts:
            named = (_field_in(_sort_field(option), known) for option in self._options)
            return list(dict.fromkeys(filter(None, named)))[:_MOST_SORTS]
        if plain(self._name) in _SEARCHES and plain(self._name) not in known:
            return [""]
        said = [word for word in words(self._name) if word not in _FILLERS | _LOWER | _UPPER]
        name = plain(self._name) if plain(self._name) in known else _field_in("".join(said), known)
        return [name] if name else []

    def _directions(self) -> list[str]:
        pair = [
            [it for it in self._options if it.lower() in way][:1] for way in (_RISING, _FALLING)
        ]
        return [it[0] for it in pair] if all(pair) else []

    def _asks(self, whole: Attempt, names: list[str]) -> Iterator[_Ask]:
        rows = listed(whole, self._shelf.noun) or []
        for name in names:
            column = [fields_in(row).get(name, ((), None))[1] for row in rows]
            values = [it for it in column if isinstance(it, str | int | float) and it != ""]
            if not name:
                yield from self._of_whole_rows(rows)
            elif self._sorts:
                options = (it for it in self._options if _field_in(_sort_field(it), {name}))
                wrong = [it for it in options if not _is_sorted(values, it)]
                yield from (_Ask(name, [it], "they are not in that order") for it in wrong[:1])
            elif asked := self._to_filter_by(name, values):
                yield _Ask(name, asked, "the rows differ in that field")

    def _of_whole_rows(self, rows: list[Json]) -> Iterator[_Ask]:
        if not self._sorts:
            yield _Ask("", [self._lab.dispatcher.serials.token()], "no row holds that text")
            return
        # Rows that tie keep their order either way, and a direction may need a field beside it.
        stamps = {
            v
            for row in rows
            for n, (_, v) in fields_in(row).items()
            if n.startswith("created") and type(v) is str
        }
        others = (p for p in self._shelf.node.operation.parameters if p.name != self._name)
        if len(stamps) != 1 and not any(_SORTS.fullmatch(plain(p.name)) for p in others):
            yield _Ask("", self._directions(), "one order is the other's reverse")

    def _to_filter_by(self, name: str, values: list[Json]) -> list[Json]:
        said = set() if plain(self._name) == name else set(words(self._name))
        if len(set(values)) < 2 or len({isinstance(it, str) for it in values}) > 1:
            return []
        if said & (_LOWER | _UPPER) and isinstance(values[0], str):
            far = "2199-01-01" if said & _LOWER else "1971-01-01"
            is_day = self._schema.get("format") == "date" or len(values[0]) == len(far)
            return [far if is_day else f"{far}T00:00:00Z"] if _DATE.match(values[0]) else []
        if said & (_LOWER | _UPPER):  # many a server takes 0 for no bound
            return list(filter(None, [max(values) if said & _LOWER else min(values)]))
        # A server may match a part of a text, in any case.
        one, text = values[-1], str(values[-1]).casefold()
        apart = (
            it for it in values if text not in str(it).casefold() and str(it).casefold() not in text
        )
        other = next(apart, None)
        return [] if other is None else [one, other]

    async def _add_differing(self, name: str) -> None:
        """Three rows for a sort, in an order that neither rises nor falls."""
        shelf, dispatcher = self._shelf, self._lab.dispatcher
        fields = settable(dispatcher, shelf.create, shelf.noun) if shelf.create else []
        field = next((it for it in fields if it.name == name), None)
        if shelf.create is None or field is None:
            for _ in range(2 if not name else 0):
                await shelf.add()
            return
        drafts = list(
            islice(varied(dispatcher, shelf.create, field, ABSENT), 3 if self._sorts else 2)
        )
        if self._sorts and isinstance(drafts[0].inputs.get(field.spot) if drafts else 0, str):
            drafts = [
                it for letter in "mbx" if (it := self._lettered(drafts[0], field.spot, letter))
            ] or drafts
        elif self._sorts and len(drafts) == 3:
            low, middle, high = sorted(drafts, key=lambda draft: draft.inputs.get(field.spot))
            drafts = [middle, low, high]
        for draft in drafts:
            await shelf.add(draft)

    def _lettered(self, create: Draft, spot: Spot, letter: str) -> Draft | None:
        """With a text that starts with this letter, if any text will do."""
        drafter = self._lab.dispatcher.drafter
        draft = create.changing(spot, f"{letter}row", "another value")
        if drafter.cases(create.node).violation(draft.inputs):
            return None
        return drafter.made_unique(draft, (spot,)) or draft


def _field_in(name: str, known: set[str]) -> str:
    return next((it for it in (name, f"{name}at", f"{name}cent", f"{name}id") if it in known), "")


def _sort_field(option: str) -> str:
    return "".join(word for word in words(option) if word not in (*_RISING, *_FALLING))


def _is_sorted(values: list[Json], option: str) -> bool:
    """Also True where only the server can know, as for the order of priorities or of accents."""
    if all(type(it) in (int, float) for it in values):
        keys = values
    elif all(isinstance(it, str) and _DATE.match(it) for it in values):
        keys = [it[:19] for it in values]
    elif len(set(values)) == len(values):
        keys = [it[0] for it in map(str, values) if "a" <= it[0] <= "z"]
    else:
        return True
    rises = all(one <= other for one, other in pairwise(keys))
    falls = all(one >= other for one, other in pairwise(keys))
    said = set(words(option))
    if option.startswith("-") or said & set(_FALLING):
        return falls
    return rises if said & set(_RISING) else rises or falls


CHECK = Check(FILTER_IGNORED, trials=trials, stage="lists")
