import json
from urllib.parse import quote

import pytest

from rubric.core import learning
from rubric.core.exchange import Exchange, Request
from rubric.core.learning import LearnedSecrets
from rubric.core.redaction import MASK, Redactor
from rubric.core.run import Change
from rubric.fuzzer.values.samples import TEXTS
from rubric.runs.results.redact import redact_run
from support.made_runs import full_run

TOKEN = "t0k/en+9f8e7d6c5b4a3é"


def exchange(answer, target="/a", sent=None):
    body = answer.encode() if isinstance(answer, str) else json.dumps(answer).encode()
    return Exchange(Request("POST", target, body=sent and json.dumps(sent).encode()), 200, {}, body)


def having_read(*exchanges, endpoint="POST /a"):
    learned = LearnedSecrets()
    for each in exchanges:
        learned.read(each, endpoint)
    return learned


@pytest.mark.parametrize(
    "spelled",
    [
        TOKEN,
        quote(TOKEN),
        quote(TOKEN, safe=""),
        json.dumps(TOKEN)[1:-1],
        TOKEN.encode().decode("latin-1"),
    ],
)
def test_a_learned_value_is_masked_in_each_spelling(spelled):
    learned = having_read(exchange({"rows": [{"token": TOKEN}]}))
    assert learned.mask(f"/x/{spelled}/y") == f"/x/{MASK}/y"


@pytest.mark.parametrize(
    "answer",
    [
        {"tokens": ["s3cr3t-value"]},
        {"secret": {"value": "s3cr3t-value"}},
        [{"name": "SMTP_PASSWORD", "value": "s3cr3t-value"}],
        '[{"token": "s3cr3t-value"}, {"tok',
        "<user><password>s3cr3t-value</password></user>",
        "access_token=s3cr3t-value&scope=all",
    ],
)
def test_secrets_are_learned_from_each_kind_of_answer(answer):
    assert having_read(exchange(answer)).mask("got s3cr3t-value") == f"got {MASK}"


def test_a_bare_answer_is_named_by_its_route():
    assert (
        having_read(exchange("s3cr3t-value"), endpoint="POST /tokens").mask("s3cr3t-value") == MASK
    )
    assert not having_read(exchange("s3cr3t-value"), endpoint="POST /notes")


def test_the_start_of_a_value_that_was_cut_is_masked():
    learned = having_read(exchange({"token": TOKEN}))
    assert learned.mask(f'is "{TOKEN[:18]}... or {TOKEN[:17]}') == f'is "{MASK}... or {MASK}'


def test_a_short_value_is_masked_only_as_a_word():
    learned = having_read(exchange({"otp": 123456}))
    assert learned.mask("123456 of 91234567") == f"{MASK} of 91234567"


@pytest.mark.parametrize("value", ["required", "NOT_SET", "********", "This field is required."])
def test_wording_under_a_secret_name_is_not_learned(value):
    assert not having_read(exchange({"password": value}))


def test_a_plain_password_is_learned_when_it_is_sent_back():
    settings = {"smtp_password": "changeme"}
    assert having_read(exchange(settings), exchange({}, sent=settings)).mask("changeme") == MASK


def test_what_rubric_sent_first_is_its_own():
    assert not having_read(exchange({}, sent={"x": TOKEN}), exchange([{"token": TOKEN}]))


@pytest.mark.parametrize("meaning", ["password", "email", "iban", "card"])
def test_what_an_earlier_run_generated_is_not_learned(meaning):
    values = [text.format(Word="Elm", word="elm", other="oak", n=7) for text in TEXTS[meaning]]
    assert not having_read(exchange({"secret": values}))


def test_memory_is_bounded_and_keeps_what_matters_most(monkeypatch):
    monkeypatch.setattr(learning, "MOST_VALUES", 100)
    learned = having_read(
        exchange([{"email": "first@corp.io", "token": TOKEN}]),
        exchange({}, sent={"to": "first@corp.io"}),
        exchange([{"email": f"user{n}@corp.io"} for n in range(1000)]),
    )
    assert len(learned) <= 100
    assert learned.mask(f"first@corp.io {TOKEN} user999@corp.io") == f"{MASK} {MASK} {MASK}"


def test_thousands_of_values_with_one_start_are_all_masked():
    # With a pattern or a search for each value, this runs into the suite's timeout.
    tokens = [f"prefix_live_{n * 7919:012x}" for n in range(15_000)]
    learned = having_read(exchange({"tokens": tokens}))
    assert {learned.mask(f"a {token} b" * 5) for token in tokens} == {f"a {MASK} b" * 5}


def test_the_whole_run_is_redacted_but_for_its_names():
    redactor = Redactor(["error", "9f2c1a"])
    redactor.learned = having_read(exchange({"token": TOKEN}))
    changes = [
        Change(target=f"/i/{TOKEN}", what="user 7: pin", before="1234", after='"77"'),
        Change(
            target="/users",
            what="user jane@corp.io",
            before='{"password": "abc", "age": 3}',
            after="gone",
            requests=[f"DELETE /i/{TOKEN}"],
        ),
    ]
    run = full_run(changed=changes, leftovers=[f"POST /token: it left {TOKEN}"], warnings=[TOKEN])
    redacted = redact_run(run, redactor)
    assert redacted.changed == [
        Change(target=f"/i/{MASK}", what="user 7: pin", before=MASK, after=MASK),
        Change(
            target="/users",
            what=f"user {MASK}",
            before=f'{{"password": "{MASK}", "age": 3}}',
            after="gone",
            requests=[f"DELETE /i/{MASK}"],
        ),
    ]
    assert (redacted.leftovers, redacted.warnings) == ([f"POST /token: it left {MASK}"], [MASK])
    assert [(f.id, f.severity) for f in redacted.findings] == [
        (f.id, f.severity) for f in run.findings
    ]
