import asyncio
import json

import pytest

from rubric.core.redaction import Redactor
from rubric.core.run import Finding, SeenResponse, SentRequest
from rubric.llm import open_llm
from rubric.runs.assist.diagnose import MAX_ASKED, diagnose
from rubric.runs.checks import KINDS
from rubric.runs.findings.advice import Blame, advise
from rubric.sample_api import create_app
from support.documents import load_data
from support.fake_llm import PROVIDERS, Fault, fake_llm

API = load_data(create_app().openapi())
ANSWER = {"cause": "It indexes the name.", "fix": "Check the length."}


def finding(kind="server_error", body='{"name": ""}', said="", target="/users", **more):
    fields = {"id": "f1", "endpoint": "POST /users", "cause": "fails when name is empty", **more}
    return Finding(
        kind=kind,
        severity=KINDS[kind].severity,
        count=1,
        curl="curl",
        request=SentRequest(method="POST", target=target, body=body, headers={"X-A": "in-header"}),
        response=SeenResponse(status=500, body=said),
        **fields,
    )


def diagnosed(*findings, llm=None):
    fixes = {it.id: advise(KINDS[it.kind], Blame("empty", "name", "")) for it in findings}
    return asyncio.run(diagnose(list(findings), KINDS, fixes, API, llm))


def test_without_an_llm_the_cause_is_the_shrunk_requests():
    [found] = diagnosed(finding())
    assert (found.endpoint, found.payload, found.source) == ("POST /users", {"name": ""}, "local")
    assert found.cause == "fails when name is empty"
    assert "minLength" in found.fix


def test_each_kind_of_failure_has_its_own_fix_and_errors_come_first():
    kinds = sorted(KINDS)
    found = diagnosed(*(finding(kind, id=kind) for kind in kinds))
    assert [KINDS[it.finding].severity for it in found] == ["error"] * 15 + ["warning"] * 7
    assert len({it.fix for it in found}) == len(found)


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("IntegrityError: UNIQUE constraint failed", "answer 409"),
        ("invalid byte sequence for encoding", "Refuse NUL"),
    ],
)
def test_the_servers_own_words_come_first(said, words):
    assert words in advise(KINDS["server_error"], Blame("empty", "name", "", said=said))


@pytest.mark.parametrize(
    ("blame", "words"),
    [
        (Blame("null", "role", None), "Handle null in role"),
        (Blame("missing", "role"), "default"),
        (Blame("empty", "role", " "), "role has content"),
        (Blame("low", "query parameter page", -1), "page is above zero"),
        (Blame("value", "share", 0.5), "looks up share"),
        (Blame("huge", "quantity", 2**31), "quantity, or a value computed from it, probably over"),
        (Blame("long", "tags", [0] * 1000), "maxItems"),
        (Blame("nul", "name", "a\0"), "NUL"),
        (Blame("surrogate", "name", "\ud800"), "lone surrogate"),
        (Blame("characters", "name", "\U0001f600"), "non-ASCII"),
        (Blame("value", "name", "O'Neil"), "bound parameter"),
        (Blame("value", "missing", "null or empty"), "looks up missing"),
        (Blame("value", "coupon"), "handles coupon"),
        (Blame("damaged", "the body"), "parser"),
        (Blame("null", "the body", None), "Handle null in the body"),
        (Blame("absent", "path parameter id", invalid=True), "answer 404"),
        (Blame("concurrent"), "without a lock"),
        (Blame("stored"), "when it is written"),
        (Blame("flaky"), "not the cause"),
        (Blame(), "stack trace"),
    ],
)
def test_the_fix_follows_the_cause(blame, words):
    assert words in advise(KINDS["server_error"], blame)


def test_the_fix_says_whether_the_schema_or_the_server_lacks_the_check():
    crash = KINDS["server_error"]
    assert "The schema allows this" in advise(crash, Blame("empty", "name", ""))
    assert "The schema forbids this request" in advise(crash, Blame("empty", "name", "", True))


@pytest.mark.parametrize("body", ['{"a": NaN}', '{"a": "\\ud800"}', '{"a', "[" * 300 + "]" * 300])
def test_a_payload_that_a_report_cannot_hold_stays_text(body):
    [found] = diagnosed(finding(body=body))
    assert json.loads(found.model_dump_json())["payload"] == body


def test_without_a_body_the_payload_is_the_parameters():
    failure = finding(body=None, endpoint="GET /a/{id}/b", target="/v1/a/x%2F1/b?n=&q=a%20b")
    assert diagnosed(failure)[0].payload == {"id": "x/1", "n": "", "q": "a b"}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_llm_sees_no_secret_and_only_the_start_of_the_response(provider):
    body = json.dumps({"user": {"password": "planted-1", "to": "planted@example.org"}, "n": 5})
    said = "saw planted-1 and planted-2 ".ljust(285, ".") + "planted-own-token" + " x" * 9 + " late"
    failure = finding(
        body=body, said=said, target="/users?token=planted-2", cause='fails with "planted-1"'
    )
    with fake_llm(ANSWER) as server:
        llm = open_llm(server.options(provider), Redactor(["planted-own-token"]))
        [found] = diagnosed(failure, llm=llm)
    for unsent in ("planted", "late", "in-header"):
        assert unsent not in server.calls[0].user
    for sent in ("POST /users", "- name (string, maxLength 80, required)", '"n": 5', "500 saw"):
        assert sent in server.calls[0].user
    assert len(server.calls[0].user.rpartition("Response: 500 ")[2]) in (299, 300)
    assert found.cause.endswith(". It indexes the name.")
    assert (found.fix, found.source) == ("Check the length.", "llm")


@pytest.mark.parametrize("answer", [Fault.RETIRED, Fault.REFUSAL, {"cause": " ", "fix": ""}])
def test_a_useless_llm_leaves_the_local_diagnosis(answer):
    with fake_llm(answer) as server:
        llm = open_llm(server.options(), Redactor())
        assert diagnosed(finding(), llm=llm) == diagnosed(finding())


def test_only_so_many_failures_are_sent():
    with fake_llm(ANSWER) as server:
        llm = open_llm(server.options(), Redactor())
        found = diagnosed(finding("leak"), *(finding(id=str(n)) for n in range(12)), llm=llm)
    assert [it.source for it in found] == ["llm"] * MAX_ASKED + ["local"] * 3


def test_the_same_failure_with_other_ids_is_answered_from_the_cache(tmp_path):
    with fake_llm(ANSWER) as server:
        for serial in ("1f3a", "77b0"):
            llm = open_llm(server.options(cache_dir=str(tmp_path)), Redactor())
            failure = finding(body=f'{{"email": "u{serial}"}}', said=f"error, request {serial}")
            assert diagnosed(failure, llm=llm)[0].source == "llm"
    assert len(server.calls) == 1
