"""Happy values are valid, plausible, harmless and repeatable."""

import base64
import json
import os
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from random import Random
from uuid import UUID

import pytest

from rubric.core.case import Inputs, Tier
from rubric.core.schema import compile_schema
from rubric.fuzzer.values import branches, flatten
from rubric.fuzzer.values.hosts import reserve
from support.documents import ref
from support.generated import body_cases, cases_of, every_case, fields, parameter_cases

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}


def happy(schema, **options):
    cases = body_cases(schema, **options).tier(Tier.HAPPY)
    assert all(case.labelled for case in cases), cases[0].why
    return [case.inputs.body for case in cases]


@pytest.mark.parametrize(
    ("name", "schema", "check"),
    [
        ("contactEmail", TEXT, lambda it: re.fullmatch(r"\w+@example\.com", it)),
        (
            "password",
            TEXT,
            lambda it: (
                len(it) >= 12 and all(re.search(p, it) for p in (r"\d", "[A-Z]", "[a-z]", r"\W"))
            ),
        ),
        ("time_zone", TEXT, lambda it: it == "UTC" or "/" in it),
        ("cron", TEXT, lambda it: len(it.split()) == 5),
        ("webhook_url", TEXT, lambda it: re.match(r"https://(\w+\.)?example\.invalid/", it)),
        ("createdAt", TEXT, datetime.fromisoformat),
        ("x", {**TEXT, "format": "uuid"}, lambda it: UUID(it).version == 4),
        ("x", {**TEXT, "format": "byte"}, lambda it: base64.b64decode(it, validate=True).isalpha()),
        (
            "value",
            {**TEXT, "description": "Base64-encoded text"},
            lambda it: base64.b64decode(it).isalpha(),
        ),
        ("currency", {**TEXT, "maxLength": 3}, lambda it: it in ("USD", "EUR", "GBP")),
        ("per_page", INTEGER, lambda it: 5 <= it <= 20),
        ("delay", {"type": "number", "default": 30}, lambda it: it == 0),
        ("status_code", INTEGER, lambda it: 200 <= it < 300),
        ("quantity", {**INTEGER, "format": "int64"}, lambda it: 1 <= it <= 5),
        ("quantity", {**INTEGER, "minimum": 1000}, lambda it: it < 1010),
        ("is_active", {}, lambda it: isinstance(it, bool)),
    ],
)
def test_values_suit_their_names(name, schema, check):
    assert all(check(body[name]) for body in happy(fields(**{name: schema})))


def test_related_fields_agree():
    day = {**TEXT, "format": "date"}
    schema = fields(
        start_date=day,
        end_date=day,
        password=TEXT,
        password_confirmation=TEXT,
        min_age=INTEGER,
        max_age=INTEGER,
    )
    for body in happy(schema):
        assert body["start_date"] < body["end_date"]
        assert body["password"] == body["password_confirmation"]
        assert body["min_age"] < body["max_age"]


def test_prose_that_lists_values_is_read():
    assert happy(fields(x={**TEXT, "description": "One of `red` or `blue`."}))[0] == {"x": "red"}


@pytest.mark.parametrize(
    ("pattern", "bounds"),
    [
        (r"^[A-Z]{3}-\d{4}$", {}),
        (r"^[a-f0-9]+$", {"minLength": 64, "maxLength": 64}),
        (r"^(?=.*[A-Z])(?=.*\d)(?=.*[~])[^\s]{8,}$", {"maxLength": 20}),
        (r"^\p{Lu}\p{Ll}+ \p{N}$", {}),
        (r"^(?<a>[xy])\k<a>$", {}),
        (r"^[\w-.]+!\z", {}),
        (r"^[\u4e00-\u9fff]{2}$", {}),
        (r"^(\d{2}:)+\d{2}$", {"minLength": 30, "maxLength": 33}),
        (r"zq", {"minLength": 25}),
        (r"^(?!admin)[a-z]{5}$", {}),
    ],
)
def test_patterns_with_lengths(pattern, bounds):
    schema = {**TEXT, "pattern": pattern, **bounds}
    texts, validator = happy(schema), compile_schema(schema, {}, formats=False)
    assert len(texts) > 1
    assert all(map(validator.is_valid, texts))
    assert not validator.is_valid("")


