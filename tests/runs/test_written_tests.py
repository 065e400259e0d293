"""`rubric report --pytest`: each test fails while its fault is there, and leaves no row."""

import ast
import itertools
import runpy
from pathlib import Path
from unittest import SkipTest

import httpx
import pytest

from rubric.core.recipe import Recipe, RecipeStep, StoredTemplate
from rubric.core.unique import Unique
from rubric.runs.pytest_file import helpers
from rubric.runs.pytest_file.writer import write_tests
from rubric.sample_api import USERS_FILE, create_app
from rubric.sample_api.account import ACCOUNTS
from support.cli import rubric
from support.made_runs import HOSTILE, finding, run_of
from support.serving import serve
from support.tiny import NUMBER, Tiny, crud, fields
from support.watched import report_of


def outcomes(url, patch):
    """By test: None for a pass, or else the name of what it raised."""
    patch.setenv("RUBRIC_URL", url)
    found = {}
    for name, test in runpy.run_path("test_found.py").items():
        try:
            found |= {name: test()} if name.startswith("test_") else {}
        except Exception as error:
            found[name] = type(error).__name__
    return found


@pytest.mark.slow
def test_those_for_the_sample_api_fail_with_its_faults_and_pass_without(monkeypatch):
    with serve(create_app()) as url:
        report = report_of("fuzz", url, "--users", USERS_FILE, "--requests", 1500)
    assert rubric("report", report.path, "--pytest", "test_found.py").code == 0
    text = Path("test_found.py").read_text()
    imports = [
        it for it in ast.walk(ast.parse(text)) if isinstance(it, ast.Import | ast.ImportFrom)
    ]
    assert "rubric" not in str(list(map(ast.unparse, imports))) and "demo-password" not in text
    for number, account in ACCOUNTS.items():
        for name in ("username", "password"):
            end = f"_USER_{number}" * (number > 1)
            monkeypatch.setenv(f"RUBRIC_{name.upper()}{end}", account[name])
    for faults, expected in ((True, "AssertionError"), (False, None)):
        app = create_app(faults)
        shop = vars(app.state.shop).values()
        before = [dict(it.rows) for it in shop if hasattr(it, "rows")]
        with serve(app) as url:
            found = outcomes(url, monkeypatch)
        assert found == dict.fromkeys(found, expected)
        assert len(found) >= 12  # of 14: a busy machine can hide a race or a slow page
        assert [it.rows for it in shop if hasattr(it, "rows")] == before != []


def shop(is_fixed):
    api, keys = Tiny(), itertools.count(2)
    rows = crud(api, "/notes", {"1": {"id": 1, "name": "old"}})
    price = {"anyOf": [NUMBER, {"type": "null"}]}
    content = {"application/json": {"schema": {"type": "array", "items": fields(price=price)}}}
    answers = {"200": {"description": "", "content": content}}
    api.route("GET /prices", responses=answers)(
        lambda call: (200, [{"price": 1 if is_fixed else "1"}])
    )

    @api.reroute("POST /notes", fields("name", size=NUMBER), 201)
    def create(call):
        name, size = call.body.get("name"), call.body.get("size", 1)
        if not isinstance(name, str) or type(size) is not int or (is_fixed and not size):
            return 400, {}
        key = next(keys)
        rows[str(key)] = {"id": key, "name": name}
        return 201 + 0 // size, rows[str(key)]

    return api, rows


def test_a_row_that_a_crash_stored_is_deleted_and_a_wrong_server_is_no_pass(monkeypatch):
    with serve(shop(False)[0]) as url:
        report = report_of("fuzz", url, "--include", "^POST|prices")
    assert {"server_error", "response_schema"} <= dict(report.kinds("error", "warning")).keys()
    rubric("report", report.path, "--pytest", "test_found.py")
    for is_fixed, expected in ((False, "AssertionError"), (True, None)):
        api, rows = shop(is_fixed)
        with serve(api) as url:
            found = outcomes(url, monkeypatch)
        wanted = [it for name, it in found.items() if "accepted" not in name]
        assert set(wanted) == {expected} and list(rows) == ["1"], found
    with serve(Tiny()) as url:
        assert set(outcomes(url, monkeypatch).values()) == {"CannotTell"}


def test_foreign_text_stays_text(monkeypatch):
    text = HOSTILE + '"""\\'
    body = [text.encode(errors="replace").decode("latin-1")]
    request = StoredTemplate(method="POST", target=["/a"], body=body)
    step = RecipeStep(endpoint=f"POST /{text}", request=request)
    forged = step.model_copy(update={"uniques": {"import os; x": Unique()}})
    found = [
        finding(id, endpoint=step.endpoint, title=text, cause=text, replay=Recipe(steps=[it]))
        for id, it in ((text, step), ("f0", forged))
    ]
    written = write_tests(run_of(findings=found, url=text))
    Path("test_found.py").write_text(written.text)
    sent = []

    def send(self, request, auth):
        if request.method == "GET":
            return httpx.Response(404, request=request)
        sent.append(request.content)
        return httpx.Response(400, request=request)

    monkeypatch.setattr(httpx.Client, "send", send)
    assert list(outcomes("http://127.0.0.1:9", monkeypatch).values()) == [None, SkipTest.__name__]
    assert written.text.isascii() and sent == [body[0].encode("latin-1")]


@pytest.fixture
def books(monkeypatch):
    """Sixty rows, twenty to a page, whose create stores its row and crashes."""
    api = Tiny()
    rows = crud(api, "/books", {str(n): {"id": n, "isbn": f"978{n:010}"} for n in range(1, 61)})

    @api.reroute("GET /books")
    def page(call):
        start = 20 * (int(call.query.get("page", 1)) - 1)
        return 200, list(rows.values())[start : start + 20]

    @api.reroute("POST /books", fields("name"), 201)
    def create(call):
        rows["99"] = {"id": 99, **call.body}
        return 500, {}

    with serve(api) as url:
        monkeypatch.setattr(helpers, "URL", url)
        yield rows


def test_a_row_on_a_later_page_is_deleted(books):
    with helpers.Api() as api:
        api.send(helpers.Call("POST", "/books", json={"name": api.unique()}, listed_by="id"))
    assert len(books) == 60


def test_a_short_number_proves_no_row_to_be_the_tests_own(books):
    with pytest.warns(UserWarning, match="it is left"), helpers.Api() as api:
        body = {"name": "", "pages": api.unique_number(1, 9)}
        api.send(helpers.Call("POST", "/books", json=body, listed_by="id"))
    assert len(books) == 61


@pytest.mark.parametrize("status", [200, 302, 400])
def test_a_gate_in_front_of_the_api_is_no_pass(status, monkeypatch):
    def send(self, request, auth):
        return httpx.Response(status, html="Sign in", request=request)

    monkeypatch.setattr(helpers, "URL", "http://127.0.0.1:9")
    monkeypatch.setattr(httpx.Client, "send", send)
    with pytest.raises(helpers.CannotTell), helpers.Api() as api:
        api.judged(helpers.Call("POST", "/books", json={}))
