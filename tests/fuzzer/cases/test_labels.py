"""Labels are true of the request as it travels."""

import json
import math
from datetime import date
from enum import StrEnum
from fractions import Fraction
from random import Random
from typing import Annotated
from uuid import UUID

import pytest
from fastapi import Cookie, FastAPI, Form, Header, Path, Query, UploadFile
from jsonschema import Draft202012Validator, ValidationError, validators

from rubric.core.case import Inputs, Tier
from rubric.core.target import Target
from rubric.engine.sender import open_sender
from rubric.fuzzer.cases import CaseMaker
from rubric.fuzzer.wire import encode
from support.documents import load_data, ref
from support.generated import body_cases, cases_of, every_case, fields, parameter_cases
from support.serving import serve

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}
PAIR = {"type": "array", "items": INTEGER, "minItems": 2}


@pytest.mark.parametrize(
    ("location", "schema", "value", "more", "valid"),
    [
        ("query", TEXT, 5, {}, True),
        ("query", TEXT, False, {}, True),
        ("query", TEXT, None, {}, True),
        ("query", INTEGER, "5", {}, True),
        ("query", INTEGER, True, {}, False),
        ("query", {**INTEGER, "maximum": 4}, "5", {}, False),
        ("query", {**TEXT, "maxLength": 2}, 123, {}, False),
        ("query", {"enum": [1, "a"]}, "1", {}, True),
        ("query", {"type": "array"}, "one", {}, True),
        ("query", {"type": "array"}, [], {}, False),
        ("query", {"type": "object"}, {}, {}, False),
        ("query", PAIR, "1,2", {"explode": False}, True),
        ("query", PAIR, "1,2", {}, False),
        ("query", PAIR, ["1", "2"], {}, True),
        ("query", fields(a=INTEGER), {"a": "1"}, {"style": "deepObject"}, True),
        ("query", None, "5", {"content": {"application/json": {"schema": INTEGER}}}, False),
        ("path", {"type": "boolean"}, "true", {}, True),
        ("header", {"anyOf": [INTEGER, {"const": "all"}]}, "7", {}, True),
        ("cookie", INTEGER, "x", {}, False),
    ],
)
def test_text_has_no_type_of_its_own(location, schema, value, more, valid):
    cases = parameter_cases(location, schema, **more)
    assert (cases.violation(Inputs(**{location: {"color": value}})) is None) == valid


def test_a_violation_names_its_place():
    cases = body_cases(
        fields(items={"type": "array", "items": {"anyOf": [TEXT, fields(n=INTEGER)]}})
    )
    assert cases.violation(Inputs(body={"items": [{"n": "x"}]})).startswith("items[0].n: ")
    assert cases.violation(Inputs()) == "the body is missing"


def test_what_the_user_supplies_is_never_generated_or_missed():
    key = {"name": "X-Key", "in": "header", "required": True, "schema": TEXT}
    cases = cases_of({"parameters": [key]}, fixed=[("header", "x-key"), ("header", "accept")])
    assert cases.violation(Inputs()) is None
    sent = {name.lower() for case in every_case(cases) for name in case.inputs.header}
    assert "range" in sent
    assert not sent & {"x-key", "accept"}


def test_around_a_base_that_breaks_the_schema_nothing_is_labelled():
    cases = body_cases(fields(a=INTEGER, b={**INTEGER, "minimum": 1}))
    base = Inputs(body={"a": "what the server wants", "b": 2})
    changes = list(cases.changes(base))
    assert not [case for case in (*changes, *cases.tier(Tier.HAPPY, base)) if case.labelled]
    tiers = {
        case.inputs.body["b"]: case.tier
        for case in changes
        if "b is 0" in case.why or "b is 1," in case.why
    }
    assert tiers == {0: Tier.MALFORMED, 1: Tier.EDGE}


def test_an_impossible_schema_gives_its_nearest_miss_unlabelled():
    (case, *_) = body_cases({"oneOf": [fields(a=TEXT), fields(a=TEXT)]}).tier(Tier.HAPPY)
    assert list(case.inputs.body) == ["a"]
    assert not case.labelled
    assert "though" in case.why


