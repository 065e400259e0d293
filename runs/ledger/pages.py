"""Reads a list page by page, and says whether that was all of it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

from ...core.case import Spot, dig
from ...core.exchange import Exchange, Request
from ...core.ledger import Listing, Paging, loaded
from ...core.operation import Json, Operation
from ...fuzzer.graph.entities import fields_of
from ...fuzzer.graph.words import plain, words
from ...fuzzer.values import flatten
from ...target.client import Client
from .pointers import envelope, has_more, link_target, pointers
from .rows import key_of, list_place, rows_of

_NAMES = {
    "size": re.compile(r"(page)?(limit|size)|perpage|max(result|item)|count|top|take|first"),
    "page": re.compile(r"page(number|no|num|index)?"),
    "offset": re.compile(r"(page)?offset|skip|start(at|index)?"),
    "cursor": re.compile(
        r"(page|next|start|after)?cursor(mark)?|(start|starting|page)?after(id)?|(next)?marker"
        r"|(page|paging|pagination|next|nextpage|continuation|resume|resumption|skip)?token"
        r"|sinceid|next|continue|continuation|bookmark|scrollid|pageinfo|exclusivestartkey"
    ),
}
_COUNTS = ("page", "offset")
_TOTAL = re.compile(r"(meta|pagination|page)?(total(?!page)\w*|count)")
_LARGEST_PAGE = 100
_MOST_EMPTY = 5  # pages in a row
_ROUND = 5  # an undocumented page size is a multiple of this


@dataclass(frozen=True)
class Limit:
    """How much of a list is worth reading."""

    pages: int
    rows: int
    seconds: float


@dataclass
class Listed:
    rows: list[Json] = field(default_factory=list)
    complete: bool = False  # the list has no other row, as far as the server shows
    ended: bool = False  # no page was left unread, though a server may have cut the list short
    total: int | None = None  # of the whole list, if the server says it
    place: Spot = ()  # where an envelope held them
    refusal: int | None = None  # the status that a later page got in place of its rows


def paging_of(operation: Operation) -> Paging:
    found: dict[str, Json] = {}
    for parameter in (p for p in operation.parameters if p.location == "query"):
        role = next((r for r, name in _NAMES.items() if name.fullmatch(plain(parameter.name))), "")
        if role and role not in found:
            found[role] = parameter.name
            if role == "size":
                most = flatten(parameter.schema, operation.defs).get("maximum", _LARGEST_PAGE)
                found["largest"] = int(max(1, min(most, _LARGEST_PAGE)))
    return Paging(**found)


async def read_list(
    client: Client,
    listing: Listing,
    limit: Limit,
    enough: Callable[[list[Json]], bool] = lambda page: False,
    place: Spot = (),
) -> Listed | None:
    """None when the server gives no list. `enough` sees each page, and may end the reading.

    `place` says which of an answer's lists is meant, where an earlier reading has settled that.
    """
    paging, plain_request = listing.paging, loaded(listing.request)
    request = _with(plain_request, {paging.size: paging.largest}) if paging.size else plain_request
    exchange = await client.send(request, listing.endpoint)
    if not exchange.ok and request is not plain_request:
        request = plain_request
        exchange = await client.send(request, listing.endpoint)
    listed, seen, ends = Listed(place=place), set[str](), time.monotonic() + limit.seconds
    walk = Walk(request, paging)
    for number in range(1, limit.pages + 1):
        listed.place = listed.place or list_place(exchange.json(), listing.noun)
        rows = _rows(exchange, listing, listed.place)
        if rows is None:
            # A cursor that gets a 404 may have lapsed.
            past_the_end = number > 1 and exchange.status in ((204,) if walk.by else (204, 404))
            listed.complete = past_the_end and not listing.filtered
            listed.refusal = exchange.status
            return listed if number > 1 else None
        fresh = _unseen(rows, seen)
        listed.rows += fresh
        listed.total = max(_totals(exchange), default=None)
        following = None  # a page that comes again shows a loop
        if fresh:
            following = walk.next(exchange, listed, number)
        elif not rows:
            following = walk.past_empty(exchange)
        if following is None:
            listed.ended = True
            listed.complete = not listing.filtered and _is_all(exchange, listed, rows, walk)
            break
        if enough(fresh) or len(listed.rows) >= limit.rows or time.monotonic() > ends:
            break
        if number < limit.pages:
            request = following
            exchange = await client.send(request, listing.endpoint)
            if paging.page and number == 1 and not walk.by and _skipped_a_page(request, paging):
                await _read_page_one(client, listing, request, listed, seen)
    return listed


def _rows(exchange: Exchange, listing: Listing, place: Spot) -> list[Json] | None:
    is_named = bool(place) and words(str(place[-1]))[-1:] == listing.noun[-1:]
    if exchange.status != 200 or (listing.inside and not is_named):
        return None
    held = dig(exchange.json(), place)
    return rows_of(held if isinstance(held, list) else exchange.json(), listing.noun)


def _skipped_a_page(request: Request, paging: Paging) -> bool:
    return dict(parse_qsl(urlsplit(request.target).query)).get(paging.page) == "2"


async def _read_page_one(
    client: Client, listing: Listing, request: Request, listed: Listed, seen: set[str]
) -> None:
    """Where pages count from 0, the first answer was not page 1."""
    exchange = await client.send(_with(request, {listing.paging.page: 1}), listing.endpoint)
    listed.rows += _unseen(_rows(exchange, listing, listed.place) or [], seen)


def _unseen(page: list[Json], seen: set[str]) -> list[Json]:
    """Adds the page to `seen`. A row with no `id` may differ at each read, as by a clock, so a
    page that comes again is also known by its keys."""
    keys = [key_of(row) for row in page]
    if repr(keys) in seen and all(keys) and len(set(keys)) == len(keys):
        return []
    fresh = [row for row in page if identity_of(row) not in seen]
    seen.update([repr(keys), *map(identity_of, fresh)])
    return fresh


class Walk:
    """The way from each page of one list to the next."""

    def __init__(self, first: Request, paging: Paging) -> None:
        self.by = ""  # the pointer that it follows; none while it counts pages or rows
        self._first = first
        self._paging = paging
        self._followed: set[str] = set()
        self._empty_pages = 0

    def next(self, exchange: Exchange, listed: Listed, number: int) -> Request | None:
        """After a page with new rows."""
        self._empty_pages = 0
        if has_more(exchange) is False and (listed.total or 0) <= len(listed.rows):
            return None
        if following := self._pointed(exchange):
            return following
        paging = self._paging
        if self.by:
            return None
        if paging.offset:
            return _with(self._first, {paging.offset: len(listed.rows)})
        if paging.page:
            return _with(self._first, {paging.page: number + 1})
        if paging.cursor and ("after" in plain(paging.cursor) or "since" in plain(paging.cursor)):
            return _with(self._first, {paging.cursor: key_of(listed.rows[-1])})
        return None

    def past_empty(self, exchange: Exchange) -> Request | None:
        """A server that filters after it cuts its pages may have rows beyond an empty one."""
        self._empty_pages += 1
        if self._empty_pages > _MOST_EMPTY or not self.leads_on(exchange, empty=True):
            return None
        return self._pointed(exchange)

    def leads_on(self, exchange: Exchange, *, empty: bool) -> bool:
        """Whether a page says that there is another."""
        if (more := has_more(exchange)) is not None:
            return more
        found = self._pointers(exchange)
        if not empty:
            return bool(found)
        # At their end, some servers repeat the cursor, and others count pages for ever.
        return any(v not in self._followed and not _counts(n, v) for n, v in found.items())

    def _pointers(self, exchange: Exchange) -> dict[str, str]:
        return {name: it for name, it in pointers(exchange).items() if self.by in ("", name)}

    def _pointed(self, exchange: Exchange) -> Request | None:
        for name, pointer in self._pointers(exchange).items():
            if following := self._follow(name, pointer, exchange.request.target):
                self.by = name
                self._followed.add(pointer)
                return following
        return None

    def _follow(self, name: str, pointer: str, current: str) -> Request | None:
        first, paging = self._first, self._paging
        path, _, query = first.target.partition("?")
        is_url = pointer.startswith(("http://", "https://", path)) or "?" in pointer
        if is_url or name.endswith(("link", "href", "url", "uri")):
            target = link_target(pointer, current, path)
            return replace(first, target=_completed(target, query)) if target else None
        if name.endswith("offset") and paging.offset:
            return _with(first, {paging.offset: pointer})
        if name.endswith(("page", "pagenumber")) and paging.page:
            return _with(first, {paging.page: pointer})
        return _with(first, {paging.cursor: pointer}) if paging.cursor else None


def _counts(name: str, pointer: str) -> bool:
    """Whether a pointer is the number of a page or a row."""
    if "?" not in pointer:
        return pointer.isdecimal() and not name.endswith(("cursor", "token"))
    pairs = parse_qsl(pointer.partition("?")[2])
    counted = (
        _NAMES[role].fullmatch(plain(k)) for k, v in pairs if v.isdecimal() for role in _COUNTS
    )
    return any(counted)


def _completed(target: str, query: str) -> str:
    """A link's own query travels as it is, with what it lacks of the list's."""
    path, _, own = target.partition("?")
    named = {name for name, _ in parse_qsl(own, keep_blank_values=True)}
    kept = [pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]) not in named]
    return f"{path}?{'&'.join(filter(None, [own, *kept]))}".removesuffix("?")


def _is_all(exchange: Exchange, listed: Listed, last_page: list[Json], walk: Walk) -> bool:
    """For a list that leads to no further page."""
    count, totals = len(listed.rows), _totals(exchange)
    if any(total > count for total in totals) or has_more(exchange):
        return False
    if walk.leads_on(exchange, empty=not last_page):
        # A bare `count` may be the page's.
        return any("total" in name and value == count for name, value in envelope(exchange))
    said = (name for name, _ in envelope(exchange))
    said_so = any("next" in name or "total" in name or "more" in name for name in said)
    return said_so or len(last_page) < count or not is_full_page(count)


def _totals(exchange: Exchange) -> list[int]:
    totals = [v for name, v in envelope(exchange) if _TOTAL.fullmatch(name) and type(v) is int]
    header = exchange.headers.get("x-total-count", "")
    return [*totals, int(header)] if header.isdecimal() else totals


def is_full_page(rows: int) -> bool:
    """Whether a server could have stopped at this many rows, and not at its last."""
    return rows > 0 and rows % _ROUND == 0


def identity_of(row: Json) -> str:
    fields = fields_of(row, "body", ())
    return str(fields["id"].value) if "id" in fields else repr(row)


def _with(request: Request, query: dict[str, Json]) -> Request:
    path, _, old = request.target.partition("?")
    pairs = dict(parse_qsl(old, keep_blank_values=True)) | query
    return replace(request, target=f"{path}?{urlencode(pairs, errors='replace')}")