def test_a_broken_keyword_costs_only_itself():
    schema = fields(
        a={"pattern": "("}, b={"$ref": "#/$defs/B"}, c={"$ref": "https://example.invalid/c"}
    )
    validator = compile_schema(schema, {"B": {"minimum": "x", "maximum": 3}}, formats=True)
    assert validator.is_valid({"a": "x", "b": 3, "c": 1})
    assert not validator.is_valid({"a": "x", "b": 4, "c": 1})


def test_examples_come_first_and_bad_ones_never():
    schema = {**fields(a=INTEGER), "examples": [{"a": "bad"}, {"a": 41, "b": 1}, {"a": 42}]}
    assert happy(schema)[:2] == [{"a": 41, "b": 1}, {"a": 42}]
    assert body_cases(schema).starts()[0].body == {"a": 41}


def test_an_example_takes_the_ids_of_a_working_request():
    cases = body_cases({**fields(pet_id=INTEGER, n=INTEGER), "examples": [{"pet_id": 1, "n": 99}]})
    assert cases.tier(Tier.HAPPY, Inputs(body={"pet_id": 555, "n": 2}))[1].inputs.body == {
        "pet_id": 555,
        "n": 99,
    }


def test_starts_cover_the_branches_of_a_discriminator():
    pet = {
        **fields(kind=TEXT),
        "oneOf": [ref("Cat"), ref("Dog")],
        "discriminator": {"propertyName": "kind"},
    }
    kinds = {name: {"allOf": [ref("Pet"), fields(**{name: INTEGER})]} for name in ("Cat", "Dog")}
    starts = body_cases(ref("Pet"), Pet=pet, **kinds).starts()
    assert {(it.body["kind"], *sorted(it.body)) for it in starts} == {
        ("Cat", "Cat", "kind"),
        ("Dog", "Dog", "kind"),
    }


def test_required_recursion_ends_at_its_way_out():
    tree = fields(
        left={"anyOf": [ref("Tree"), {"type": "null"}]},
        kids={"type": "array", "items": ref("Tree")},
    )
    assert len(json.dumps(happy(ref("Tree"), Tree=tree)[0])) < 1000


def test_a_value_too_vast_to_make_is_named_as_a_miss():
    levels = {f"L{n}": fields(**dict.fromkeys("abcdefghi", ref(f"L{n + 1}"))) for n in range(6)}
    miss = body_cases(ref("L0"), L6=TEXT, **levels).tier(Tier.HAPPY)[0]
    assert not miss.labelled
    assert "is a required property" in miss.why


def test_a_happy_item_never_holds_the_sign_between_items():
    schema = {"type": "array", "items": TEXT}
    cases = parameter_cases("query", schema, "titles", style="spaceDelimited", explode=False)
    made = cases.tier(Tier.HAPPY)
    assert made
    assert all(it.labelled and " " not in "".join(it.inputs.query["titles"]) for it in made)


def test_additions_and_lookups():
    schema = {
        **fields(
            False,
            a=fields(False, b={"enum": [1, 2]}),
            c={"type": "array", "items": {"const": 3}},
            d={"const": 4},
        ),
        "required": ["a"],
    }
    cases, base = body_cases(schema), Inputs(body={"a": {}, "c": []})
    assert cases.additions(base) == [
        (("body", "d"), 4),
        (("body", "a", "b"), 1),
        (("body", "c", 0), 3),
    ]
    assert [cases.value_for(base, ("body", "a", "b"), n) for n in (0, 1)] == [1, 2]
    assert "@" in cases.value_for(base, ("body", "unknown", "email"))
    assert cases.schema_at(base, ("body", "nothing")) == {}
    assert [cases.required(base, ("body", key)) for key in "ac"] == [True, False]


def test_a_path_value_is_one_segment():
    for case in parameter_cases("path", {**TEXT, "default": ""}, name="path").tier(Tier.HAPPY):
        assert re.fullmatch(r"[\w-]+", case.inputs.path["path"])


