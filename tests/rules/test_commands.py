"""`--rules` through `run` and `fuzz`."""

import json
from pathlib import Path
from urllib.parse import parse_qsl, unquote

import pytest

from support.cli import rubric
from support.fake_llm import fake_llm
from support.hotel import LOGIN, hotel, run_on
from support.raw_server import raw_server, response

BOOK = "POST /bookings"
TOTAL = f"""
  - id: total
    type: structural
    endpoint: ^{BOOK}$
    when: status == 201
    assert: body.total == 100 * request.body.nights
    hint: Charge every night.
"""
NO_TRACE = "\n  - {id: no-trace, type: regex_absent, pattern: Traceback}"
PYTHON = """
from rubric.rules import CheckResult, Rule, rubric

def total(text, context):
    total = context.data["body"].get("total", 0)
    return total >= 0 or CheckResult.failed(f"the total is {total}", "Charge every night.")

rules = rubric("hotel", Rule("total", "The total", total, endpoint="^POST /bookings$"))
"""
RUN = ("run", "--tier", "all", "--requests", 300)
FUZZ = ("fuzz", "--duration", "60s", "--requests", 300, "--include", f"^{BOOK}$")
COMMANDS = [(*RUN, "--workers", 1), (*RUN, "--workers", 2), FUZZ]


@pytest.fixture
def server():
    with hotel() as server:
        yield server


def rules(*criteria, head="name: hotel", name="r.yaml"):
    Path(name).write_text(f"{head}\ncriteria:{''.join(criteria)}")
    return "--rules", name


def results(result):
    return {rule["id"]: rule for rule in result.report["rules"]}


def failed(result):
    return [name for name, it in result.endpoints.items() if it["status"] == "FAILED"]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda it: " ".join(map(str, it)))
def test_a_200_with_the_wrong_content_fails_its_endpoint(server, command):
    result = run_on(server, *command, *rules(TOTAL, NO_TRACE))
    assert (result.code, failed(result)) == (1, [BOOK])

    total, no_trace = results(result).values()
    assert no_trace["passed"] == no_trace["checked"] == result.report["summary"]["total_requests"]
    assert 0 < total["passed"] < total["checked"] == result.endpoints[BOOK]["status_2xx"]
    assert total["pass_rate_pct"] == pytest.approx(
        100 * total["passed"] / total["checked"], abs=0.01
    )
    example = total["failing_example"]
    assert "coupon" in example["request"]["body"]
    assert json.loads(example["response"]["body"])["total"] == -100
    assert "body.total = -100" in example["evidence"]
    assert "hotel/total" in result.out

    [finding] = [it for it in result.report["findings"] if it["kind"] == "rule"]
    assert (finding["endpoint"], finding["count"]) == (BOOK, total["checked"] - total["passed"])
    [found] = [it for it in result.report["failure_diagnostics"] if it["finding"] == finding["id"]]
    assert found["cause"].startswith("rule total failed: body.total == 100 * ")
    assert (found["fix"], "coupon" in found["payload"]) == ("Charge every night.", True)


@pytest.mark.parametrize("workers", [1, 2])
def test_every_response_is_counted_once_whether_it_passes_or_not(workers):
    """The plain passes take a quicker path than the rest."""
    document = {"openapi": "3.1.0", "paths": {"/count": {"get": {}}}}
    Path("openapi.json").write_text(json.dumps(document))
    first = rules(
        "\n  - {id: tenth, type: structural, assert: body.n % 10 != 0 && latency_ms > 0}",
        "\n  - {id: even, type: structural, when: body.n % 2 == 0, assert: headers.Even == 'True'}",
    )
    second = rules("\n  - {id: never, type: structural, when: status == 404, assert: 'false'}",
                   head="name: other", name="other.yaml")  # fmt: skip

    def counting(seen):
        return response(200, {"n": server.count}, Even=server.count % 2 == 0)

    with raw_server(counting) as server:
        load = ("--spec", "openapi.json", "--requests", 500, "--workers", workers)
        result = run_on(server, "run", *load, *first, *second)
    counted = {name: (it["checked"], it["passed"]) for name, it in results(result).items()}
    assert counted == {"tenth": (500, 450), "even": (250, 250), "never": (0, 0)}
    assert "10% of 500 responses missed rubric hotel (tenth)" in result.out
    assert "any rule of other, so it checked nothing" in result.report["warnings"][0]
    assert (
        json.loads(results(result)["tenth"]["failing_example"]["response"]["body"])["n"] % 10 == 0
    )


@pytest.mark.parametrize("command", COMMANDS[::2], ids=lambda it: it[0])
def test_misses_within_the_allowed_rate_are_shown_and_pass(server, command):
    result = run_on(server, *command, *rules(TOTAL, head="max_failure_rate: 0.99"))
    assert (result.code, failed(result)) == (0, [])
    assert results(result)["total"]["failing_example"]


@pytest.mark.parametrize("command", COMMANDS[1:], ids=lambda it: it[0])
def test_python_rules(server, command):
    Path("hotel.py").write_text(PYTHON)
    refused = rubric(command[0], server.url, "--rules", "hotel.py")
    assert (refused.code, server.count, "--allow-code" in refused.err) == (2, 0, True)
    result = run_on(server, *command, "--rules", "hotel.py", "--allow-code")
    assert failed(result) == [BOOK]
    assert results(result)["total"]["failing_example"]["evidence"] == "the total is -100"
    assert "Charge every night." in [it["fix"] for it in result.report["failure_diagnostics"]]


