"""`rubric run --rules PACK`."""

import json
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse, PlainTextResponse

from support.cli import rubric
from support.packs import SHELL_RUBRIC, built, refused, rewrite, source
from support.serving import serve

SAFE = {"X-Content-Type-Options": "nosniff"}
ANSWERS = {
    "/sound": JSONResponse({"id": 1}, headers=SAFE),
    "/leaky": JSONResponse({"note": 'File "/app/main.py", line 3, in run'}, headers=SAFE),
    "/bare": JSONResponse({"id": 1}, headers={"X-Powered-By": "Express"}),
    "/terse": PlainTextResponse("No", 404, SAFE),
}


@pytest.fixture(scope="module")
def run():
    def answering(response):
        return lambda: response

    app = FastAPI()
    for path, response in ANSWERS.items():
        app.get(path)(answering(response))
    with serve(app) as url:
        yield ("run", url, "--requests", 20, "--p95-threshold", 60000, "--output", "report.json")


@pytest.mark.parametrize("workers", [1, 2])
def test_the_shipped_pack_fails_just_the_endpoints_that_break_it(run, workers):
    result = rubric(*run, "--rules", "rubric/http-api", "--workers", workers)
    assert result.code == 1, result.text
    report = json.loads(Path("report.json").read_text())
    assert {it["endpoint"]: it["status"] for it in report["endpoints"]} == {
        "GET /sound": "PASSED",
        "GET /leaky": "FAILED",
        "GET /bare": "FAILED",
        "GET /terse": "FAILED",
    }
    missed = [it for it in report["rules"] if it["passed"] < it["checked"]]
    assert {it["id"]: it["failing_example"]["endpoint"] for it in missed} == {
        "no-stack-trace": "GET /leaky",
        "nosniff": "GET /bare",
        "no-version-banner": "GET /bare",
        "error-is-json": "GET /terse",
    }


def test_a_built_pack(run):
    assert rubric(*run, "--rules", built(source())).code == 0
    rules = json.loads(Path("report.json").read_text())["rules"]
    assert {it["id"]: it["passed"] for it in rules} == {"no-trace": 20, "not-empty": 20}


def test_a_pack_with_code_or_an_altered_one_stops_the_run(run):
    pack = built(source({"rubrics/code.yaml": SHELL_RUBRIC}))
    assert "--allow-code" in refused(*run, "--rules", pack)
    rewrite(pack, {"rubrics/code.yaml": SHELL_RUBRIC.replace("marks", "other")})
    assert "was altered" in refused(*run, "--rules", pack, "--allow-code")
    assert not Path("ran").exists()
    assert not Path("report.json").exists()
