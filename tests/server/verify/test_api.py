import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import jsonschema_rs
import pytest

from rubric.packs.format.model import sha256
from rubric.packs.lock import Pin, keep
from rubric.server.store import DEFAULT_PATH
from rubric.server.verify.local import load_local_packs
from support.cli import rubric, started
from support.fake_llm import fake_llm
from support.packs import JUDGED_RUBRIC, SHELL_RUBRIC, built, ok, refused, source
from support.verify_api import REFUND, call, new_key, serving

LENIENT = "media type|(now|purchased_at) is an? (integer|number)"


@pytest.fixture
def key():
    return new_key("bot", "--pack", "support/*", "--pack", "acme/*")


def audit():
    return json.loads(ok("audit", "--json", "--limit", 1000))[::-1]


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(".rubric").rglob("*") if path.is_file())


def pin(name, files=None):
    archive = built(source(files, name)).read_bytes()
    locked = Pin(
        name=name, version="0.1.0", digest=sha256(b""), archive=sha256(archive), signers=[]
    )
    keep(f"registry.example.invalid/{name}:1", locked, archive)


def test_refund_decisions_and_their_audit(key):
    with serving() as client:
        outputs = [REFUND["output"] | {"amount": amount} for amount in (20, 60, 90)]
        answers = [
            call(client, key, REFUND | {"output": it}).json()
            for it in [*outputs, json.dumps(outputs[0])]
        ]
    assert [(it["decision"], it["passed"], it["score"]) for it in answers] == [
        ("allow", True, 1),
        ("approval", False, 7 / 8),
        ("deny", False, 6 / 8),
        ("allow", True, 1),
    ]
    assert {it["id"]: it["outcome"] for it in answers[2]["results"] if not it["passed"]} == {
        "balance": "failed",
        "auto-approve": "escalated",
    }
    assert [(it["id"], it["decision"]) for it in audit()] == [
        (it["audit_id"], it["decision"]) for it in answers
    ]
    assert "approval" in ok("audit", "--pack", REFUND["pack_id"])


def test_refusals_are_audited(key):
    policy = REFUND["context"]["policy"]
    big = b" " * (2**20 + 1)
    attempts = [
        (401, None, {"content": big}),
        (401, key[:-1], {"json": REFUND}),
        (401, b"\xe9", {"json": REFUND}),
        (403, key, {"json": REFUND | {"pack_id": "rubric/http-api"}}),
        (403, key, {"json": REFUND | {"pack_id": "other/absent"}}),
        (404, key, {"json": REFUND | {"pack_id": "acme/absent"}}),
        (404, key, {"json": REFUND | {"pack_id": f"acme/../{source()}"}}),
        (413, key, {"content": big}),
        (413, key, {"content": iter([big[:9], big[9:]])}),
        *(
            (422, key, {"content": it})
            for it in (b"", b"{", b"[]", b"\xff", b"[" * 5000 + b"]" * 5000)
        ),
        (422, key, {"content": json.dumps(REFUND | {"output": "\ud800"})}),
        (422, key, {"content": json.dumps(REFUND).replace('"amount": 20', '"amount": NaN')}),
        (422, key, {"content": json.dumps(REFUND).replace('"amount"', '"amount": 900, "amount"')}),
        (422, key, {"json": REFUND | {"output": None}}),
        (422, key, {"json": REFUND | {"allow_code": True}}),
        (422, key, {"json": REFUND | {"context": None}}),
        (422, key, {"json": REFUND | {"context": {"policy": policy, "order": {"id": "A1"}}}}),
    ]
    Path("acme").mkdir()
    with serving() as client:
        answers = [call(client, sent, **request) for _, sent, request in attempts]
    expected = [status for status, _, _ in attempts]
    assert [it.status_code for it in answers] == expected == [it["status"] for it in audit()]
    assert "context.order.sku: Field required" in answers[-1].json()["detail"]
    assert "rubric/http-api" not in answers[5].text


