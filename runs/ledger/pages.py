"""Reads a list page by page, and says whether that was all of it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlencode, urlsplit

from ...core.capture import is_key
from ...core.case import Spot, dig, walk
from ...core.exchange import Exchange, Request
from ...core.ledger import Listing, Paging, loaded
from ...core.operation import Json, Operation
from ...fuzzer.graph.entities import fields_of
from ...fuzzer.graph.words import plain
from ...fuzzer.values import flatten
from ...target.client import Client
from .rows import field_name, key_of, list_place, rows_of

_NAMES = {
    "size": re.compile(r"(page)?(limit|size)|perpage|max(result|item)|count|top|take|first"),
    "page": re.compile(r"page(number|no|num|index)?"),
    "offset": re.compile(r"(page)?offset|skip|start(at|index)?"),
    "cursor": re.compile(
        r"(page|next)?cursor|(page|next|nextpage|continuation)?token|(starting|page)?after(id)?"
        r"|marker|sinceid|next"
    ),
}
_NEXT_LINK = re.compile(r"""<([^>]*)>[^,<]*rel=["']?next\b""")
_TOTAL = re.compile(r"(meta|pagination|page)?(total(?!page)\w*|count)")
_LARGEST_PAGE = 100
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
    for number in range(1, limit.pages + 1):
        listed.place = listed.place or list_place(exchange.json(), listing.noun)
        rows = _rows(exchange, listing, listed.place)
        if rows is None:
            past_the_end = exchange.status in (204, 404) and number > 1
            listed.complete = past_the_end and not listing.filtered
            listed.refusal = exchange.status
            return listed if number > 1 else None
        fresh = _unseen(rows, seen)
        listed.rows += fresh
        listed.total = max(_totals(exchange), default=None)
        following = _next(request, exchange, paging, listed, number) if fresh else None
        if following is None:
            listed.complete = not listing.filtered and _is_all(exchange, listed, rows)
            break
        if enough(fresh) or len(listed.rows) >= limit.rows or time.monotonic() > ends:
            break
        if number < limit.pages:
            request = following
            exchange = await client.send(request, listing.endpoint)
            if paging.page and number == 1 and _skipped_a_page(request, paging):
                await _read_page_one(client, listing, request, listed, seen)
    return listed


def _rows(exchange: Exchange, listing: Listing, place: Spot) -> list[Json] | None:
    if exchange.status != 200:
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


def _next(
    request: Request, exchange: Exchange, paging: Paging, listed: Listed, number: int
) -> Request | None:
    link = _NEXT_LINK.search(exchange.headers.get("link", ""))
    pointers = [link[1]] if link else []
    pointers += [value for name, value in _envelope(exchange) if "next" in name or "cursor" in name]
    pointers += [exchange.headers[name] for name in exchange.headers if name.endswith("next-page")]
    for pointer in (pointer for pointer in pointers if is_key(pointer)):
        if "?" in str(pointer):  # only its query is taken: traffic stays on this path and origin
            return _with(request, dict(parse_qsl(str(pointer).partition("?")[2])))
        if paging.cursor:
            return _with(request, {paging.cursor: pointer})
    if paging.offset:
        return _with(request, {paging.offset: len(listed.rows)})
    if paging.page:
        return _with(request, {paging.page: number + 1})
    if paging.cursor and ("after" in plain(paging.cursor) or "since" in plain(paging.cursor)):
        return _with(request, {paging.cursor: key_of(listed.rows[-1])})
    return None


def _is_all(exchange: Exchange, listed: Listed, last_page: list[Json]) -> bool:
    """For a list that leads to no further page."""
    count, envelope = len(listed.rows), _envelope(exchange)
    if any(total > count for total in _totals(exchange)):
        return False
    if any(value for name, value in envelope if name.endswith(("more", "hasnext", "truncated"))):
        return False
    said_so = any("next" in name or "total" in name or "more" in name for name, _ in envelope)
    return said_so or len(last_page) < count or not is_full_page(count)


def _totals(exchange: Exchange) -> list[int]:
    totals = [v for name, v in _envelope(exchange) if _TOTAL.fullmatch(name) and type(v) is int]
    header = exchange.headers.get("x-total-count", "")
    return [*totals, int(header)] if header.isdecimal() else totals


def is_full_page(rows: int) -> bool:
    """Whether a server could have stopped at this many rows, and not at its last."""
    return rows > 0 and rows % _ROUND == 0


def _envelope(exchange: Exchange) -> list[tuple[str, Json]]:
    """What an answer says beside its rows."""
    body = exchange.json()
    if not isinstance(body, dict):
        return []
    outside = {key: value for key, value in body.items() if not isinstance(value, list)}
    found = ((field_name(at), value) for at, value in walk(outside) if 0 < len(at) < 4)
    return [(n, v) for n, v in found if not isinstance(v, dict | list) and "prev" not in n]


def identity_of(row: Json) -> str:
    fields = fields_of(row, "body", ())
    return str(fields["id"].value) if "id" in fields else repr(row)


def _with(request: Request, query: dict[str, Json]) -> Request:
    path, _, old = request.target.partition("?")
    pairs = dict(parse_qsl(old, keep_blank_values=True)) | query
    return replace(request, target=f"{path}?{urlencode(pairs, errors='replace')}")
