import asyncio
import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from rubric.core.redaction import MASK, Redactor, is_secret_name
from rubric.core.secret_shapes import is_sensitive
from rubric.llm import open_llm
from support.fake_llm import PROVIDERS, fake_llm

OWN = 'p@ss w/rd+"é"&\\<9>'
SPELLINGS = {
    "as typed": lambda text: text,
    "url": lambda text: quote(text, safe=""),
    "url, slashes kept": quote,
    "form": quote_plus,
    "url twice": lambda text: quote(quote(text, safe=""), safe=""),
    "json": lambda text: json.dumps(text)[1:-1],
    "json, not ascii": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "json from php": lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
    "json in json": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "html": html.escape,
}
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"
# Each holds "hunter2x", which must not survive.
PLANTED = [
    '{"user": {"password": "hunter2x", "age": 3}}',
    '{"password":"a \\" hunter2x"}',
    '{\n  "apiKey":\n    "hunter2x"\n}',
    '{"detail": "{\\"client_secret\\": \\"hunter2x\\"}"}',
    '{"credentials": {"user": "a", "keys": ["hunter2x"]}, "next": 1}',
    '{"tokens": ["hunter2x", "other"]}',
    '{"refresh_token": "cut short hunter2x',
    '{"secrets": [{"a": "cut short hunter2x',
    '[{"name": "X-Api-Key", "value": "hunter2x"}]',
    "{'db_password': 'a b hunter2x'}",
    "User(name='a', password=b'hunter2x')",
    "GET /a?b=1&access_token=hunter2x&c=2",
    "/maps?key=hunter2x",
    "user%5Bpassword%5D=hunter2x",
    "user[password]=hunter2x",
    "/login?next=%2Fa%3Ftoken%3Dhunter2x%26b%3D1",
    "postgres://app:hunter2x@db/shop",
    "redis://:hunter2x@cache",
    '{"backup_codes": ["hunter2x"]}',
    "https://hooks.slack.com/services/T00000000/B00000000/aaaaaaaahunter2x",
    "https://discord.com/api/webhooks/1234567890123/aaaaaaaaaaaaaaaahunter2x",
    "Authorization: Digest user=a, response=hunter2x",
    "Set-Cookie: theme=dark; id=hunter2x; Path=/",
    "sent Bearer hunter2x to it",
    "sent Basic aGhunter2xQ== to it",
    "AWS_SECRET_ACCESS_KEY=hunter2x",
    "password: hunter2x\nhost: db",
    "<user><password>hunter2x</password></user>",
    '<input type="hidden" name="csrf_token" value="hunter2x">',
    "{&quot;password&quot;: &quot;hunter2x&quot;}",
    'Content-Disposition: form-data; name="password"\r\n\r\nhunter2x\r\n--b',
    "-----BEGIN RSA PRIVATE KEY-----\nMIIhunter2x\n-----END RSA PRIVATE KEY-----",
    f"token was {JWT}hunter2x.",
    "line\\nsk-proj-hunter2xABCDEFGHIJKL",
    "gsk_hunter2xABCDEFGH",
    "ghp_hunter2xABCDEFGHIJ",
    "sk_live_hunter2xABCD",
    "xoxb-1234-hunter2x-99",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_credential_is_masked_in_each_spelling(spelling):
    assert Redactor([OWN]).credentials(f"<{SPELLINGS[spelling](OWN)}>") == f"<{MASK}>"


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.text(min_size=6, max_size=30).map(lambda text: f"k{text}z"), st.text("ab:", max_size=5))
def test_any_credential_is_masked_in_any_spelling(secret, before):
    redactor = Redactor([secret])
    for spell in SPELLINGS.values():
        assert redactor.credentials(f"({spell(secret)})") == f"({MASK})"
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        left = redactor.credentials(encode((before + secret).encode()).decode())
        assert left.endswith(MASK)
        assert len(left) <= len(MASK) + 7


def test_a_short_credential_is_masked_only_as_a_word():
    redactor = Redactor(["demo", "1", ""])
    assert redactor.credentials("demo demonstrates 1") == f"{MASK} demonstrates 1"


def test_a_header_value_gives_up_its_token():
    assert Redactor(["Bearer opaque-1"]).credentials("bad opaque-1") == f"bad {MASK}"


def test_a_credential_added_later_is_masked():
    redactor = Redactor(["first-secret"])
    assert redactor.credentials("first-secret-2") == f"{MASK}-2"
    redactor.add("first-secret-2")
    assert redactor.credentials("first-secret-2") == MASK


def test_a_password_of_password_hides_no_other():
    assert Redactor(["password"]).secrets('{"password": "other"}') == f'{{"{MASK}": "{MASK}"}}'


@pytest.mark.parametrize("text", PLANTED)
def test_a_secret_is_found_by_its_shape_or_name(text):
    once = Redactor().secrets(text)
    assert "hunter2x" not in once
    assert Redactor().secrets(once) == once


