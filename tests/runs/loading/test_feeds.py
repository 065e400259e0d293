"""The user's own values: how they are drawn, and that a fed ID meets the guard."""

import copy
from collections import Counter
from pathlib import Path

import pytest

from support.cli import rubric
from support.serving import serve
from support.shop import Shop, loaded, tracker
from support.tiny import FLAG, NUMBER, Tiny, crud, fields
from support.watched import Watched, report_of

PEOPLE = """
[feeds]
name = { csv = "people.csv", draw = "once" }
age = { csv = "people.csv", column = "Years" }
member = { csv = "people.csv" }
"""


def people(rows=None):
    api, sent = Tiny(), []
    rows = crud(api, "/people", rows, fields("name", age=NUMBER, member=FLAG))
    create = next(handler for method, _, handler in api._routes if method == "POST")
    api.reroute("POST /people", fields("name", age=NUMBER, member=FLAG), 201)(
        lambda call: sent.append(call.body) or create(call)
    )
    return api, rows, sent


def run(api, settings, *flags):
    Path("rubric.toml").write_text(settings)
    with serve(api) as url:
        return report_of("run", url, *flags)


def write_people(count, separator=",", **how):
    lines = ["name,years,member", *(f"Zoë {n},{n},TRUE" for n in range(count))]
    Path("people.csv").write_text("\n".join(lines).replace(",", separator), **how)


@pytest.mark.parametrize(
    ("workers", "how"),
    [(1, {}), (3, {"separator": ";", "encoding": "utf-8-sig", "newline": "\r\n"})],
)
def test_a_row_stays_together_and_is_used_once_over_all_workers(workers, how):
    api, rows, sent = people()
    write_people(140, **how)
    report = run(api, PEOPLE, "--include", "^POST", "--requests", 120, "--workers", workers)
    assert (report["suite_result"], rows) == ("SUITE PASSED", {})
    assert all(
        body == {"name": f"Zoë {body['age']}", "age": body["age"], "member": True} for body in sent
    )
    assert len({body["age"] for body in sent}) == len(sent) > 120


def test_a_feed_that_runs_out_in_a_run_by_time_ends_and_fails_it():
    api, rows, _ = people()
    write_people(40)
    report = run(api, PEOPLE, "--include", "^POST", "--duration", "20s")
    assert "ran out after its 40 rows" in report["reasons"][0]
    assert (report["summary"]["duration_seconds"] < 19, rows) == (True, {})


@pytest.mark.parametrize(
    ("draw", "least_keys", "top_share"),
    [("turn", 100, (0.2, 0.22)), ("random", 95, (0.2, 0.35)), ("skewed", 40, (0.7, 0.9))],
)
def test_how_a_range_is_drawn(draw, least_keys, top_share):
    shop = Shop()
    settings = f'feeds.id = {{ range = [101, 200], draw = "{draw}" }}'
    report = loaded(shop, settings, "--include", "/products/", "--requests", 800, "--workers", 2)
    read = Counter({key: count for key, count in shop.read.items() if key > 100})
    assert least_keys <= report["endpoints"][0]["distinct_keys"] <= len(read) <= 100
    assert top_share[0] <= sum(n for _, n in read.most_common(20)) / read.total() <= top_share[1]


def test_a_feed_for_every_operation_is_read_while_writes_go_to_the_runs_own_rows():
    kept = {str(n): {"id": n, "name": f"kept {n}"} for n in range(1, 31)}
    api, rows, _ = people(dict(kept))
    report = run(api, "feeds.id = { range = [1, 30] }", "--requests", 200, "--no-races")
    assert report.endpoints["GET /people/{id}"]["distinct_keys"] == 30
    assert (rows, {it["status"] for it in report["endpoints"]}) == (kept, {"PASSED"})


@pytest.mark.parametrize(
    ("endpoint", "feed"),
    [
        ("DELETE /people/{id}", "id = { range = [1, 30] }"),
        ("PUT /people/{id}", "id = { one_of = [2000000001, 3] }"),
        (
            "POST /people",
            f"name = {{ one_of = {[*(f'new {n}' for n in range(60)), 'kept 7']} }}",
        ),
    ],
    ids=["delete", "update", "upsert"],
)
def test_a_write_is_not_sent_if_any_row_of_its_feed_could_reach_an_existing_one(endpoint, feed):
    kept = {str(n): {"id": n, "name": f"kept {n}"} for n in range(1, 32)}
    api, rows, _ = people({key: dict(row) for key, row in kept.items()})
    create = api._routes[0][2]

    @api.reroute("POST /people", fields("name", age=NUMBER), 201)
    def upsert(call):
        same = [row for row in rows.values() if row["name"] == call.body["name"]]
        return (200, same[0].update(call.body, again=True) or same[0]) if same else create(call)

    report = run(api, f'[endpoints."{endpoint}".feeds]\n{feed}', "--requests", 400, "--no-races")
    assert rows == kept
    assert report.endpoints[endpoint]["status"] == "SKIPPED"
    assert "existing row" in report.endpoints[endpoint]["reason"]


