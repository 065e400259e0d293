"""Where the values of the user's feeds go, and in which form."""

import contextlib
import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, repeat, takewhile

from ...core.case import ABSENT, Inputs, Spot, spot_name
from ...core.errors import UsageError
from ...core.feed import Column, Feed
from ...core.operation import Json
from ...core.options import EndpointOptions, Options
from ...core.secret_shapes import is_secret_name
from ...core.template import as_text, folded
from ...fuzzer.cases import OperationCases
from ...fuzzer.graph import Effect, Node
from .draft import Draft, UnsentError
from .guard import Guard
from .pins import parameter_spot

_LONGEST_RANGE = 2_000_000  # that can be spelled out as text
_SAMPLE, _SAMPLE_SECONDS = 200, 1.0  # of a hook's values
_IN_PATH = "text for a path"


class Feeding:
    """Set-up takes each feed's rows in turn, and the timed phase goes on from there."""

    def __init__(self, options: Options, guard: Guard) -> None:
        self.used: Counter[str] = Counter()
        self.secrets: set[str] = set()  # those that a report could show
        self._options, self._guard = options, guard
        self._rows = {name: _endless(feed) for name, feed in options.feeds.items()}
        # By feed, then by slot: its column, and the type that it is sent as.
        self._slots: dict[str, dict[str, tuple[Column, Spot, str]]] = defaultdict(dict)
        self._built: dict[str, Feed] = {}
        # By value hook: some of its values, and those by which existing rows may be known.
        self._samples: dict[str, list[list[Json]]] = {}
        self._named: dict[str, set[str]] = defaultdict(set)
        self._closed: set[str] = set()

    def fed(self, draft: Draft, cases: OperationCases, own: EndpointOptions) -> Draft:
        """The draft with each of its feeds, and with stand-ins for the parts that it lacked."""
        node, inputs, fed = draft.node, draft.inputs, dict[Spot, Column | None]()
        hooks = {
            it.name: it.column for it in self._options.supplied if node.endpoint in it.endpoints
        }
        for name, column in {**hooks, **self._options.fed, **own.fed}.items():
            grown, spots = find_spots(node, cases, inputs, name)
            trial = replace(draft, case=replace(draft.case, inputs=grown))
            if name not in own.fed:
                spots = [spot for spot in spots if not self._passes_over(trial, spot, own)]
            elif not draft.given:  # it gets no load, but clean-up may need it
                spots = [spot for spot in spots if not self.would_change(trial, spot)]
            inputs = grown if spots else inputs
            fed |= dict.fromkeys(spots, column)
        return replace(draft, case=replace(draft.case, inputs=inputs), fed=fed)

    def _passes_over(self, draft: Draft, spot: Spot, own: EndpointOptions) -> bool:
        """A feed for every operation names rows to read. Writes still go to the run's own."""
        node, references = draft.node, self._guard.references
        pinned = (
            Inputs(body=own.body).get(spot) if spot[0] == "body" else own.params.get(str(spot[1]))
        )
        if pinned not in (None, ABSENT):
            return True
        if not (node.writes and self._guard.enabled and references.is_id(node, draft.inputs, spot)):
            return False
        need = node.path_needs.get(str(spot[1])) if spot[0] == "path" else None
        can_make = need is not None and bool(self._guard.graph.kinds[need.kinds[0]].makers)
        can_make &= not (draft.given and node.effect is Effect.CREATE)  # a journey makes no other
        is_upsert_key = spot in self._guard.evidence.upserts.get(
            node.endpoint, ()
        )  # that is refused
        return can_make or (references.acts_on(draft, spot) and not is_upsert_key)

    def would_change(self, draft: Draft, spot: Spot) -> bool:
        """Whether a feed there names the rows that a write changes, which the guard refuses."""
        node, guard = draft.node, self._guard
        is_id = node.writes and guard.references.is_id(node, draft.inputs, spot)
        is_target = is_id and not node.makes and guard.references.acts_on(draft, spot)
        return guard.enabled and is_target

    def draws_once(self, draft: Draft) -> bool:
        feeds = self._options.feeds
        return any(feeds[it.feed].draw == "once" for it in draft.fed.values() if it)

    def supplied(self, draft: Draft) -> dict[Spot, Feed]:
        """Where value hooks fill it in."""
        feeds = {spot: self._options.feeds[it.feed] for spot, it in draft.fed.items() if it}
        return {spot: feed for spot, feed in feeds.items() if feed.supplier}

    def rows_to_guard(self, name: str) -> Iterable[list[Json]]:
        feed = self._options.feeds[name]
        if feed.supplier and name not in self._samples:
            ends = time.monotonic() + _SAMPLE_SECONDS
            rows = takewhile(lambda _: time.monotonic() < ends, islice(feed.rows(), _SAMPLE))
            self._samples[name] = [[feed.value(0)], *rows]
        return self._samples.get(name) or islice(feed.rows(), 1 if feed.words else None)

    def restrict(self, name: str, named: Iterable[str] | None) -> None:
        """A hook's later values meet no guard, so none of `named` (or none at all) may be new."""
        if named is None:
            self._closed.add(name)
        else:
            self._named[name].update(named, ("", ".", ".."))

    def fill(self, draft: Draft, cases: OperationCases, inputs: Inputs) -> Inputs:
        """With the next row of each feed. Raises UnsentError if one has run out."""
        rows = {}
        for name in {column.feed for column in draft.fed.values() if column}:
            rows[name] = next(self._rows[name], [])
            if not rows[name]:
                raise UnsentError(f"{self._options.feeds[name].label} has no row left")
            self.used[name] += 1
        return self.placed(draft, cases, inputs, rows)

    def placed(
        self, draft: Draft, cases: OperationCases, inputs: Inputs, rows: dict[str, list[Json]]
    ) -> Inputs:
        for spot, column in draft.fed.items():
            if column and column.feed in rows:
                value = rows[column.feed][column.index]
                is_hook = self._options.feeds[column.feed].supplier
                kind = "" if is_hook else _type_at(cases, draft.inputs, spot)
                with contextlib.suppress(ValueError):  # `feeds` says so, with the row
                    value = _as_type(value, kind)
                inputs = inputs.with_value(spot, value)
                if not is_hook or self.used[column.feed] <= _SAMPLE:  # later ones serve only once
                    self.note(spot, value)
        return inputs

    def note(self, spot: Spot, value: Json) -> None:
        if isinstance(value, str) and is_secret_name(str(spot[-1])):
            self.secrets.add(value)

    def slots(self, draft: Draft, cases: OperationCases) -> dict[Spot, str]:
        """For the timed phase, which has a slot for each column in each of its forms."""
        slots = {}
        for spot, column in ((spot, it) for spot, it in draft.fed.items() if it):
            kind = _type_at(cases, draft.inputs, spot) if spot[0] == "body" else ""
            kind = _IN_PATH if spot[0] == "path" else kind
            slots[spot] = f"{column.feed} {column.index} {kind}"
            self._slots[column.feed].setdefault(slots[spot], (column, spot, kind))
        return slots

    def feeds(self) -> dict[str, Feed]:
        """With the slots that were asked for. Raises UsageError for a value that fits none."""
        for name, slots in self._slots.items():
            feed = self._options.feeds[name]
            if feed.supplier:
                seen = frozenset(folded(value) for [value] in self._samples.get(name, ()))
                unseen = frozenset(self._named[name] - seen)
                only = seen if name in self._closed else None
                self._built[name] = replace(feed, slots=tuple(slots), unseen=unseen, only=only)
            if name in self._built and self._built[name].slots == tuple(slots):
                continue
            self._built[name] = replace(feed, slots=tuple(slots))
            is_spelled = not feed.words and any(kind == "string" for _, _, kind in slots.values())
            if feed.packed or is_spelled:
                made = Feed.of(tuple(slots), _formed(feed, list(slots.values())), feed.draw)
                self._built[name] = replace(made, label=feed.label)
        return {name: replace(feed, used=self.used[name]) for name, feed in self._built.items()}

    def spend(self, name: str, used: int) -> None:
        """After a timed phase, which has got this far."""
        skipped = max(0, used - self.used[name])
        self._rows[name] = islice(self._rows[name], skipped, None)
        self.used[name] += skipped


