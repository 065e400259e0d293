"""Who may do what, on APIs that are right and on APIs with one rule missing."""

from pathlib import Path

import pytest

from support.cli import rubric
from support.serving import serve
from support.site import FORBIDDEN, GONE, Site, anybody, checked, logic, users_file
from support.tiny import fields
from support.watched import report_of


def with_users(site, *flags, names=(), **more):
    return checked(site, "--users", users_file(*names), *flags, **more)


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_a_route_that_forgets_the_owner_is_found(method):
    site = Site()
    site.kind("/notes", may={method: anybody})
    assert logic(with_users(site)) == [("cross_user_access", f"{method} /notes/{{id}}")]


def test_a_list_that_shows_what_its_read_hides_is_found():
    site = Site()
    site.kind("/notes", listed=anybody)
    assert logic(with_users(site)) == [("cross_user_access", "GET /notes")]


def test_posts_that_all_read_and_like_and_a_wiki_that_all_edit_are_no_finding():
    site = Site()
    site.kind("/posts", may={"GET": anybody, "POST": anybody}, listed=anybody, refusal=FORBIDDEN)
    site.route("POST /posts/{id}/like", numbers=["id"])(
        site.on_row("GET", lambda call, row: (200, {}))
    )
    site.kind("/pages", may=dict.fromkeys(["GET", "PUT", "DELETE"], anybody), listed=anybody)
    report = with_users(site)
    assert logic(report) == []
    assert report.endpoints["PUT /posts/{id}"]["access"]["member"] == "own"
    assert report.endpoints["PUT /pages/{id}"]["access"]["member"] == "yes"


def test_a_delete_that_only_archives_is_no_refusal_that_makes_a_wiki_private():
    site = Site()
    rows = site.kind("/pages", may=dict.fromkeys(("GET", "PUT"), anybody), listed=anybody)
    archived = set()
    site.reroute("DELETE /pages/{id}", status=202, numbers=["id"])(
        lambda call: (
            (202, archived.add(call.path["id"]) or {}) if int(call.path["id"]) in rows else GONE
        )
    )
    with serve(site) as url:
        report = report_of("fuzz", url, "--users", users_file(), "--requests", 1)
    assert archived
    assert logic(report) == []


def test_a_2xx_that_did_nothing_is_a_refusal_and_the_row_is_still_deleted():
    site = Site()
    rows = site.kind("/notes")

    @site.reroute("DELETE /notes/{id}", status=204, numbers=["id"])
    def delete(call):
        if rows.get(int(call.path["id"]), {}).get("owner") == call.user:
            del rows[int(call.path["id"])]
        return 204, {}

    report = with_users(site)
    assert logic(report) == []
    assert report.endpoints["DELETE /notes/{id}"]["access"]["member"] == "own"


def catalogue(site, open_to_all=""):
    def admins(call, row):
        return site.is_admin(call)

    may = dict.fromkeys(["POST", "PUT", "DELETE"], admins) | {"GET": anybody, open_to_all: anybody}
    site.kind("/products", may=may, listed=anybody, refusal=FORBIDDEN)


@pytest.mark.parametrize("names", [(), ("boss", "first")])
def test_a_delete_whose_siblings_are_for_admins_is_found(names):
    site = Site()
    catalogue(site, "DELETE")
    assert logic(with_users(site, names=names)) == [("role_bypass", "DELETE /products/{id}")]


@pytest.mark.parametrize(
    ("summary", "is_marked"),
    [
        ("Totals of all users (admin only)", True),
        ("Requires the admin role.", True),
        ("Admins see everything, and others their own totals.", False),
        ("Only admins can see the totals.", True),
        ("Only admins or the owner may see the details.", False),
        ("Totals. The `all` parameter is for admins only.", False),
        ("Lists totals. Creating them requires the admin role.", False),
    ],
)
def test_the_documents_words_mark_an_operation(summary, is_marked):
    site = Site()
    site.route("GET /totals", summary=summary)(lambda call: (200, {"sum": 3}))
    assert logic(with_users(site)) == [("role_bypass", "GET /totals")] * is_marked