@pytest.mark.parametrize("is_upsert", [False, True])
def test_where_a_list_shows_only_some_rows_the_server_must_show_that_a_name_is_no_key(is_upsert):
    kept = {str(n): {"id": n, "name": f"kept {n}"} for n in range(1, 81)}
    api, rows, sent = people({key: dict(row) for key, row in kept.items()})
    create = api._routes[0][2]

    @api.reroute("POST /people", fields("name", age=NUMBER), 201)
    def upsert(call):
        same = [row for row in rows.values() if row["name"] == call.body["name"] and is_upsert]
        return (200, same[0].update(call.body, again=True) or same[0]) if same else create(call)

    report = run(api, 'feeds.name = { one_of = ["fed", "kept 77"] }', "--include", "^POST")
    assert rows == kept
    assert report["endpoints"][0]["status"] == ("SKIPPED" if is_upsert else "PASSED"), (
        report.result.text
    )
    assert ("kept 77" in [body["name"] for body in sent]) is not is_upsert


def test_a_write_may_refer_to_fed_rows_where_it_could_to_listed_ones():
    shop = Shop()
    settings = '[endpoints."POST /carts/{cart_id}/lines".feeds]\nproduct_id = { range = [51, 90] }'
    loaded(shop, settings, "--include", "lines", "--requests", 80)
    assert {line["product_id"] for line in shop.lines} == set(range(51, 91))


@pytest.mark.parametrize(
    "settings",
    [
        'endpoints."DELETE /projects/{project}/issues/{number}".params.project = 4\n'
        'endpoints."PATCH /projects/{project}/issues/{number}".params.project = 5',
        'endpoints."POST /projects/{project}/issues".feeds.project.range = [1, 7]',
        "feeds.project.range = [1, 7]\n[[journeys]]\nname = 'j'\n"
        "steps = ['POST /projects/{p}/issues', 'PATCH /projects/{p}/issues/{n}']",
    ],
    ids=["pinned", "fed", "journey"],
)
def test_a_row_of_the_runs_own_is_changed_only_under_the_parent_that_it_was_made_in(settings):
    api, issues = tracker()
    before = copy.deepcopy(issues)
    report = run(api, settings, "--include", "issues", "--requests", 200, "--no-races")
    assert (issues, report["leftovers"]) == (before, [])
    assert {it["status"] for it in report["endpoints"]} == {"PASSED"}


def test_a_feed_may_hold_objects():
    api, sent = Tiny(), []
    api.route("POST /search", fields("near", near=fields(floor=NUMBER)))(
        lambda call: (200, sent.append(call.body["near"]) or [])
    )
    report = run(api, "feeds.near.one_of = [{ floor = 1 }, { floor = 2 }]")
    assert report["endpoints"][0]["distinct_keys"] == len({it["floor"] for it in sent}) == 2


def test_a_fed_password_reaches_no_report():
    api = Tiny()
    api.route("POST /checks", fields("password"))(lambda call: (500, {"said": str(call.body)}))
    Path("words.csv").write_text("password\n" + "\n".join(f"swordfish{n}x" for n in range(99)))
    report = run(api, 'feeds.password = { csv = "words.csv" }')
    assert report["findings"]
    assert "swordfish" not in report.path.read_text() + report.result.text


@pytest.mark.parametrize(
    ("feed", "said"),
    [
        ('age = { csv = "people.csv", column = "yeers" }', "has no column 'yeers'"),
        ('age = { csv = "people.csv", column = "name" }', "has no integer for age"),
        ('name = { csv = "people.csv", draw = "once" }', "needs 50 rows"),
        ('name = { csv = "absent.csv" }', "Cannot read absent.csv"),
        ("height = { range = [1, 9] }", "no operation has a parameter or field 'height'"),
        ("age = { one_of = [{ a = 1 }] }", "has no integer for age"),
        ("age = { range = [9, 1] }", "Bad value for range"),
        ("age = { range = [1, 9], one_of = [1] }", "Bad value for age"),
        ('age = { one_of = [1], draw = "often" }', "Bad value for draw"),
    ],
)
def test_a_bad_feed_is_refused_with_its_line_before_anything_is_sent(feed, said):
    watched = Watched(people()[0])
    write_people(20)
    Path("rubric.toml").write_text(f"[feeds]\n\n{feed}\n")
    with serve(watched) as url:
        result = rubric("run", url, "--include", "^POST", "--requests", 50)
    assert (result.code, watched.log) == (2, [])
    assert said in result.text
    assert "rubric.toml, line 3" in result.text


def test_a_pinned_delete_cleans_up_under_each_fed_parent():
    api, issues = tracker()
    before, at = copy.deepcopy(issues), "/projects/{project}/issues"
    pinned = "{ endpoint = '%s', params.project = 1 }"
    steps = ", ".join(pinned % it for it in (f"POST {at}", f"DELETE {at}/{{number}}"))
    settings = (
        f"[[journeys]]\nname = 'a'\nsteps = [{{ endpoint = 'POST {at}', "
        f"feeds.project.range = [1, 7] }}]\n[[journeys]]\nname = 'b'\nsteps = [{steps}]"
    )
    report = run(api, settings, "--requests", 200, "--no-races")
    assert (issues, report["leftovers"], report["suite_result"]) == (before, [], "SUITE PASSED")
