"""`rubric fuzz` on the sample shop, and what can be done with its report."""

import copy
import json
import re
import shutil
import subprocess

import pytest

from rubric.sample_api import PASSWORD, USERNAME, create_app
from support.cli import rubric
from support.serving import serve
from support.watched import Watched, report_of

LOGIN = ("--username", USERNAME, "--password", PASSWORD)
ADMIN = ("--username", "admin", "--password", "admin-password")
ORDERS = "POST /users/{user_id}/orders"
BUDGET = ("--requests", 75 * sum(map(len, create_app().openapi()["paths"].values())))


def rows(app):
    shop = app.state.shop
    tables = shop.users, shop.products, shop.orders, shop.addresses, shop.gift_cards
    return copy.deepcopy([table.rows for table in tables])


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    app = create_app()
    server, before = Watched(app), rows(app)
    with serve(server) as url:
        output = tmp_path_factory.mktemp("fuzzed") / "report.json"
        report = report_of("fuzz", url, *BUDGET, *LOGIN, output=output)
        report.log, report.peak, report.rows = list(server.log), server.peak, (before, rows(app))
        report.app = app
        yield report


def finding(report, endpoint, kind="server_error"):
    (found,) = [f for f in report["findings"] if (f["endpoint"], f["kind"]) == (endpoint, kind)]
    return found


def test_each_planted_fault_is_found_once_and_nothing_else(fuzzed):
    assert fuzzed.kinds("error", "warning") == [
        ("failed_write_applied", "PUT /gift-cards/{card_id}"),
        ("filter_ignored", "GET /addresses"),
        ("lost_write", "PATCH /addresses/{address_id}"),
        ("mass_assignment", "PUT /gift-cards/{card_id}"),
        ("not_idempotent", "POST /gift-cards"),
        ("pagination", "GET /gift-cards"),
        ("race", "POST /gift-cards/{card_id}/redeem"),
        ("race", "POST /products"),
        ("response_schema", "GET /products/{product_id}"),
        ("server_error", "POST /users"),
        ("server_error", ORDERS),
        ("slow_input", "GET /admin/customers"),
    ]
    assert fuzzed.result.code == 1


def test_every_operation_but_reset_and_an_administrators_is_reached(fuzzed):
    assert list(fuzzed.unreached()) == ["GET /admin/stats", "POST /reset"]
    assert not [seen for seen in fuzzed.log if seen.path == "/reset"]


def test_crashes_are_shrunk_to_the_one_value_that_causes_them(fuzzed):
    user, order = finding(fuzzed, "POST /users"), finding(fuzzed, ORDERS)
    assert user["cause"] == "fails when name is empty"
    assert json.loads(user["request"]["body"]).keys() == {"name", "email"}
    assert order["cause"].startswith("fails when quantity is ")
    # The note is the run's mark, by which an order that the crash left behind would be found.
    assert json.loads(order["request"]["body"]).keys() == {"product_id", "quantity", "note"}


def test_existing_rows_are_unchanged_and_nothing_is_left(fuzzed):
    before, after = fuzzed.rows
    assert after == before
    assert fuzzed["leftovers"] == []


def test_the_three_counts_add_up_to_the_servers_own(fuzzed):
    assert fuzzed.requests() == len(fuzzed.log)


def test_no_credential_is_written_or_shown(fuzzed):
    (token,) = {
        s.headers["authorization"] for s in fuzzed.log if s.path == "/me" and s.status == 200
    }
    for text in (fuzzed.path.read_text(), fuzzed.result.text):
        assert PASSWORD not in text
        assert token.split()[1] not in text


@pytest.mark.parametrize(("faults", "code"), [(True, 1), (False, 0)])
def test_replay_on_a_fresh_server_fails_while_the_fault_is_there(fuzzed, faults, code):
    app = create_app(faults=faults)
    before = rows(app)
    with serve(app) as url:
        # Those that rest on several answers have tests of their own.
        for found in (it for it in fuzzed.findings("error", "warning") if not it["evidence"]):
            result = rubric("replay", fuzzed.path, found["id"], "--url", url, *LOGIN)
            assert result.code == code, result.text
    assert rows(app) == before


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_commands_work_as_printed(fuzzed):
    def run(found):
        done = subprocess.run(["bash", "-c", found["curl"]], capture_output=True, text=True)
        return done.stdout

    for _ in range(2):
        for endpoint in ("POST /users", ORDERS):
            assert run(finding(fuzzed, endpoint)).startswith("HTTP/1.1 500")
        assert run(finding(fuzzed, "POST /products", "race")).split().count("201") > 1
    assert rows(fuzzed.app) == fuzzed.rows[0]


def test_ids_are_the_same_for_another_seed_so_a_baseline_starts_green(fuzzed):
    with serve(create_app()) as url:
        faulty = {re.escape(found["endpoint"]) for found in fuzzed.findings("error")}
        flags = ("--include", f"^({'|'.join(sorted(faulty))})$", "--requests", 150 * len(faulty))
        flags += ("--baseline", fuzzed.path, *LOGIN)
        again = report_of("fuzz", url, *flags, seed=2)
    assert {f["id"] for f in again.findings("error")} == {f["id"] for f in fuzzed.findings("error")}
    assert again.result.code == 0


def test_a_correct_api_gives_no_error_and_no_warning():
    with serve(create_app(faults=False)) as url:
        report = report_of("fuzz", url, *BUDGET, "--strict", *ADMIN)
    assert report.findings("error", "warning") == []
    assert report.result.code == 0
