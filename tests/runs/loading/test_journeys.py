"""Journeys, against a server that checks owner and order."""

import copy
import re
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.cli import rubric
from support.serving import serve
from support.shop import BUY, Shop, loaded
from support.site import GONE
from support.tiny import NUMBER, Tiny, crud, fields
from support.watched import Watched, report_of


@pytest.mark.parametrize("flags", ["--workers 1", "--workers 2", "--rate 400"])
def test_eight_users_each_take_their_own_carts_through_the_steps_in_order(flags):
    shop = Shop(users=8)
    report = loaded(shop, BUY, "--requests", 480, "--concurrency", 8, *flags.split())
    journey = report.journeys["buy"]
    assert (journey["started"], journey["completed"], journey["broke_off"]) == (160, 160, {})
    assert report["suite_result"] == "SUITE PASSED"
    assert [it["status_2xx"] for it in report["endpoints"]] == [160, 160, 160]
    assert report.endpoints["POST /carts/{cart_id}/pay"]["distinct_keys"] == 160
    assert len(shop.paid) == 8
    assert min(shop.paid.values()) >= 8


def test_a_failed_step_ends_its_journey_and_every_report_says_where():
    shop, turns = Shop(), count(1)

    def lock(call, cart):
        return shop.lock(call, cart) if next(turns) % 2 else (503, {})

    shop.on_cart("POST /carts/{cart_id}/lock", None, lock)
    files = "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md"
    report = loaded(shop, BUY, "--requests", 120, *files)
    journey, step = report.journeys["buy"], "POST /carts/{cart_id}/lock"
    assert (journey["status"], journey["completed"]) == ("FAILED", 20)
    assert journey["broke_off"] == {step: 20}
    assert report.endpoints["POST /carts/{cart_id}/pay"]["requests"] == 20
    assert "1 journey FAILED" in report["reasons"]
    for text in (report.result.text, Path("r.html").read_text(), Path("r.md").read_text()):
        assert "20 of 40 break off" in text
    failure = ElementTree.parse("r.xml").find(".//testcase[@name='journey buy']/failure")
    assert step in failure.get("message")


def test_steps_in_an_order_that_cannot_work_fail_the_run():
    settings = BUY.replace("/lock", "/x").replace("/pay", "/lock").replace("/x", "/pay")
    report = loaded(Shop(), settings, "--requests", 30)
    assert report.journeys["buy"]["broke_off"] == {"POST /carts/{cart_id}/pay": 10}
    assert report["suite_result"] == "SUITE FAILED"


def test_weights_set_the_mix_and_a_listed_row_flows_into_later_steps():
    shop = Shop()
    settings = """
        [[journeys]]
        name = "browse"
        weight = 3
        steps = ["GET /products", "GET /products/{id}"]

        [[journeys]]
        name = "buy"
        steps = [
          "GET /products",
          { endpoint = "POST /carts", body = { note = "a gift" } },
          { endpoint = "POST /carts/{id}/lines", feeds = { quantity = { one_of = [7, 8] } } },
          "DELETE /carts/{id}",
        ]
    """
    report = loaded(shop, settings, "--requests", 400)
    assert [it["completed"] for it in report["journeys"]] == [120, 40], report.result.text
    assert report.endpoints["GET /products/{id}"]["distinct_keys"] > 30
    assert set(shop.notes[-40:]) == {"a gift"}
    assert {line["quantity"] for line in shop.lines[-40:]} == {7, 8}
    assert len({line["product_id"] for line in shop.lines[-40:]}) > 15
    assert report["summary"]["cleanup_requests"] < 30  # the journey has deleted its own


def test_a_journey_never_changes_a_row_that_a_list_gave_it():
    settings = '[[journeys]]\nname = "tidy"\nsteps = ["GET /carts", "DELETE /carts/{id}"]'
    report = loaded(Shop(), settings, "--requests", 20)
    assert report.journeys["tidy"]["status"] == "SKIPPED"
    assert "existing row" in report.journeys["tidy"]["reason"]
    assert report["suite_result"] == "SUITE FAILED"


def test_think_time_counts_in_a_journey_and_not_in_its_requests():
    settings = BUY + 'think = "100ms-120ms"\nthreshold = "p50<150"'
    report = loaded(Shop(), settings, "--duration", "1s", "--concurrency", 4)
    journey = report.journeys["buy"]
    assert journey["p50_ms"] >= 200
    assert 0 < journey["completed"] <= journey["started"] <= 16
    assert (journey["status"], journey["broke_off"]) == ("DEGRADED", {})
    assert {it["status"] for it in report["endpoints"]} == {"PASSED"}