def takes(node: Node, cases: OperationCases, name: str) -> bool:
    return any(find_spots(node, cases, inputs, name)[1] for inputs in cases.starts())


def find_spots(
    node: Node, cases: OperationCases, inputs: Inputs, name: str
) -> tuple[Inputs, list[Spot]]:
    """A parameter, or the outermost fields of that name, or one by its path, as `lines.0.sku`."""
    if spot := parameter_spot(node.operation, name):
        absent = inputs.get(spot) is ABSENT
        return inputs.with_value(spot, cases.value_for(inputs, spot)) if absent else inputs, [spot]
    if not node.operation.bodies:
        return inputs, []
    inputs = inputs if inputs.body is not ABSENT else _with_body(cases, inputs)
    present = [spot for spot, _ in inputs.walk() if spot[0] == "body" and len(spot) > 1]
    added = [spot for spot, _ in cases.additions(inputs) if spot[0] == "body" and len(spot) > 1]
    found = [spot for spot in (*present, *added) if spot[-1] == name]
    found = [spot for spot in found if len(spot) == min(map(len, found))]
    if not found and "." in name:
        found = [("body", *(int(key) if key.isdecimal() else key for key in name.split(".")))]
    for spot in found:
        for level in (spot[:size] for size in range(2, len(spot) + 1)):
            if inputs.get(level) is ABSENT:
                if level not in dict(cases.additions(inputs)):
                    return inputs, []
                inputs = inputs.with_value(level, cases.value_for(inputs, level))
    return inputs, found