def test_keys_are_hashed_listed_and_revoked_at_once(key):
    with serving() as client:
        assert call(client, key).status_code == 200
        ok("keys", "revoke", "bot")
        assert call(client, key).status_code == 401
        assert call(client, new_key("bot", "--pack", "*")).status_code == 200
    old, new = json.loads(ok("keys", "list", "--json"))
    assert (bool(old["revoked_at"]), new["revoked_at"]) == (True, None)
    assert [it["key_id"] for it in audit()] == [old["id"], old["id"], new["id"]]
    assert key[-64:] not in ok("keys", "list") + ok("keys", "list", "--json")
    assert key[-64:].encode() not in stored_bytes()
    assert "exists" in refused("keys", "create", "bot", "--dashboard")
    assert "needs a scope" in refused("keys", "create", "other")
    for scope in ("", "a/b,a/c", "acme/replies:1.0"):
        assert "No pack can be named" in refused("keys", "create", "other", "--pack", scope)
    assert "No key has" in refused("keys", "revoke", "absent")


@pytest.mark.parametrize("flags", [(), ("--store-outputs",)])
def test_outputs_are_stored_only_when_asked(key, flags):
    with serving(*flags) as client:
        answer = call(client, key, REFUND | {"output": REFUND["output"] | {"reason": "private"}})
    assert "private" in answer.text
    assert (b"private" in stored_bytes()) == bool(flags)
    assert "Deleted 0 calls" in ok("audit", "--prune", 1)
    assert "Deleted 1 call" in ok("audit", "--prune", 0)
    assert b"private" not in stored_bytes()


def test_simultaneous_calls_are_each_logged(key):
    with serving() as client, ThreadPoolExecutor(12) as pool:
        ids = list(pool.map(lambda _: call(client, key).json()["audit_id"], range(60)))
    assert sorted(ids) == [it["id"] for it in audit()] == list(range(1, 61))


def test_no_decision_without_the_audit_log(key):
    with serving() as client:
        with closing(sqlite3.connect(DEFAULT_PATH)) as db:
            db.execute("DROP INDEX calls_by_pack")
            db.execute("ALTER TABLE calls DROP COLUMN output")
        answer = call(client, key)
    assert answer.status_code == 503
    assert "decision" not in answer.json()


def test_a_newer_store_is_refused_untouched(key):
    with closing(sqlite3.connect(DEFAULT_PATH)) as db:
        db.execute("PRAGMA user_version = 3")
    before = DEFAULT_PATH.read_bytes()
    for command in (
        ("keys", "create", "b", "--dashboard"),
        ("keys", "list"),
        ("audit",),
        ("serve", "--port", 0),
    ):
        assert "Upgrade Rubric" in refused(*command)
    assert DEFAULT_PATH.read_bytes() == before