def test_an_id_in_an_answer_and_a_cookie_reach_the_next_step():
    api, visits, numbers = Tiny(), {}, count(1)

    @api.route("GET /welcome")
    def start(call):
        key = f"v{next(numbers)}"
        visits[key] = f"ticket-{key}"
        return 200, {"ticket_id": visits[key]}, {"set-cookie": f"visit={key}; Path=/"}

    @api.route("GET /tickets/{id}")
    def ticket(call):
        own = visits.get(call.headers.get("cookie", "").removeprefix("visit="))
        return (200, {"id": own}) if own == call.path["id"] else GONE

    steps = 'steps = ["GET /welcome", "GET /tickets/{id}"]'
    Path("rubric.toml").write_text(f'[[journeys]]\nname = "visit"\n{steps}')
    with serve(api) as url:
        report = report_of("run", url, "--requests", 100)
    assert (report["journeys"][0]["completed"], report["suite_result"]) == (50, "SUITE PASSED"), (
        report.result.text
    )


def test_each_step_sends_the_edit_token_that_its_row_has_then():
    api = Tiny()
    rows, versions = crud(api, "/notes"), {}
    match = {"name": "If-Match", "in": "header", "required": True, "schema": {"type": "string"}}

    def tagged(key):
        return 200, rows[key], {"etag": f'"{key}-{versions.get(key, 0)}"'}

    api.reroute("GET /notes/{id}", numbers=["id"])(
        lambda call: tagged(call.path["id"]) if call.path["id"] in rows else GONE
    )

    @api.reroute("PUT /notes/{id}", fields("name"), numbers=["id"], parameters=[match])
    def update(call):
        if (key := call.path["id"]) not in rows:
            return GONE
        if call.headers.get("if-match") != tagged(key)[2]["etag"]:
            return 412, {"error": "the ETag does not match"}
        versions[key] = versions.get(key, 0) + 1
        return tagged(key)

    steps = 'steps = ["POST /notes", "PUT /notes/{id}", "PUT /notes/{id}"]'
    Path("rubric.toml").write_text(f'[[journeys]]\nname = "edit"\n{steps}')
    with serve(api) as url:
        report = report_of("run", url, "--requests", 60, "--no-races")
    assert (report["journeys"][0]["completed"], rows) == (20, {})


def in_steps(api, *journeys, flags=("--requests", 90)):
    tables = (f'[[journeys]]\nname = "j{n}"\nsteps = {steps}' for n, steps in enumerate(journeys))
    Path("rubric.toml").write_text("\n".join(tables))
    with serve(api) as url:
        return report_of("run", url, "--no-races", *flags)


def with_checkout():
    api, keys = Tiny(), count(6)
    carts = crud(api, "/carts")
    orders = crud(api, "/orders", {str(n): {"id": n, "name": f"old {n}"} for n in range(1, 6)})
    del api.document["paths"]["/orders"]["post"]

    @api.route("POST /carts/{id}/checkout", numbers=["id"])
    def checkout(call):
        if (cart := carts.pop(call.path["id"], None)) is None:
            return GONE
        key = next(keys)
        orders[str(key)] = cart | {"id": key}
        return 200, {"order_id": key}

    return api, orders


@pytest.mark.parametrize("later", [[], ["PUT /orders/{id}"]])
def test_the_order_that_a_checkout_makes_is_the_journeys_own(later):
    api, orders = with_checkout()
    before = copy.deepcopy(orders)
    report = in_steps(api, ["POST /carts", "POST /carts/{id}/checkout", *later])
    assert (orders, report["suite_result"], report["leftovers"]) == (before, "SUITE PASSED", [])


def with_leads(old, shown=lambda row: True):
    """Accepting a lead makes a customer, unless one has that company already."""
    api, customers = Tiny(), {str(n): {"id": n, "company": f"firm {n}"} for n in range(1, old + 1)}
    leads, keys = crud(api, "/leads", body=fields("name", "company")), count(old + 1)
    crud(api, "/customers", customers)
    del api.document["paths"]["/customers"]["post"]

    @api.reroute("GET /customers", parameters=[{"name": "offset", "in": "query", "schema": NUMBER}])
    def page(call):
        return 200, [*filter(shown, customers.values())][int(call.query.get("offset", 0)) :][:50]

    @api.route("POST /leads/{id}/accept", numbers=["id"])
    def accept(call):
        company = leads[call.path["id"]]["company"]
        if company == "firm 3":
            return 200, {"customer_id": 3, "created": False}
        key = next(keys)
        customers[str(key)] = {"id": key, "company": company}
        return 200, {"customer_id": key, "created": True}

    return api, customers


def test_a_hidden_row_that_an_action_answers_with_is_not_the_journeys_own():
    api, customers = with_leads(6, lambda row: row["id"] != 3)
    before, firms = copy.deepcopy(customers), [*(f"new {n}" for n in range(29)), "firm 3"]
    step = f"{{ endpoint = 'POST /leads', feeds.company.one_of = {firms} }}"
    in_steps(api, f"[{step}, 'POST /leads/{{id}}/accept']", flags=("--requests", 200))
    assert customers == before