def test_load_goes_as_the_admin_where_the_main_user_is_refused():
    site = Site()
    catalogue(site)
    report = with_users(site, command="run")
    statuses = {name: it["status"] for name, it in report.endpoints.items() if "/products" in name}
    assert set(statuses.values()) == {"PASSED"}
    assert report.endpoints["POST /products"]["access"] == {
        "member": "no",
        "admin": "yes",
        "anonymous": "no",
    }
    assert logic(report) == []


def test_rows_that_only_the_admin_can_delete_are_deleted():
    site = Site()

    def owner_or_admin(call, row):
        return row["owner"] == call.user or site.is_admin(call)

    may = {"GET": owner_or_admin, "DELETE": lambda call, row: site.is_admin(call)}
    site.kind("/tickets", may=may, refusal=FORBIDDEN)
    assert logic(with_users(site)) == []


def test_where_each_user_has_their_own_numbers_and_settings_theirs_are_left_alone():
    site = Site()
    notes = site.tables["notes"] = {"first": {}, "second": {}, "boss": {}}
    for user in ("second", "boss"):
        notes[user] |= {str(n): {"id": n, "title": f"kept {n}"} for n in range(1, 200)}
    themes = site.tables["themes"] = {user: {"theme": f"of {user}"} for user in notes}

    def store(call, key):
        notes[call.user][key] = {"id": int(key), "title": call.body.get("title")}
        return notes[call.user][key]

    def existing(work):
        return lambda call: (
            work(call, call.path["id"]) if call.path["id"] in notes[call.user] else GONE
        )

    site.route("GET /notes")(lambda call: (200, list(notes[call.user].values())))
    site.route("POST /notes", fields("title"), 201)(
        lambda call: (201, store(call, str(max(map(int, notes[call.user]), default=0) + 1)))
    )
    site.route("GET /notes/{id}", numbers=["id"])(
        existing(lambda call, key: (200, notes[call.user][key]))
    )
    site.route("PUT /notes/{id}", fields("title"), numbers=["id"])(
        existing(lambda call, key: (200, store(call, key)))
    )
    site.route("DELETE /notes/{id}", status=204, numbers=["id"])(
        existing(lambda call, key: (204, notes[call.user].pop(key)))
    )
    site.route("GET /preferences")(lambda call: (200, themes[call.user]))
    site.route("PUT /preferences", fields("theme"))(
        lambda call: (200, themes[call.user].update(call.body) or {})
    )
    assert logic(with_users(site)) == []


def test_a_difference_from_what_is_intended_is_an_error_either_way():
    site = Site()
    site.kind("/notes", may={"GET": anybody, "PUT": anybody})
    Path("rubric.toml").write_text(
        '[endpoints."GET /notes/{id}"]\naccess = { Member = "yes" }\n'
        '[endpoints."PUT /notes/{id}"]\naccess = { member = "own", anonymous = "no" }\n'
        '[endpoints."DELETE /notes/{id}"]\naccess = { admin = "yes" }\n'
        '[endpoints."GET /notes"]\naccess = { member = "own" }\n'
    )
    with serve(site) as url:
        report = with_users(site, url=url)
        assert logic(report) == [
            ("access_mismatch", f"{it} /notes/{{id}}") for it in ("DELETE", "PUT")
        ]
        assert "own (meant: yes)" in report.result.out
        assert "2 reproduced" in rubric("replay", report.path, "--users", "users.csv").out


def test_an_intention_that_could_not_be_tested_fails_and_an_unknown_role_is_refused():
    site = Site()
    site.kind("/notes")
    Path("rubric.toml").write_text('[endpoints."GET /notes/{id}"]\naccess = { member = "own" }\n')
    with serve(site) as url:
        report = with_users(site, names=["first"], command="run", url=url)
        assert "GET /notes/{id} as member could not be tested" in " ".join(report["reasons"])
        result = rubric("run", url, "--users", users_file("boss"))
    assert (result.code, "no user has the role 'member'" in result.text) == (2, True)