def test_a_format_1_store_opens():
    DEFAULT_PATH.parent.mkdir()
    with closing(sqlite3.connect(DEFAULT_PATH)) as db:
        db.executescript((Path(__file__).parent / "format1.sql").read_text())
        rows = [db.execute(f"SELECT * FROM {it}").fetchone() for it in ("keys", "calls")]
    released = DEFAULT_PATH.read_bytes()
    assert "support/*" in ok("keys", "list") and DEFAULT_PATH.read_bytes() == released
    with serving() as client:
        assert call(client, "a-format-1-key").json()["audit_id"] == 2
        other = {"pack_id": "rubric/http-api", "output": "x"}
        assert call(client, "a-format-1-key", other).status_code == 403
    with closing(sqlite3.connect(DEFAULT_PATH)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        for table, row in zip(("keys", "calls"), rows, strict=True):
            assert db.execute(f"SELECT * FROM {table}").fetchone()[: len(row)] == row
    assert [it["decision"] for it in audit()] == ["approval", "allow", None]


def test_pulled_and_named_packs_are_served_and_code_never_is(key, monkeypatch):
    monkeypatch.setenv("RUBRIC_ALLOW_CODE", "1")
    pin("acme/pulled")
    pin("acme/code", {"rubrics/code.yaml": SHELL_RUBRIC})
    assert "acme/code is not served" in load_local_packs().warnings[0]
    assert "never does" in refused("serve", "--port", 0, "--pack", "code")
    with serving("--pack", source()) as client:
        for name in ("acme/pulled", "acme/replies"):
            answers = [call(client, key, {"pack_id": name, "output": it}) for it in ("Hello", "")]
            assert [it.json()["decision"] for it in answers] == ["allow", "deny"]
        assert call(client, key, {"pack_id": "acme/code", "output": "x"}).status_code == 404
    assert not Path("ran").exists()


def test_a_judge(key, monkeypatch):
    folder = source({"rubrics/judged.yaml": JUDGED_RUBRIC})
    question = {"pack_id": "acme/replies", "output": "Thank you kindly"}
    with serving("--pack", folder) as client:
        answer = call(client, key, question).json()
    assert (answer["decision"], answer["results"][0]["outcome"]) == ("deny", "error")
    with fake_llm({"criterion_status": "MET", "explanation": "It says kindly."}) as llm:
        for name, value in llm.env().items():
            monkeypatch.setenv(name, value)
        with serving("--pack", folder) as client:
            assert [call(client, key, question).json()["decision"] for _ in range(2)] == [
                "allow"
            ] * 2
    assert b"kindly" not in stored_bytes()


def test_a_judge_sees_the_context_and_all_of_the_output_or_nothing(key, monkeypatch):
    folder = source({"rubrics/judged.yaml": JUDGED_RUBRIC})
    question = {"pack_id": "acme/replies", "context": {"owner": "ann@shop.test"}}
    with fake_llm({"criterion_status": "MET", "explanation": "It is."}) as llm:
        for name, value in llm.env().items():
            monkeypatch.setenv(name, value)
        with serving("--pack", folder) as client:
            short, long = (
                call(client, key, question | {"output": "Thanks " * n + "bob@shop.test"}).json()
                for n in (1000, 50_000)
            )
    [asked] = llm.calls
    assert 'Context: {"owner": "[e-mail]"}' in asked.user
    assert asked.user.endswith("Thanks " * 1000 + "[e-mail 2]</response>")
    assert (short["decision"], long["decision"]) == ("allow", "deny")
    assert "too long" in long["results"][0]["evidence"]


def test_the_document_shows_a_key_its_own_packs_and_is_true_of_them(key):
    def body_for(client, secret):
        document = client.get("/openapi.json", headers={"X-API-Key": secret}).json()
        body = document["paths"]["/v1/verify"]["post"]["requestBody"]["content"]["application/json"]
        return jsonschema_rs.validator_for(body["schema"] | {"components": document["components"]})

    asked = [REFUND, REFUND | {"context": {}}, {"pack_id": "rubric/http-api", "output": "Hi"}]
    with serving() as client:
        for secret, fits in (
            (key, [True, False, False]),
            (new_key("all", "--pack", "*"), [True, False, True]),
        ):
            assert list(map(body_for(client, secret).is_valid, asked)) == fits
            assert [call(client, secret, it).status_code == 200 for it in asked] == fits


def test_another_method_is_answered_in_json():
    with serving() as client:
        answer = client.get("/v1/verify")
    assert (answer.status_code, answer.headers["allow"]) == (405, "POST")
    assert "Use POST" in answer.json()["detail"]


@pytest.mark.slow
def test_rubric_finds_no_fault_in_its_own_verify_api():
    key = new_key("fuzzer", "--pack", "*")
    with started("serve", "--port", 0) as server:
        url = server.stdout.readline().split()[3]
        flags = ("--duration", "8s", "--timeout", 60, "--seed", 1, "--output", "report.json")
        result = rubric("fuzz", url, "-H", f"X-API-Key: {key}", *flags)
    assert result.code == 0, result.text
    findings = json.loads(Path("report.json").read_text())["findings"]
    # The fuzzer warns that a body is read whatever its media type, and that a time may be a number.
    kinds = {it["kind"] for it in findings if not re.search(LENIENT, json.dumps(it))}
    assert kinds <= {"rejected_valid", "slow_input"}, result.text
    calls = json.loads(ok("audit", "--json", "--limit", 10**6))
    assert {200, 422} <= {it["status"] for it in calls}
