"""Walks a list in small pages, and compares them with one large page."""

import re
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode

from ...core.capture import Source
from ...core.case import Spot, walk
from ...core.exchange import Request
from ...core.ledger import Paging
from ...core.operation import Json, Operation
from ...core.text import counted
from ...fuzzer.graph.words import Words
from ...fuzzer.values import flatten
from ..ledger.pages import Listed, Walk, paging_of
from ..ledger.pointers import has_more, pointers
from ..ledger.rows import key_of
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt
from .signs import listed

_SIZE, _MOST_PAGES = 2, 8
_FEWEST_ROWS = 3
_COUNTS_ROWS = re.compile(r"(?i)offset|index|skip|position")
_NO_OFFSET = re.compile(
    r"(?i)\b(page (index|number)|(index|number) of (the )?pages?|id|key|cursor|time\w*)\b"
)


@dataclass(frozen=True)
class Flaw:
    name: str  # part of the finding's id
    title: str
    cause: str
    whole: Attempt
    pages: list[Attempt]  # up to the one that shows it


@dataclass(frozen=True)
class Walked:
    """`at_rest` is False if the list changed meanwhile, or was too short to show anything."""

    at_rest: bool
    flaw: Flaw | None = None


class Pages:
    def __init__(self, dispatcher: Dispatcher, lister: Attempt, noun: Words) -> None:
        """`lister` is any request for the list, which gives its IDs, its filters and its user."""
        operation = lister.draft.node.operation
        self._client, self._lister, self._noun = dispatcher.client, lister, noun
        self._paging = paging = _surely_counted(operation, paging_of(operation))
        schemas = {p.name: flatten(p.schema, operation.defs) for p in operation.parameters}
        sizes = schemas.get(paging.size, {})
        least = min(sizes.get("enum") or [sizes.get("minimum", _SIZE)])
        self._size = max(_SIZE, least) if type(least) is int else _SIZE
        self._first_page = schemas.get(paging.page, {}).get("minimum")

    async def walk(self) -> Walked:
        paging = self._paging
        whole = await self._get(self._request({paging.size: paging.largest}))
        keys = self._keys(whole)
        if keys == []:
            return await self._beside_empty(whole)
        if not keys or len(keys) < _FEWEST_ROWS or not all(keys) or len(set(keys)) < len(keys):
            return Walked(at_rest=False)
        is_all = (
            len(keys) < paging.largest
            and not pointers(whole.exchange)
            and not has_more(whole.exchange)
        )
        pages, ended = await self._pages(len(keys) if is_all else None)
        again = self._keys(await self._get(whole.exchange.request)) or []
        if (sorted(again), is_all or again == keys) != (sorted(keys), True):
            return Walked(at_rest=False)
        return Walked(True, self._flaw(whole, pages, is_all, ended))

    async def _beside_empty(self, whole: Attempt) -> Walked:
        """A first page that starts a page too late is empty if it is large, and not if small."""
        size, largest = self._paging.size, self._paging.largest
        small = await self._get(self._request({size: self._size}))
        if not self._keys(small) or self._keys(await self._get(whole.exchange.request)) != []:
            return Walked(at_rest=False)
        cause = (
            f"with {size}={largest} the first page is empty, and with {size}={self._size} it is not"
        )
        return Walked(True, Flaw("skip", "the pages skip a row", cause, whole, [small]))

    async def _pages(self, count: int | None) -> tuple[list[Attempt], bool]:
        """Also returns whether the server said that the last one was the last."""
        paging, request = self._paging, self._request({self._paging.size: self._size})
        way, so_far, pages = Walk(request, paging), Listed(), list[Attempt]()
        skew = await self._skew(request)
        for number in range(1, _MOST_PAGES + 1):
            page = await self._get(request)
            if (rows := listed(page, self._noun)) is None:
                return pages, False
            pages.append(page)
            so_far.rows += rows
            following = way.next(page.exchange, so_far, number - skew) if rows else None
            leads_on = way.leads_on(page.exchange, empty=not rows)
            if following is None:
                can_count = bool(way.by or paging.offset or paging.page)
                return pages, can_count and not leads_on
            # Past its end, a correct list may give its last page again.
            has_all = count is not None and len(set(map(key_of, so_far.rows))) >= count
            if not (way.by and leads_on) and (len(rows) < self._size or has_all):
                return pages, has_all or has_more(page.exchange) is not True
            request = following
        return pages, False

    async def _skew(self, first: Request) -> int:
        """1 where pages count from 0."""
        if not self._paging.page or self._paging.offset or self._first_page == 1:
            return 0
        numbered = self._request({self._paging.size: self._size, self._paging.page: 1})
        return int(self._keys(await self._get(first)) != self._keys(await self._get(numbered)))

    def _flaw(self, whole: Attempt, pages: list[Attempt], is_all: bool, ended: bool) -> Flaw | None:
        keys, size, seen = self._keys(whole) or [], self._paging.size, dict[str, int]()
        asked = f"with {size}={self._size}" if size else "page by page"
        for number, page in enumerate(pages, 1):
            found = self._keys(page) or []
            if size and len(found) > self._size:
                cause = f"{asked}, page {number} holds {counted(len(found), 'row')}"
                return Flaw("limit", "a page ignores its limit", cause, whole, pages[:number])
            if number > 1 and found and found == self._keys(pages[number - 2]):
                cause = f"{asked}, page {number} is page {number - 1} again"
                return Flaw("endless", "the pages never end", cause, whole, pages[:number])
            if again := next((key for key in found if key in seen), None):
                cause = f"{asked}, row {again} is on page {seen[again]} and on page {number}"
                return Flaw("repeat", "a page repeats a row", cause, whole, pages[:number])
            seen |= dict.fromkeys(found, number)
        places = [keys.index(key) for key in seen if key in keys]
        due = keys if ended else keys[: max(places, default=0)]
        is_in_order = places == sorted(places)
        if (ended or is_in_order) and (lost := next((key for key in due if key not in seen), None)):
            cause = f"{asked}, row {lost} is on none of {counted(len(pages), 'page')}"
            return Flaw("skip", "the pages skip a row", cause, whole, pages)
        if is_all and pages and not self._keys(pages[-1]) and has_more(pages[-1].exchange):
            cause = f"{asked}, page {len(pages)} is past the last row and says that there is more"
            return Flaw("endless", "the pages never end", cause, whole, pages)
        return None

    def _keys(self, page: Attempt) -> list[str] | None:
        rows = listed(page, self._noun)
        return None if rows is None else list(map(key_of, rows))

    def _request(self, query: dict[str, Json]) -> Request:
        request = self._lister.exchange.request
        path, _, old = request.target.partition("?")
        names = _names(self._paging)
        pairs = [pair for pair in parse_qsl(old, keep_blank_values=True) if pair[0] not in names]
        pairs += [(name, value) for name, value in query.items() if name]
        return replace(request, target=f"{path}?{urlencode(pairs)}".removesuffix("?"))

    async def _get(self, request: Request) -> Attempt:
        """As an attempt, so that a recipe can hold it."""
        lister, names = self._lister, _names(self._paging)
        exchange = await self._client.send(request, lister.draft.node.endpoint, lister.actor)
        inputs, own = lister.binding.inputs, dict(parse_qsl(request.target.partition("?")[2]))
        query = own | {name: value for name, value in inputs.query.items() if name not in names}
        binding = replace(lister.binding, inputs=replace(inputs, query=query))
        return replace(lister, binding=binding, exchange=exchange)


def chained(pages: list[Attempt]) -> list[Attempt]:
    """The same pages, each knowing where the one before it gave its cursor."""
    chain = pages[:1]
    for page in pages[1:]:
        given = {value: at for at, value in walk(chain[-1].exchange.json()) if type(value) is str}
        cursor = paging_of(page.draft.node.operation).cursor
        if (at := given.get(page.binding.inputs.query.get(cursor, ""))) is not None:
            spot: Spot = ("query", cursor)
            copied = {spot: (chain[-1], Source("body", at))}
            page = replace(page, draft=replace(page.draft, copied=copied))
        chain.append(page)
    return chain


def _surely_counted(operation: Operation, paging: Paging) -> Paging:
    """Without an offset that may be an ID, a time or the number of a page."""
    said = next((p.description for p in operation.parameters if p.name == paging.offset), "")
    is_vague = paging.offset.lower() == "start" and not _COUNTS_ROWS.search(said)
    return (
        paging.model_copy(update={"offset": ""}) if is_vague or _NO_OFFSET.search(said) else paging
    )


def _names(paging: Paging) -> set[str]:
    return {paging.size, paging.page, paging.offset, paging.cursor}