def test_flatten_and_branches():
    defs = {"A": {**fields(a=INTEGER), "maxProperties": 5}}
    both = {"allOf": [{"$ref": "#/$defs/A"}, {**fields(b=TEXT), "maxProperties": 3}]}
    assert flatten({"anyOf": [both, {"type": "null"}]}, defs) == {
        **fields(a=INTEGER, b=TEXT),
        "maxProperties": 3,
    }
    assert branches({"minimum": 1, "oneOf": [INTEGER, TEXT]}, {}) == [
        {"minimum": 1, **it} for it in (INTEGER, TEXT)
    ]


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        (
            "https://u:p@api.acme.io:8443/a.json?b=c.d",
            "https://u:p@example.invalid:8443/a.json?b=c.d",
        ),
        (
            "Mail ceo@acme.co.uk, or see www.acme.com.",
            "Mail ceo@example.com, or see example.invalid.",
        ),
        ("postgres://db/app", "postgres://example.invalid/app"),
        ("http://localhost:8000/", "http://example.invalid:8000/"),
        ("https://example.com.acme.net", "https://example.invalid"),
        ("10.1.2.3/24", "192.0.2.3/24"),
        ("fe80::1", "2001:db8::1"),
        (
            "report.pdf, 1.2.3, 12:30:00, a@example.org",
            "report.pdf, 1.2.3, 12:30:00, a@example.org",
        ),
    ],
)
def test_hosts_become_reserved_names(text, safe):
    assert reserve(text) == safe


@pytest.mark.parametrize("text", ["//db.internal/x", "db.internal:5432/x", "localhost/x"])
def test_a_url_without_a_scheme_loses_its_host_too(text):
    assert re.fullmatch(r"(//)?example\.invalid(:5432)?/x", reserve(text, is_host=True))


def test_no_case_names_a_real_host():
    schema = fields(
        a={
            **TEXT,
            "format": "email",
            "examples": ["ceo@acme.com"],
            "minLength": 6,
            "maxLength": 30,
        },
        b={**TEXT, "format": "uri", "default": "https://acme.com/x", "maxLength": 40},
        host={**TEXT, "examples": ["acme.shop"]},
        d={**TEXT, "pattern": r"^https://[a-z]+\.(com|invalid)/x$"},
        e={"type": "object", "examples": [{"deep": ["http://acme.com"]}]},
    )
    cases, rng = body_cases(schema), Random(1)
    made = every_case(cases)
    made += [cases.explore(made[0].inputs, rng) for _ in range(600)]
    texts = {value for case in made for _, value in case.inputs.walk() if isinstance(value, str)}
    assert not [text for text in texts if "acme" in text.lower()]
    hosts = {
        host
        for text in texts
        for host in re.findall(r"(?:://|@)([a-zA-Z0-9.]+\.[a-zA-Z]{2,})(?:/|$)", text)
    }
    assert {"example.com", "example.invalid"} <= hosts
    assert all(re.search(r"(?i)(^|\.)(example\.com|invalid|example)$", host) for host in hosts), (
        hosts
    )


SCRIPT = """
import sys
from random import Random
from support.generated import *
if sys.argv[2] == "busy":
    import local_literals
    body_cases(fields(other={"pattern": "^z+$"}, n={"type": "integer"})).starts()
cases = body_cases(fields(name={"type": "string"}, code={"pattern": "^.{3}#[a-z]+$"},
    n={"type": "integer", "minimum": 0}, tags={"type": "array"}), seed=int(sys.argv[1]))
made = every_case(cases, 60)
print(ascii(made), ascii([cases.explore(made[0].inputs, Random(n)) for n in range(30)]))
"""


def test_a_seed_gives_the_same_cases_in_any_process_and_leaves_no_files(tmp_path):
    (tmp_path / "local_literals.py").write_text(f"X = {[*range(1, 50), *'abcxyz']}")
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.getenv("PYTHONPATH")]))

    def run(seed, mood, hash_seed):
        environment = {**os.environ, "PYTHONPATH": paths, "PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-B", "-W", "error", "-c", SCRIPT, seed, mood]
        return subprocess.run(command, env=environment, capture_output=True, check=True).stdout

    assert run("7", "idle", "1") == run("7", "busy", "2") != run("8", "idle", "1")
    assert os.listdir(tmp_path) == ["local_literals.py"]


def test_conditional_headers_stay_out_of_the_happy_tier():
    header = {"name": "If-Match", "in": "header", "schema": TEXT, "example": "1"}
    assert [case.inputs for case in cases_of({"parameters": [header]}).tier(Tier.HAPPY)] == [
        Inputs()
    ]
