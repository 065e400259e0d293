"""The thousandth create is as valid as the first, and differs from it."""

import re

import pytest

from rubric.core.case import Inputs
from support.generated import body_cases, fields

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("name", "schema", "value", "look"),
    [
        ("name", TEXT, "maple", r"maple[a-z]{10}"),
        ("name", {**TEXT, "maxLength": 8}, "maple", r"[a-z]{8}"),
        ("name", {**TEXT, "minLength": 30}, "m" * 30, r"[a-z]{30,}"),
        ("email", {**TEXT, "format": "email"}, "al@example.com", r"al[a-z]+@example\.com"),
        ("email", {**TEXT, "maxLength": 20}, "al@example.com", r"[a-z]{8}@example\.com"),
        ("sku", {**TEXT, "pattern": r"^[A-Z]{3}-\d{4}$"}, "ABC-1234", r"ABC-\d{4}"),
        ("code", {**TEXT, "pattern": r"^[A-Z]{6}$"}, "ABCDEF", r"[A-Z]{6}"),
        (
            "url",
            {**TEXT, "format": "uri"},
            "https://example.invalid",
            r"https://example\.invalid/\w+",
        ),
        ("domain", TEXT, "a.example.invalid", r"a\w+\.example\.invalid"),
        ("domain", TEXT, "example.com", r"\w+\.example\.invalid"),
        ("file_name", TEXT, "a.txt", r"a\w+\.txt"),
        ("phone", TEXT, "+12025550110", r"\+1202555\d{4}"),
        ("id", TEXT, "4e575a74-ae12-49e6-8431-e2306c99ca0f", r"[0-9a-f-]{36}"),
        ("id", {"type": "integer", "format": "int32"}, 1, r"1\d{9}"),
        ("id", {"type": "integer", "minimum": 1, "maximum": 5000}, 1, r"\d{1,4}"),
    ],
)
def test_values_are_distinct_valid_and_keep_their_look(name, schema, value, look):
    cases = body_cases(fields(**{name: schema}))
    unique = cases.unique(Inputs(body={name: value}), ("body", name))
    values = {unique.value(serial) for serial in range(987_654_321, 987_655_321)}
    assert len(values) == 1000
    assert all(re.fullmatch(look, str(it)) for it in values)
    assert not any(cases.violation(Inputs(body={name: it})) for it in values)


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("name", {"enum": ["a", "b"]}),
        ("x", {**TEXT, "format": "date"}),
        ("currency_code", TEXT),
        ("name", {"type": "boolean"}),
    ],
)
def test_closed_sets_have_no_unique_form(name, schema):
    cases = body_cases(fields(**{name: schema}))
    assert cases.unique(cases.starts()[0], ("body", name)) is None


def test_only_the_resources_own_names_collide():
    body = {
        **dict.fromkeys(
            ("name", "thingCode", "work_email", "owner_id", "pool_name", "note"), "text"
        ),
        "data": {"id": "text"},
        "parent": {"id": "text", "name": "text"},
    }
    spots = body_cases({}).unique_spots(Inputs(query={"name": "text"}, body=body))
    assert {spot[1:] for spot in spots} == {
        ("name",),
        ("thingCode",),
        ("work_email",),
        ("data", "id"),
    }