def random_schema(rng, depth=0):
    """A schema that some value satisfies."""

    def some(**keywords):
        return {key: value for key, value in keywords.items() if rng.random() < 0.45}

    def inner():
        return random_schema(rng, depth + 1)

    low = rng.randrange(-20, 20)
    names = rng.sample(["name", "type", "required", "$ref", "enum", "id", "a b", "properties"], 3)
    leaves = [
        lambda: {"type": "integer", **some(minimum=low, exclusiveMaximum=low + 9, multipleOf=3)},
        lambda: {
            "type": "number",
            **some(exclusiveMinimum=low / 4, maximum=low / 4 + 1, multipleOf=0.25),
        },
        lambda: {
            "type": "string",
            **some(minLength=rng.randrange(30), maxLength=rng.randrange(30, 40)),
        },
        lambda: {
            "type": "string",
            "pattern": rng.choice(["^[A-Z]+-[0-9]+$", "x[0-9]", "^(ab)+$"]),
            **some(minLength=8, maxLength=12),
        },
        lambda: {"type": rng.sample(["boolean", "null", "string", "integer"], 2)},
        lambda: {"enum": rng.sample([0, 1, "a", "", None, True, [1], {"a": 1}], 3)},
        lambda: {"const": rng.choice([0, "k", False])},
        lambda: {"type": "integer", "not": {"enum": [1, 2, 3]}},
    ]
    nested = [
        lambda: {"type": "array", "items": inner(), **some(minItems=2, maxItems=3)},
        lambda: {
            "type": "array",
            "items": INTEGER,
            "uniqueItems": True,
            **some(minItems=4, contains={"minimum": 50}),
        },
        lambda: {"type": "array", "prefixItems": [inner(), inner()], **some(items=False)},
        lambda: {
            **fields(False, **{name: inner() for name in names}),
            **some(required=names[:1], additionalProperties=False, minProperties=2),
            **some(dependentRequired={names[1]: [names[2]]}),
        },
        lambda: {
            "type": "object",
            "additionalProperties": inner(),
            **some(minProperties=1, maxProperties=2),
        },
        lambda: {"anyOf": [inner(), inner()]},
        lambda: {"oneOf": [fields(kind={"const": kind}, value=inner()) for kind in "ab"]},
        lambda: {"allOf": [fields(a=inner()), fields(b=inner())]},
        lambda: {
            **fields(on={"type": "boolean"}),
            "if": fields(on={"const": True}),
            "then": fields(t=inner()),
            "else": fields(e=inner()),
        },
        lambda: fields(False, next=ref("Root"), value=inner()),
    ]
    return rng.choice(leaves if depth > 2 or (depth and rng.random() < 0.5) else nested)()


def exact_multiple(validator, step, value, _):
    """jsonschema's own check divides as floats, and overflows on a number of 400 digits."""
    if (
        type(value) in (int, float)
        and abs(value) != math.inf
        and Fraction(str(value)) % Fraction(str(step))
    ):
        yield ValidationError("not a multiple")


Independent = validators.extend(Draft202012Validator, {"multipleOf": exact_multiple})


@pytest.mark.parametrize("seed", range(60))
def test_an_independent_validator_agrees_on_generated_schemas(seed):
    rng = Random(seed)
    schema = random_schema(rng)
    cases = body_cases(ref("Root"), Root=schema, seed=seed % 3)
    validator = Independent({**ref("Root"), "components": {"schemas": {"Root": schema}}})
    made = every_case(cases, 120)
    made += [cases.explore(made[0].inputs, rng) for _ in range(30)]
    assert made[0].labelled, made[0].why
    for case in made:
        request = encode(cases.operation, case.inputs)
        if case.labelled and not case.inputs.damage and request.body is not None:
            valid = validator.is_valid(json.loads(request.body))
            assert valid == (case.tier is not Tier.MALFORMED), (
                case.why,
                request.body[:300],
                schema,
            )


class Size(StrEnum):
    SMALL = "small"
    LARGE = "extra large"


def strict_app():
    app = FastAPI()

    @app.get("/shelves/{shelf}/{size}")
    def look(
        shelf: Annotated[int, Path(ge=1, le=9)],
        size: Size,
        word: Annotated[str, Query(min_length=2, max_length=6, pattern="^[a-z&+ ]+$")],
        x_day: Annotated[date, Header()],
        counts: Annotated[list[int], Query(min_length=2, max_length=3)],
        lit: bool | None = None,
        ratio: Annotated[float, Query(gt=0, le=1)] = 0.5,
        visit: Annotated[UUID | None, Cookie()] = None,
    ): ...

    @app.post("/votes")
    def vote(
        weight: Annotated[int, Form(ge=0, multiple_of=5)], sizes: Annotated[list[Size], Form()]
    ): ...

    @app.post("/scans")
    def scan(file: UploadFile, pages: Annotated[int, Form(le=3)]): ...

    return app


@pytest.mark.anyio
async def test_a_real_server_agrees_on_parameters_and_forms():
    app = strict_app()
    api = load_data(app.openapi())
    checked = 0
    with serve(app) as url:
        async with open_sender(Target(url), 1) as sender:
            for operation in api.operations:
                cases = CaseMaker(api, 1).of(operation)
                for case in (*cases.tier(Tier.HAPPY), *cases.changes(cases.starts()[0])):
                    if case.labelled:
                        answer = await sender.send(encode(operation, case.inputs))
                        assert answer.ok == (case.tier is not Tier.MALFORMED), (
                            case.why,
                            answer.text,
                        )
                        checked += 1
    assert checked > 100