def test_a_command_and_a_judge_see_samples_from_the_workers(server, monkeypatch):
    criteria = rules(
        "\n  - {id: up, type: shell, endpoint: health, cmd: grep -q up}",
        "\n  - {id: kind, type: llm_judge, endpoint: quotes, prompt: It says what to do.}",
    )
    with fake_llm({"criterion_status": "UNMET", "explanation": "A riddle.", "cases": []}) as llm:
        for name, value in llm.env().items():
            monkeypatch.setenv(name, value)
        result = run_on(server, *COMMANDS[1], *criteria, "--allow-code", "--no-diagnostics")
    assert failed(result) == ["POST /quotes"]
    assert results(result)["up"]["pass_rate_pct"] == 100
    assert results(result)["kind"]["failing_example"]["evidence"] == "A riddle."
    assert "Piedmont" in llm.received and "planted" not in llm.received
    assert LOGIN not in json.dumps(result.report)


def test_a_judge_that_is_not_configured_passes_nothing(server):
    criteria = rules("\n  - {id: kind, type: llm_judge, prompt: It is kind.}")
    result = run_on(server, "run", "--include", "health", *criteria)
    assert (result.code, failed(result)) == (1, ["GET /health"])
    assert "kind could not be checked" in result.out
    assert "LLM_PROVIDER" in result.report["failure_diagnostics"][0]["fix"]


@pytest.mark.parametrize("command", [("run",), ("fuzz", "--requests", 20)], ids=lambda it: it[0])
def test_a_rule_that_matches_no_endpoint_is_a_warning(server, command):
    criteria = rules(TOTAL.replace("/bookings", "/bokings"))
    result = run_on(server, *command, "--include", "health", *criteria)
    assert (result.code, results(result)["total"]["pass_rate_pct"]) == (0, None)
    assert "Rule total of hotel matches no endpoint" in result.report["warnings"][0]
    assert "matches no endpoint" in result.text


@pytest.mark.parametrize("command", [("run",), ("fuzz", "--requests", 20)], ids=lambda it: it[0])
def test_a_required_rule_that_applied_to_no_response_fails_the_run(server, command):
    criteria = rules(TOTAL + "    required: true")
    result = run_on(server, *command, "--include", "health", *criteria)
    assert (result.code, failed(result)) == (1, [])
    assert "required rule total of hotel applied to no response" in result.text


def test_a_rules_finding_can_be_replayed(server):
    criteria = rules(TOTAL)
    findings = run_on(server, *RUN, *criteria).report["findings"]
    [name] = [it["id"] for it in findings if it["kind"] == "rule"]
    assert rubric("replay", "report.json", name, *criteria).code == 1
    rules(TOTAL.replace("== 100 * request.body.nights", "!= null"))
    assert rubric("replay", "report.json", name, *criteria).code == 0


@pytest.mark.parametrize("command", ["run", "fuzz", "capacity"])
@pytest.mark.parametrize(
    ("right", "wrong", "line", "said"),
    [
        ("hint:", "hnit:", 8, "unknown key 'hnit'. Did you mean 'hint'?"),
        ("structural", "structure", 4, "Did you mean 'structural'?"),
        ("status == 201", "status = 201", 6, "Compare with =="),
        ("body.total", "total", 7, "Write body.total"),
        ("bookings$", "(bookings$", 5, "bad pattern"),
    ],
)
def test_a_mistake_is_exit_2_before_any_traffic(server, command, right, wrong, line, said):
    result = rubric(command, server.url, *rules(TOTAL.replace(right, wrong)))
    assert (result.code, server.count) == (2, 0)
    assert f"r.yaml, line {line}: criterion 'total'" in result.err
    assert said in " ".join(result.err.split())


def test_a_rule_sees_the_parameters_that_were_filled_in_at_send_time():
    def key(name, place):
        return {"name": name, "in": place, "required": True, "schema": {"type": "string"}}

    body = {"content": {"application/json": {"schema": {"type": "object"}}}}
    put = {"parameters": [key("email", "query")], "requestBody": body}
    item = {"parameters": [key("slug", "path")], "put": put, "get": {}, "delete": {}}
    Path("openapi.json").write_text(
        json.dumps({"openapi": "3.1.0", "paths": {"/tags/{slug}": item}})
    )
    tags = set()

    def echo(seen):
        path, _, query = seen.target.partition("?")
        slug, known = unquote(path.removeprefix("/tags/")), path in tags
        {"PUT": tags.add, "DELETE": tags.discard, "GET": len}[seen.method](path)
        status = 200 if known else 201 if seen.method == "PUT" else 404
        return response(status, {"slug": slug, **dict(parse_qsl(query))})

    same = "body.slug == request.params.slug"
    same += " && (!has(body.email) || body.email == request.params.email)"
    criteria = rules(f"\n  - {{id: same, type: structural, assert: '{same}'}}")
    with raw_server(echo) as server:
        result = run_on(server, "run", "--spec", "openapi.json", *criteria)
    assert len({seen.target for seen in server.seen if seen.method == "PUT"}) > 30
    assert results(result)["same"]["failing_example"] is None
    assert results(result)["same"]["passed"] == 100
