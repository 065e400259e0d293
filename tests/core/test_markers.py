import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubric.core.markers import ProseHiddenError, mark
from rubric.core.redaction import Redactor

IBAN = "DE89 3704 0044 0532 0130 00"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"


def marked(text):
    return mark("Judge.", text, Redactor(["own-credential", IBAN]))[1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a@x.test b@x.test A@X.test", "[e-mail] [e-mail 2] [e-mail]"),
        (r'"to\nann@x.test" ann%40x.test ann\u0040x.test', r'"to\n[e-mail]" [e-mail] [e-mail]'),
        (f"Bearer {JWT}, own-credential", "Bearer [token], [secret]"),
        (f"{IBAN} or {IBAN}", "[IBAN] or [IBAN]"),
        ('{"cardNumber": "4000 0566 5566 5556"}', '{"cardNumber": "[card number]"}'),
        (
            '{"pin": 12, "otp": 13, "cvv": "12"}',
            '{"pin": "[secret]", "otp": "[secret 2]", "cvv": "[secret]"}',
        ),
        (
            '{"password": ["a, b", "a, c", "a, b"]}',
            '{"password": ["[secret]", "[secret 2]", "[secret]"]}',
        ),
        ('{"a@x.test": 1, "b@x.test": 2}', '{"[e-mail]": 1, "[e-mail 2]": 2}'),
        ('It is k3y-77x.\n{"api_key": "k3y-77x"}', 'It is [secret].\n{"api_key": "[secret]"}'),
        ('{"value": "swordfish", "name": "pwd"}', '{"value": "[secret]", "name": "pwd"}'),
        ('{"auth": {"n": 48213}}', '{"auth": {"n": [secret]}}'),
        ('required? {"password": "required"}', 'required? {"password": "[secret]"}'),
        ("[e-mail] [REDACTED] a@x.test", "[e-mail] [REDACTED] [e-mail 2]"),
        ('{"max_tokens": 1000} 1000', '{"max_tokens": 1000} 1000'),
    ],
)
def test_markers(text, expected):
    assert marked(text) == expected


def test_the_judge_is_told_of_the_markers_that_it_gets():
    assert mark("Judge.", "Hello [e-mail]", Redactor()) == ("Judge.", "Hello [e-mail]")
    system, user = mark("Ours is a@x.test.", "b@x.test, a@x.test", Redactor())
    assert system.startswith("Ours is [e-mail].")
    assert user == "[e-mail 2], [e-mail]"
    assert "[e-mail] is an e-mail address" in system
    assert "[token]" not in system


@pytest.mark.parametrize(
    "text",
    [
        'Your password: "forgotten, you fool',
        "My secret: 'tis that you are a fool",
        "Today's cookie: " + "and so on " * 20,
        "-----BEGIN PRIVATE KEY----- " + "and so on " * 20,
    ],
)
def test_running_text_is_not_hidden_from_a_judge_without_a_word(text):
    with pytest.raises(ProseHiddenError, match="would hide"):
        marked(f"<response>{text}</response>")


VALUES = ["ann@x.test", "bob@x.test", JWT, JWT + "x", "own-credential"]


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(VALUES), st.sampled_from([" ", ", ", "\n", '" "', '"', " an "])),
        max_size=8,
    ),
    st.sampled_from([str, json.dumps]),
)
def test_markers_are_equal_just_where_the_values_are(parts, spell):
    shown = marked(spell("".join(value + gap for value, gap in parts)))
    markers, values = re.findall(r"\[[^]]+\]", shown), [value for value, _ in parts]
    assert list(map(markers.index, markers)) == list(map(values.index, values))
    assert not any(value in shown for value in VALUES)
