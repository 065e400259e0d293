import json
import shutil
from pathlib import Path

import pytest

from rubric.rules import load_rubric
from rubric.sample_api import create_app
from support.cli import rubric
from support.serving import serve

EXAMPLES = Path(__file__).parents[2] / "examples"

# For each criterion, an edit to the example's output that makes it, and no other, fail.
EDITS = {
    "blog-post": {
        "one-title": ("## Never", "# Two\n\n## Never"),
        "sections": ("## Never", "Never"),
        "length": ("Most were", "word " * 1500),
        "shows-an-example": ("```", ""),
        "no-em-dashes": (", a time", "—a time"),
        "no-filler": ("Most were", "Delve in. Most were"),
        "no-placeholders": ("Most were", "TODO"),
    },
    "code-change": {
        "is-a-patch": ("@@ -1,2 +1,2 @@", "@@ -1,9 +1,9 @@"),
        "small-enough": ("@@ -1,2 +1,2 @@\n", "@@ -1,2 +1,402 @@\n" + "+pass\n" * 400),
        "comes-with-a-test": ("tests/test_names", "latest"),
        "no-debugger": ("name[:1]", "breakpoint()"),
        "no-conflict-markers": ("+    return", "+<<<<<<< return"),
        "no-private-keys": ("name[:1]", "'-----BEGIN RSA PRIVATE KEY-----'"),
        "migrations-need-a-person": ("/names.py", "/migrations/names.py"),
    },
    "email": {
        "subject": ("Subject: ", ""),
        "greeting": ("Hello team,", ""),
        "short": ("Thanks", "word " * 150),
        "one-question": ("Thanks", "Anything else?"),
        "no-shouting": ("Thanks", "URGENT"),
        "no-unfilled-blanks": ("Thanks", "[Your name]"),
    },
    "image-prompt": {
        "length": ("gulls", "gulls " * 100),
        "names-a-medium": ("watercolour illustration", "view"),
        "names-the-light": ("overcast light", "clouds"),
        "names-the-framing": ("wide shot from eye level", "at noon"),
        "says-what-to-draw": ("gulls", "no gulls"),
    },
    "bug-report": {
        "shape": ('"title"', '"name"'),
        "known-severity": ('"high"', '"urgent"'),
        "can-be-reproduced": ('"reproducer":', '"reproducer": "try it", "notes":'),
        "says-what-differs": (
            "201, as the schema allows an empty name",
            "500 Internal Server Error",
        ),
        "severe-bugs-have-an-owner": ('"owner"', '"reporter"'),
    },
}


def example(folder, name):
    return next((EXAMPLES / folder).glob(f"{name}.*"))


def check(name, text):
    if name == "code-change" and not shutil.which("git"):
        pytest.skip("git is not installed")
    Path("output").write_text(text, encoding="utf-8")
    result = rubric("check", example("rubrics", name), "output", "--allow-code", "--json")
    results = json.loads(result.out)["results"]
    return result.code, [it["id"] for it in results if it["outcome"] not in ("passed", "skipped")]


@pytest.mark.parametrize("name", EDITS)
def test_each_rubric_passes_its_example_and_fails_another_text(name):
    assert check(name, example("outputs", name).read_text(encoding="utf-8")) == (0, [])
    assert check(name, "Something else.")[0] == 1
    rules = load_rubric(example("rubrics", name), allow_code=True).rules
    assert [rule.id for rule in rules] == list(EDITS[name])


@pytest.mark.parametrize(("name", "rule"), [(name, it) for name in EDITS for it in EDITS[name]])
def test_each_criterion_can_fail(name, rule):
    text = example("outputs", name).read_text(encoding="utf-8").replace(*EDITS[name][rule])
    assert check(name, text)[1] == [rule]


def run(faults, command, *arguments):
    with serve(create_app(faults=faults)) as url:
        result = rubric(
            command,
            url,
            *arguments,
            *("--rules", example("rubrics", "api-responses"), "--include", "/products|/orders$"),
            *("--exclude", "/me", "--seed", 1, "--output", "report.json"),
        )
    assert result.code in (0, 1), result.text
    return result.code, json.loads(Path("report.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("workers", [1, 2])
def test_the_api_rubric_passes_a_correct_api(workers):
    code, report = run(False, "run", "--workers", workers, "--tier", "all", "--p95-threshold", 9000)
    assert code == 0
    assert {rule["pass_rate_pct"] for rule in report["rules"]} == {100}
    assert report["rules"][0]["checked"] == report["summary"]["total_requests"] == 140


def test_the_api_rubric_fails_a_price_that_is_a_string():
    code, report = run(True, "run")
    endpoint = "GET /products/{product_id}"
    assert code == 1
    assert {it["endpoint"]: it["status"] for it in report["endpoints"]}[endpoint] == "FAILED"
    assert ("rule", endpoint) in [(it["kind"], it["endpoint"]) for it in report["findings"]]
    [rule] = [it for it in report["rules"] if it["id"] == "price-is-a-number"]
    assert rule["passed"] < rule["checked"]
    assert 'body.price_cents = "' in rule["failing_example"]["evidence"]
