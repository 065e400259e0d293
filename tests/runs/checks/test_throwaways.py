"""Users that a run signs up for itself."""

import time

import pytest

from support.cli import rubric, started
from support.serving import serve
from support.site import FORBIDDEN, GONE, Site, anybody, checked, logic
from support.tiny import TEXT, fields
from support.watched import report_of

LOGIN = ("--username", "first", "--password", "first-secret")


def with_sign_up(deleted_at="/me", sticks=("bio",)):
    site = Site()

    def shown(name):
        return {"bio": "", **{k: v for k, v in site.accounts[name].items() if k != "password"}}

    @site.route("POST /signup", fields("username", "password"), 201, security=[])
    def sign_up(call):
        name, password = call.body.get("username"), call.body.get("password")
        if not isinstance(name, str) or not name.isalnum() or name in site.accounts:
            return 409, {"error": "username is taken"}
        site.accounts[name] = {
            "id": next(site.numbers),
            "username": name,
            "password": password,
            "role": "member",
        }
        return 201, shown(name)

    @site.route("PATCH /me", fields(bio=TEXT))
    def change(call):
        site.accounts[call.user] |= {name: call.body[name] for name in sticks if name in call.body}
        return 200, shown(call.user)

    def named(call):
        return next(
            (n for n, it in site.accounts.items() if str(it["id"]) == call.path["id"]), None
        )

    site.route("GET /me")(lambda call: (200, shown(call.user)))
    if deleted_at == "/me":
        site.route("DELETE /me", status=204)(lambda call: (204, site.accounts.pop(call.user)))
    else:
        site.route("GET /users/{id}", numbers=["id"])(
            lambda call: (200, shown(named(call))) if named(call) else GONE
        )
        site.route("DELETE /users/{id}", status=204, numbers=["id"])(
            lambda call: (
                FORBIDDEN
                if not deleted_at
                else (204, site.accounts.pop(named(call)))
                if named(call)
                else GONE
            )
        )
    return site


@pytest.mark.parametrize(("deleted_at", "login"), [("/me", LOGIN), ("/users", LOGIN), ("/me", ())])
def test_they_show_what_one_user_cannot_and_are_deleted(deleted_at, login):
    site = with_sign_up(deleted_at)
    site.kind("/notes", may={"GET": anybody})
    report = checked(site, *login)
    open_to_all = ["DELETE /users/{id}"] * (deleted_at == "/users") + ["GET /notes/{id}"]
    assert logic(report) == [("cross_user_access", endpoint) for endpoint in open_to_all]
    assert not any("cross_user_access" in text for text in report["unchecked"])
    assert "Rb7!" not in report.path.read_text() + report.result.text


def test_only_they_change_their_own_account_and_the_finding_replays():
    site = with_sign_up(sticks=("bio", "role"))
    before = site.state()
    with serve(site) as url:
        report = checked(site, *LOGIN, url=url)
        assert logic(report) == [("mass_assignment", "PATCH /me")]
        assert "$RUBRIC_AUTH_TOKEN_THROWAWAY_" in report.findings("error")[0]["curl"]
        assert "1 reproduced" in rubric("replay", report.path, *LOGIN).out
    assert site.state() == before
    with serve(with_sign_up()) as url:
        assert "1 fixed" in rubric("replay", report.path, *LOGIN, "--url", url).out


def test_where_an_account_cannot_be_deleted_one_is_made_and_named():
    site = with_sign_up(deleted_at="")
    with serve(site) as url:
        report = report_of("fuzz", url, *LOGIN, "--requests", 1)
    assert len(site.accounts) == 4
    assert "1 user from POST /signup" in report["leftovers"][0]
    assert "could not be deleted" in report["unchecked"][0]


def test_a_login_that_stays_the_main_users_deletes_nothing():
    """Here a header that is named like no credential says who the user is."""
    site = with_sign_up()
    site.reroute("GET /me")(lambda call: (200, {"id": 1, "username": "first"}))
    site.reroute("DELETE /me", status=204)(lambda call: (204, site.accounts.pop("first")))
    with serve(site) as url:
        report_of("fuzz", url, *LOGIN, "--requests", 1)
    assert "first" in site.accounts


def test_what_they_share_with_others_is_neither_changed_nor_deleted():
    site = with_sign_up()
    company = site.tables["company"] = {"id": 1, "name": "Acme"}
    for path in ("/account", "/me/company"):
        site.route(f"GET {path}")(lambda call: (200, {**company, "username": call.user}))
    site.route("PATCH /me/company", fields(name=TEXT))(
        lambda call: (200, company.update(call.body) or company)
    )
    site.route("DELETE /account", status=204)(lambda call: (204, company.clear()))
    site.document["paths"] = dict(sorted(site.document["paths"].items()))
    assert logic(checked(site, *LOGIN)) == []


def test_cleanup_deletes_their_rows_and_accounts_after_a_kill():
    site = with_sign_up()
    rows = site.kind("/notes")
    before = site.state()
    with serve(site) as url:
        with started("fuzz", url, "--duration", "60s") as process:
            while len(rows) < 6 and process.poll() is None:
                time.sleep(0.01)
        assert len(site.accounts) > 3
        result = rubric("cleanup")
        assert result.code == 0, result.text
    assert site.state() == before