def _with_body(cases: OperationCases, inputs: Inputs) -> Inputs:
    return inputs.with_value(("body",), dict(cases.additions(inputs)).get(("body",), {}))


def _endless(feed: Feed) -> Iterator[list[Json]]:
    return feed.rows() if feed.draw == "once" else chain.from_iterable(map(Feed.rows, repeat(feed)))


def _type_at(cases: OperationCases, inputs: Inputs, spot: Spot) -> str:
    kind = cases.schema_at(inputs, spot).get("type")
    return kind if isinstance(kind, str) else ""


def _formed(feed: Feed, slots: list[tuple[Column, Spot, str]]) -> Iterator[list[Json]]:
    if not feed.packed and feed.count > _LONGEST_RANGE:
        raise UsageError(
            f"{slots[0][0].source}: a range of {feed.count:,} is too long to be sent as text.",
            f"Give up to {_LONGEST_RANGE:,} numbers.",
        )
    for number, row in enumerate(feed.rows(), 1):
        formed = []
        for column, spot, kind in slots:
            try:
                formed.append(_as_type(row[column.index], kind))
            except ValueError:
                raise UsageError(
                    f"Row {number:,} of {feed.label} has no {kind} for {spot_name(spot)}.",
                    "Correct the value. Rows count from 1, below the line of names.",
                ) from None
        yield formed


def _as_type(value: Json, kind: str) -> Json:
    """A CSV file holds only text. Raises ValueError."""
    if kind == _IN_PATH and as_text(value) in ("", ".", ".."):
        raise ValueError("it would name another path")
    if isinstance(value, dict | list) and kind not in ("", "array", "object"):
        raise ValueError("not a single value")
    if kind == "string" and type(value) in (int, float):
        return as_text(value)
    if not isinstance(value, str) or kind in ("", "string", _IN_PATH):
        return value
    if kind == "boolean":
        return ("false", "true", "no", "yes", "0", "1").index(value.lower()) % 2 == 1
    if kind == "array" and not value.startswith("["):
        return [value]
    if kind in ("array", "object", "null"):
        return json.loads(value)
    with contextlib.suppress(ValueError):
        return int(value)
    if not math.isfinite(number := float(value)) or (kind == "integer" and number % 1):
        raise ValueError("not that kind of number")
    return int(number) if kind == "integer" else number