@pytest.mark.parametrize(
    "text",
    [
        '{"token_type": "bearer", "max_tokens": 100, "author": "Ann", "key": "colour"}',
        '{"password": "", "token": null, "has_secret": false}',
        '{"password": ["This field is required."]}',
        '{"loc": ["body", "password"], "msg": "Field required"}',
        'Bearer authentication is needed, as is Basic knowledge. Bearer realm="api"',
        "http://localhost:8000/task-list-of-the-whole-week?page=2 from ann@example.com",
        "- password (string, minLength 8, required)",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().secrets(text) == text


def test_masked_json_is_still_json():
    text = '{"pin": 1234, "auth": {"a": ["b"]}, "url": "/a?token=x1", "n": 1}'
    assert json.loads(Redactor().secrets(text)) == {
        "pin": MASK,
        "auth": {"a": [MASK]},
        "url": f"/a?token={MASK}",
        "n": 1,
    }


def test_addresses_are_masked_for_the_llm():
    text = r"ann.b+c@mail.example.co.uk, to=bo%40example.org, cy\u0040example.org, v1@2.3"
    assert Redactor().text(text) == f"{MASK}, to={MASK}, {MASK}, v1@2.3"


def test_nested_values_are_masked_and_keep_their_shape():
    value = {
        "users": [{"mail": "a@example.org", "Password": "", "pin": 1234, "age": 30}],
        "credentials": {"a": {"b": ["x"]}},
        "headers": [{"name": "Authorization", "value": "x"}, {"name": "Accept", "value": "y"}],
        "note": f"use {JWT}",
        "max_tokens": 5,
    }
    assert Redactor().value(value) == {
        "users": [{"mail": MASK, "Password": "", "pin": MASK, "age": 30}],
        "credentials": {"a": {"b": [MASK]}},
        "headers": [{"name": "Authorization", "value": MASK}, {"name": "Accept", "value": "y"}],
        "note": f"use {MASK}",
        "max_tokens": 5,
    }


def test_a_very_deep_value_is_cut():
    value = []
    for _ in range(5000):
        value = [value]
    assert len(json.dumps(Redactor().value(value))) < 100


def test_a_payloads_secret_is_masked_where_the_server_quotes_it():
    redactor = Redactor()
    quoted = '{"msg": "too weak", "input": "hunter2x"}'
    assert "hunter2x" not in redactor.knowing({"user": {"password": "hunter2x"}}).text(quoted)
    assert redactor.text(quoted) == quoted


def test_an_excerpt_is_redacted_before_it_is_cut():
    assert Redactor(["opaque-credential"]).excerpt("the opaque-credential", 12) == "the [REDACTE"


@pytest.mark.parametrize(
    "piece", ["a", "a.", "\\", '"', "token=", '"token":[', 'token:"\\', "eyJ", "://a:", "<a ", "a@"]
)
def test_repetitive_text_does_not_stall_the_patterns(piece):
    # At this size a quadratic pattern runs into the suite's timeout.
    text = Redactor([OWN]).text(piece * (300_000 // len(piece)) + f" {JWT}")
    assert JWT not in text


@pytest.mark.parametrize("name", ["X-API-Key", "newPassword2", "password_hash", "JWT", "user_pwd"])
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", ["compass", "token_url", "shipping", "sort_key", "", "7"])
def test_other_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("token", "abc"),
        ("hashed_pw", "5f4dcc3b"),
        ("key", "mk9a8b7c6d5e4f3MINTED"),
        ("id", "jane@corp.example"),
        ("id", "ann@example.com.corp.io"),
        ("id", "DE89370400440532013000"),
        ("note", "pay to DE89 3704 0044 0532 0130 00"),
        ("note", "BE68 5390 0754 7034 EUR"),
        ("id", JWT),
        ("h", "pbkdf2_sha256$600000$saltsalt$HASHHASHHASH"),
    ],
)
def test_sensitive_values(name, value):
    assert is_sensitive(name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("email", "ann7@example.com"),
        ("token", "ann7@mail.example.org"),
        ("iban", "GB82WEST12345698765432"),
        ("id", "DE00370400440532013000"),
        ("id", "0b9f6c1e-52d4-4f0a-9d0e-3c1a7be2f001"),
        ("key", "max_upload_size_in_bytes"),
        ("max_tokens", "100"),
        ("password", ""),
        ("", "7"),
    ],
)
def test_other_values(name, value):
    assert not is_sensitive(name, value)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_exit_redacts_whatever_a_caller_passes(provider):
    class Empty(BaseModel):
        pass

    with fake_llm({}) as server:
        llm = open_llm(server.options(provider), Redactor(["opaque-credential"]))
        for text in ("\n".join(PLANTED[:6]), "\n".join(PLANTED[8:])):
            asyncio.run(llm.ask("opaque-credential", f"ann@example.org {text}", Empty))
    assert len(server.calls) == 2
    for secret in ("hunter2x", "opaque-credential", "ann@"):
        assert secret not in server.received
