"""The sample API has one bug of each kind. Each is found, replays, and has a command."""

import json
import os
import subprocess
from pathlib import Path

import httpx
import pytest

from rubric.sample_api import USERS_FILE, create_app
from support.cli import rubric
from support.serving import serve
from support.site import LOGIC, logic
from support.watched import report_of

ONLY = ("--include", "/addresses|/gift-cards|/admin", "--users", USERS_FILE, "--requests", 1)
PLANTED = [
    ("cross_user_access", "GET /addresses/{address_id}"),
    ("failed_write_applied", "PUT /gift-cards/{card_id}"),
    ("filter_ignored", "GET /addresses"),
    ("lost_write", "PATCH /addresses/{address_id}"),
    ("mass_assignment", "PUT /gift-cards/{card_id}"),
    ("not_idempotent", "POST /gift-cards"),
    ("pagination", "GET /gift-cards"),
    ("race", "POST /gift-cards/{card_id}/redeem"),
    ("role_bypass", "GET /admin/customers"),
]


def tokens_of(url):
    logins = (
        {"username": name, "password": f"{name}-password"} for name in ("demo", "second", "admin")
    )
    return [httpx.post(f"{url}/login", json=it).json()["access_token"] for it in logins]


def rows_of(url):
    headers = [{"Authorization": f"Bearer {token}"} for token in tokens_of(url)]
    paths = ("/addresses", "/gift-cards")
    return [httpx.get(url + path, headers=it).json() for it in headers for path in paths]


def replayed(report, *flags):
    result = rubric("replay", report.path, "--users", USERS_FILE, *flags)
    return {
        line.split()[0] for line in result.out.splitlines() if " /" in line and line[0].isupper()
    }


def test_each_planted_bug_is_found_with_its_evidence_and_shown_again():
    with serve(create_app()) as url:
        before = rows_of(url)
        outputs = ("--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")
        report = report_of("fuzz", url, *ONLY, *outputs)
        assert logic(report) == PLANTED
        assert ("slow_input", "GET /admin/customers") in report.kinds("warning")
        assert report["unchecked"] == []
        found = {it["kind"]: it for it in report["findings"] if it["kind"] in LOGIC}
        captions = [part["caption"] for part in found["cross_user_access"]["evidence"]]
        assert captions == ["User 1 (customer) makes it", "User 2 (customer) sends this"]
        assert all(len(it["evidence"]) > 1 for kind, it in found.items() if kind != "role_bypass")

        rights = {"anonymous": "no", "customer": "no", "admin": "yes"}
        assert report.endpoints["GET /admin/stats"]["access"] == rights
        assert report.endpoints["DELETE /addresses/{address_id}"]["access"]["customer"] == "own"
        assert "Who could do what" in report.result.out
        assert "Who could do what" in Path("r.html").read_text()

        first, second, _ = tokens = tokens_of(url)
        written = [it.read_bytes().decode("latin-1") for it in Path().rglob("*") if it.is_file()]
        for secret in (*tokens, "demo-password", "second-password", "admin-password"):
            assert not any(secret in text for text in (*written, report.result.text))

        variables = {**os.environ, "RUBRIC_AUTH_TOKEN": first, "RUBRIC_AUTH_TOKEN_USER_2": second}
        printed = {
            kind: subprocess.run(
                ["sh", "-c", it["curl"]], env=variables, capture_output=True, text=True
            ).stdout
            for kind, it in found.items()
        }
        statuses = {
            kind: [line.split()[1] for line in text.splitlines() if line.startswith("HTTP/")]
            for kind, text in printed.items()
        }
        assert statuses["cross_user_access"] == ["200", "200"]
        assert statuses["failed_write_applied"] == ["200", "409", "200"]
        assert statuses["not_idempotent"] == ["201", "201"]
        sent = json.loads(found["mass_assignment"]["request"]["body"])["balance_cents"]
        assert f'"balance_cents":{sent}' in printed["mass_assignment"].splitlines()[-1]

        assert replayed(report) == {"REPRODUCED"}
        assert rows_of(url) == before
    with serve(create_app(faults=False)) as url:
        assert replayed(report, "--url", url) == {"FIXED"}
        for kind in ("pagination", "filter_ignored"):
            assert replayed(report, found[kind]["id"], "--url", url) == {"FIXED"}
        alone = rubric("replay", report.path, found["cross_user_access"]["id"], "--url", url)
        assert (alone.code, "INCONCLUSIVE" in alone.out) == (2, True)


def test_with_the_faults_off_nothing_is_found():
    with serve(create_app(faults=False)) as url:
        report = report_of("fuzz", url, *ONLY)
    assert report.kinds("error", "warning") == []


@pytest.mark.parametrize("rival", [("--token", "abc"), ("-H", "Authorization: Bearer abc")])
def test_a_second_login_beside_the_file_is_refused(rival):
    result = rubric("run", "http://127.0.0.1:9", "--users", USERS_FILE, *rival)
    assert (result.code, "both say who the user is" in result.text) == (2, True)
