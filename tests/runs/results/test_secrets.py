"""Whole commands: keys in typed URLs and the API's own secrets reach nothing that Rubric writes."""

import json
import subprocess
from pathlib import Path
from secrets import token_hex
from urllib.parse import quote

import pytest

from rubric.core.redaction import MASK
from support.cli import rubric
from support.fake_llm import fake_llm
from support.serving import serve
from support.tiny import NUMBER, TEXT, Tiny, fields

KEY = "KEYVALUE4711"
TOKEN = "inv9f8e7d6c5b4a3"
ADDRESS = "jane.real@corp.example"
IBAN = "DE89370400440532013000"
HASH = "pbkdf2_sha256$600000$saltsalt$HASHHASHHASH"
FILES = ("--output", "r.json", "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")


def written(*results):
    """The terminal and every file, the history and the LLM's cache among them."""
    files = [path for path in Path().rglob("*") if path.is_file()]
    texts = [path.read_bytes().decode("latin-1") for path in files]
    return "\n".join([*texts, *(result.text for result in results)])


def findings(endpoint):
    report = json.loads(Path("r.json").read_text())
    return [finding for finding in report["findings"] if finding["endpoint"] == endpoint]


def returning(schema, status=200):
    content = {"application/json": {"schema": schema}}
    return {str(status): {"description": "", "content": content}}


def crashing():
    api = Tiny()
    api.route("GET /a")(lambda call: (500, {"error": f"no such key {KEY}"}))
    return api


@pytest.fixture
def llm(monkeypatch):
    with fake_llm({"cases": [], "cause": "x", "fix": "y"}) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize("name", ["api_key", "code"])
@pytest.mark.parametrize("as_spec", [False, True])
def test_a_key_in_the_query_is_written_nowhere(name, as_spec):
    with serve(crashing()) as url:
        document = f"{url}/openapi.json?format=json&{name}={KEY}"
        typed = (url, "--spec", document) if as_spec else (document,)
        ran = rubric("run", *typed, "--requests", 6, *FILES)
        replayed = rubric("replay", "r.json", "--url", document)
        inspected = rubric("inspect", *typed, "--json")
    assert (ran.code, replayed.code, inspected.code) == (1, 1, 0)
    assert KEY not in written(ran, replayed, inspected)
    report = json.loads(Path("r.json").read_text())
    assert f"{url}/openapi.json?format=json" in (report["url"], report["settings"]["spec"])


def test_init_leaves_a_key_to_a_variable(monkeypatch):
    with serve(crashing()) as url:
        made = rubric("init", f"{url}/openapi.json?format=json&api_key={KEY}")
        assert KEY not in written(made)
        assert "Set RUBRIC_URL_API_KEY" in made.out
        assert "?format=json&api_key=${RUBRIC_URL_API_KEY}" in Path("rubric.toml").read_text()
        monkeypatch.setenv("RUBRIC_URL_API_KEY", KEY)
        assert rubric("inspect").code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["{url}/missing.json?k={key}"],
        ["ftp://127.0.0.1/?k={key}"],
        ["ftp://ann:{key}@127.0.0.1/"],
        ["127.0.0.1:99999?k={key}"],
        ["{url}", "--spec", "{url}/missing.json?k={key}"],
        ["{url}", "--spec", "missing.json?k={key}"],
        ["{url}", "--proxy", "ftp://ann:{key}@127.0.0.1:1"],
        ["{url}", "--client-id", "a", "--client-secret", "b", "--token-url", "{url}/a?k={key}"],
        ["{url}", "--client-id", "a", "--client-secret", "b", "--token-url", "ftp://x/?k={key}"],
    ],
    ids=" ".join,
)
def test_an_error_does_not_quote_a_key(arguments):
    api = crashing()
    api.route("POST /a")(lambda call: (400, {"error": f"{call.query['k']} is wrong"}))
    with serve(api) as url:
        result = rubric("run", *(word.format(url=url, key=KEY) for word in arguments))
    assert result.code == 2
    assert KEY not in written(result)