def test_rows_that_an_action_adds_to_a_long_list_are_deleted():
    api, customers = with_leads(1500)
    report = in_steps(api, ["POST /leads", "POST /leads/{id}/accept"])
    assert (len(customers), report["leftovers"]) == (1500, [])


def test_without_a_journey_those_orders_are_named():
    api, _ = with_checkout()
    with serve(api) as url:
        report = report_of("run", url, "--exclude", "^PUT", "--no-races", "--requests", 40)
    assert "more rows in GET /orders" in str(report["leftovers"])


def test_rows_of_a_session_with_no_login_are_deleted_with_its_cookie():
    api, drafts, keys = Tiny(), {}, count(1)

    @api.route("POST /drafts", fields("title"), 201)
    def create(call):
        key = next(keys)
        session = call.headers.get("cookie", f"sid=s{key}")
        drafts[session, str(key)] = {"id": key, **call.body}
        return 201, drafts[session, str(key)], {"set-cookie": f"{session}; Path=/"}

    for method, take in (("GET", drafts.get), ("DELETE", drafts.pop)):
        api.route(f"{method} /drafts/{{id}}", numbers=["id"])(
            lambda call, take=take: (
                (200, row)
                if (row := take((call.headers.get("cookie"), call.path["id"]), None))
                else GONE
            )
        )
    report = in_steps(api, ["POST /drafts", "GET /drafts/{id}"])
    assert (drafts, report["suite_result"]) == ({}, "SUITE PASSED")


def test_a_browsing_journey_keeps_off_the_rows_that_others_delete():
    api = Tiny()
    rows = crud(api, "/posts", {str(n): {"id": n, "name": f"old {n}"} for n in range(1, 32)})
    api.reroute("GET /posts")(lambda call: (200, list(rows.values())[::-1][:21]))
    write = ["POST /posts", "DELETE /posts/{id}", "GET /posts", "GET /posts/{id}"]
    report = in_steps(api, ["GET /posts", "GET /posts/{id}"], write, flags=("--requests", 600))
    assert [it["broke_off"] for it in report["journeys"]] == [{}, {}]


@pytest.mark.parametrize("journeys", [[], [["GET /mails", "GET /mails/{id}"]]])
def test_an_inbox_keeps_its_unread_mail(journeys):
    api, mails = Tiny(), {str(n): {"id": n, "read": n < 80} for n in range(1, 100)}
    api.route("GET /mails")(lambda call: (200, list(mails.values())))
    api.route("GET /mails/{id}", numbers=["id"])(
        lambda call: (200, mails[call.path["id"]].update(read=True) or mails[call.path["id"]])
    )
    in_steps(api, *journeys, flags=("--requests", 300))
    assert sum(not mail["read"] for mail in mails.values()) == 19


def test_capacity_counts_journeys():
    flags = "--max-rate", 20, "--duration", "4s"
    report = loaded(Shop(), BUY, *flags, command="capacity")
    assert report["capacity"]["max_rate"] == 20
    assert "20 journeys a second" in report["capacity"]["reason"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ('"POST /cart"', "the document has no endpoint 'POST /cart'"),
        ('"carts"', "is not an endpoint"),
        ('"POST /carts/{id}/pay"', "no earlier step gives the cart_id"),
        ('{ endpoint = "GET /carts", params = { x = 1 } }', "has no parameter 'x'"),
        ('{ endpoint = "GET /carts", param = 1 }', "Unknown setting param"),
        ('{ endpoint = "GET /carts", think = "soon" }', "Bad value for think"),
    ],
)
def test_a_bad_step_is_refused_with_its_line_before_anything_is_sent(step, said):
    watched = Watched(Shop())
    second = f'[[journeys]]\nname = "other"\nsteps = [\n  "GET /products",\n  {step},\n]'
    Path("rubric.toml").write_text(BUY + second)
    with serve(watched) as url:
        result = rubric("run", url, "--users", "users.csv")
    assert (result.code, watched.log) == (2, [])
    assert said in result.text
    assert "rubric.toml, line 9" in result.text


def test_the_journeys_that_init_proposes_work_as_they_stand():
    shop = Shop()
    with serve(shop) as url:
        assert rubric("init", url).code == 0
    proposed = Path("rubric.toml").read_text().partition("sends the journeys alone.")[2]
    assert "POST /carts/{cart_id}/lock" in proposed
    report = loaded(
        shop,
        re.sub(r"(?m)^# (think.*)?", "", proposed),
        "--requests",
        60,
        "--journey",
        "new-cart",
        "--journey",
        "browse-product",
    )
    assert {it["name"]: it["status"] for it in report["journeys"]} == {
        "new-cart": "PASSED",
        "browse-product": "PASSED",
    }


def test_no_journey_is_sent_when_none_is_asked_for():
    report = loaded(Shop(), BUY, "--journey", "none", "--include", "GET /products$")
    assert (report["journeys"], list(report.endpoints)) == ([], ["GET /products"])