def test_with_one_user_the_report_says_what_was_not_checked():
    site = Site()
    site.kind("/notes", may={"GET": anybody})
    report = checked(site, "--username", "first", "--password", "first-secret")
    assert "cross_user_access" in report["unchecked"][0]
    assert "give --users FILE" in report.result.out


@pytest.mark.parametrize("documented", [True, False])
def test_a_refused_user_is_named_with_their_line_before_any_write(documented):
    site = Site()
    site.kind("/notes")
    site.document["security"] = site.document["security"] if documented else []
    Path("users.csv").write_text("token\ntoken-of-first\n\ntoken-of-nobody\n")
    with serve(site) as url:
        result = rubric("run", url, "--users", "users.csv")
    assert (result.code, "User 2 (users.csv, line 4)" in result.text) == (2, True)
    assert "token-of" not in result.text
    assert next(site.numbers) == 103


def test_a_change_that_is_made_before_the_refusal_is_found():
    site = Site()
    site.kind("/notes", may={"PUT": anybody})

    def update(call, row):
        row["title"] = call.body.get("title")
        return (200, row) if row["owner"] == call.user else GONE

    site.reroute("PUT /notes/{id}", fields("title"), numbers=["id"])(site.on_row("PUT", update))
    with serve(site) as url:
        report = with_users(site, url=url)
        assert logic(report) == [("cross_user_access", "PUT /notes/{id}")]
        assert "1 reproduced" in rubric("replay", report.path, "--users", "users.csv").out
        Path("users.csv").write_text(Path("users.csv").read_text().replace("member", "admin"))
        assert "was member in the run" in rubric("replay", report.path, "--users", "users.csv").out


def test_a_row_that_is_reached_through_a_parent_of_ones_own_is_found():
    site = Site()
    projects, tasks = site.kind("/projects"), {}

    def under_own(work):
        def handler(call):
            project = projects.get(int(call.path["pid"])) if call.path["pid"].isdecimal() else None
            is_there = "id" not in call.path or call.path["id"] in tasks
            return work(call) if project and project["owner"] == call.user and is_there else GONE

        return handler

    def create(call):
        key = str(next(site.numbers))
        return 201, tasks.setdefault(key, {"id": int(key), "title": call.body.get("title")})

    item = {"numbers": ["pid", "id"]}
    site.route("POST /projects/{pid}/tasks", fields("title"), 201, **item)(under_own(create))
    read = under_own(lambda call: (200, tasks[call.path["id"]]))
    site.route("GET /projects/{pid}/tasks/{id}", **item)(read)
    delete = under_own(lambda call: (204, tasks.pop(call.path["id"])))
    site.route("DELETE /projects/{pid}/tasks/{id}", status=204, **item)(delete)
    found = [endpoint for _, endpoint in logic(with_users(site))]
    assert found == ["DELETE /projects/{pid}/tasks/{id}", "GET /projects/{pid}/tasks/{id}"]
    assert tasks == {}


def test_a_checkout_is_not_sent_as_a_user_whose_cart_holds_rows():
    site = Site()
    catalogue(site)
    cart = site.kind("/cart/lines")
    del cart[min(cart)]  # the main user's is empty
    orders = site.kind("/orders")
    body = fields("title", "product_id", product_id={"type": "integer"})

    @site.reroute("POST /orders", body, 201, description="Places an order, and empties the cart.")
    def checkout(call):
        if call.body.get("product_id") not in site.tables["/products"]:
            return GONE
        for key in [key for key, line in cart.items() if line["owner"] == call.user]:
            del cart[key]
        key = next(site.numbers)
        return 201, orders.setdefault(key, {**call.body, "id": key, "owner": call.user})

    report = with_users(site, "--include", "/orders|GET /cart/lines$")
    assert report.endpoints["POST /orders"]["access"] == {"member": "yes", "anonymous": "no"}
    assert report.endpoints["GET /orders/{id}"]["access"]["admin"] == "own or no"