@pytest.mark.parametrize(
    ("field", "parameter", "value"),
    [
        ("token", "token", TOKEN),
        ("id", "token", TOKEN),
        ("email", "email", ADDRESS),
        ("id", "id", ADDRESS),
        ("id", "id", IBAN),
    ],
)
def test_a_secret_that_serves_as_an_id_is_masked_and_never_replayed(field, parameter, value, llm):
    api, asked, endpoint = Tiny(), [], f"GET /invites/{{{parameter}}}"
    api.route("GET /invites")(lambda call: (200, [{field: value}]))

    @api.route(endpoint)
    def read(call):
        asked.append(call.path[parameter])
        return (500, {"error": f"lost {value}"}) if asked[-1] == value else (404, {})

    with serve(api) as url:
        ran = rubric("run", url, "--requests", 20, *FILES)
        assert value in asked
        asked.clear()
        replayed = rubric("replay", "r.json")
    [crash] = [finding for finding in findings(endpoint) if finding["kind"] == "server_error"]
    assert crash["request"]["target"] == f"/invites/{MASK}"
    assert any("Failure: server error" in call.user for call in llm.calls)
    everything = written(ran, replayed) + llm.received
    assert value not in everything
    assert quote(value) not in everything
    assert (replayed.code, asked) == (2, [])
    assert "INCONCLUSIVE" in replayed.out


def test_fuzzing_around_a_secret_id_does_not_show_it():
    api = Tiny()
    api.route("GET /invites")(lambda call: (200, [{"token": TOKEN, "email": ADDRESS}]))

    @api.route("POST /signups", fields("invite_token", "email", age=NUMBER), 201)
    def sign_up(call):
        return 500, {"error": f"cannot use {call.body} with {TOKEN}"}

    api.route("GET /invites/{token}")(lambda call: (500, {"error": call.path["token"]}))
    with serve(api) as url:
        ran = rubric("fuzz", url, "--requests", 300, *FILES)
    assert findings("GET /invites/{token}")
    assert TOKEN[:12] not in written(ran)
    assert ADDRESS not in written(ran)


def test_personal_data_is_masked_in_a_schema_miss_and_in_rule_evidence():
    api, row = Tiny(), {"id": "x", "contact": ADDRESS, "account": IBAN, "h": HASH, "token": TOKEN}
    api.route("GET /me", responses=returning(fields(contact=NUMBER)))(lambda call: (200, row))
    names = ("account", "h", "token")
    rules = [{"id": n, "type": "structural", "assert": f"body.{n} == 'x'"} for n in names]
    Path("rules.json").write_text(json.dumps({"name": "mine", "criteria": rules}))
    with serve(api) as url:
        ran = rubric("run", url, "--requests", 6, "--rules", "rules.json", *FILES)
    assert {"rule", "response_schema"} <= {finding["kind"] for finding in findings("GET /me")}
    everything = written(ran)
    assert [value for value in (ADDRESS, IBAN, HASH, TOKEN) if value in everything] == []


@pytest.mark.parametrize("delete_status", [403, 500])
def test_keys_minted_in_the_timed_phase_are_masked(delete_status):
    api, minted = Tiny(), []

    @api.route("POST /hooks", fields("name"), responses=returning(fields(key=TEXT, n=TEXT), 201))
    def mint(call):
        minted.append(f"mk7{token_hex(12)}")
        return 201, {"key": minted[-1], "n": 1, **call.body}

    @api.route("DELETE /hooks/{key}", status=204)
    def revoke(call):
        if call.path["key"] not in minted:
            return 404, {}
        return (204, {}) if minted.index(call.path["key"]) < 6 else (delete_status, {})

    with serve(api) as url:
        ran = rubric("run", url, "--requests", 60, *FILES)
    leftovers = json.loads(Path("r.json").read_text())["leftovers"]
    assert any(MASK in line for line in leftovers)
    everything = written(ran)
    assert [key for key in minted if key in everything] == []


def test_what_rubric_generated_stays_readable_and_can_be_sent_again():
    api, bodies = Tiny(), []

    @api.route("POST /users", fields("email", "password", "iban", "api_key"), 201)
    def create(call):
        bodies.append(call.body)
        return 500, call.body

    api.route("DELETE /users/{id}")(lambda call: (404, {}))  # or else no account would be made
    with serve(api) as url:
        rubric("run", url, "--requests", 6, *FILES)
        [crash] = [found for found in findings("POST /users") if found["kind"] == "server_error"]
        assert json.loads(crash["request"]["body"]) in bodies
        assert MASK not in crash["curl"]
        bodies.clear()
        subprocess.run(["bash", "-c", crash["curl"]], capture_output=True, check=True, timeout=30)
        assert bodies[0]["email"].endswith("@example.com")
        assert "REPRODUCED" in rubric("replay", "r.json").out
