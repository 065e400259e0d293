"""Paging, filters and sorts: the broken ones, and the odd ones that are right."""

import pytest

from support.site import Site, checked, query
from support.tiny import NUMBER, TEXT, fields

BODY = fields("title", "size", size=NUMBER | {"minimum": 1})


def titles_with(answer, *parameters):
    """Of the warnings. `answer(rows, query)` gives the list, or the whole envelope."""
    site = Site()
    rows = site.kind("/notes", BODY, extra={"size": 3})

    @site.reroute("GET /notes", parameters=list(parameters))
    def listing(call):
        asked = {k: int(v) if v.isdecimal() else v for k, v in call.query.items()}
        return 200, answer([row for row in rows.values() if row["owner"] == call.user], asked)

    report = checked(site, "--token", "token-of-first", "--include", "/notes$")
    return [it["title"] for it in report.findings("warning")]


def by_page(first, *, clamps=False):
    def answer(rows, asked):
        size, page = asked.get("limit", 50), asked.get("page", first) - first
        page = min(page, (len(rows) - 1) // size) if clamps else page
        return rows[page * size :][:size]

    return answer


def by_cursor(step):
    def answer(rows, asked):
        size, start = asked.get("limit", 50), int(asked.get("cursor", "c0")[1:])
        more = start + size < len(rows)
        return {
            "data": rows[start:][:size],
            "next_cursor": f"c{step(start, size)}" if more else None,
        }

    return answer


def with_strangers():
    """Another client adds a row at the front before each answer."""
    added = []

    def answer(rows, asked):
        added.insert(0, {"id": 9000 + len(added), "title": "another's", "size": 1})
        return (added + rows)[asked.get("offset", 0) :][: asked.get("limit", 50)]

    return answer


@pytest.mark.parametrize(
    ("answer", "way", "title"),
    [
        (by_page(0), query("page"), None),
        (by_page(1, clamps=True), query("page"), None),
        (by_cursor(lambda start, size: start + size), query("cursor", TEXT), None),
        (
            by_cursor(lambda start, size: start + size + 1),
            query("cursor", TEXT),
            "the pages skip a row",
        ),
        (by_cursor(lambda start, size: start), query("cursor", TEXT), "the pages never end"),
        (lambda rows, asked: rows, query("offset"), "a page ignores its limit"),
        (
            lambda rows, asked: by_page(0)(rows, {"page": 1} | asked),
            query("page"),
            "the pages skip a row",
        ),
    ],
)
def test_pages(answer, way, title):
    assert titles_with(answer, query("limit"), way) == [title] * bool(title)


def test_a_list_that_others_write_to_is_not_judged():
    site = Site()
    answer = with_strangers()
    site.route("GET /events", parameters=[query("limit"), query("offset")])(
        lambda call: (200, answer([], {k: int(v) for k, v in call.query.items() if v.isdecimal()}))
    )
    assert checked(site, "--token", "token-of-first").findings("warning") == []


def filtered(rows, asked):
    rows = [row for row in rows if str(asked.get("title", "")) in str(row["title"])]
    rows = [row for row in rows if str(asked.get("q", "")) in str(row["title"])]
    rows = [row for row in rows if row["size"] >= asked.get("min_size", 0)]
    order = asked.get("sort", "id")
    return sorted(rows, key=lambda row: row[order.lstrip("-")], reverse=order[0] == "-")


PARAMETERS = [
    query("title", TEXT),
    query("q", TEXT),
    query("min_size"),
    query("sort", TEXT | {"enum": ["size", "-size", "title"]}),
    query("expand", TEXT),
]


def test_filters_and_sorts_that_work_are_no_finding():
    assert titles_with(filtered, *PARAMETERS) == []


def test_each_that_changes_nothing_is_found():
    ignored = ["filter min_size", "filter q", "filter title", "sort sort"]
    titles = titles_with(lambda rows, asked: rows, *PARAMETERS)
    assert sorted(titles) == [f"the {name} changes nothing" for name in ignored]
