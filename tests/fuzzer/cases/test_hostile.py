"""What schemas do not say comes early, and exploration goes everywhere."""

import math
from itertools import islice
from random import Random

import pytest

from rubric.core.case import Inputs, Tier
from rubric.fuzzer.wire import encode
from support.generated import body_cases, cases_of, every_case, fields, parameter_cases

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}
ORDER = {
    **fields(
        False,
        name=TEXT,
        count=INTEGER,
        price={"type": "number"},
        due={**TEXT, "format": "date-time"},
        extra={"type": "object"},
    ),
    "required": ["name"],
}


def first(cases, count):
    return list(islice(cases.hostile(cases.starts()[0]), count))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("name", it) for it in ("a\ud800b", "a\x00b", "", None)),
        *(("count", it) for it in (2**63, -1, 0, None)),
        ("price", math.inf),
        ("due", "0001-01-01T00:00:00+23:59"),
        ("extra", {"a": "a\ud800b"}),
    ],
)
def test_the_usual_crashers_are_among_the_first_sixty(field, value):
    tried = [
        it.inputs.get(it.changed)
        for it in first(body_cases(ORDER), 60)
        if it.changed == ("body", field)
    ]
    assert value in tried


def test_headers_queries_and_damage_are_tried_but_never_labelled_valid():
    made = first(body_cases(ORDER), 3000)
    assert {"Accept", "Content-Type", "Range", "If-Match"} <= {
        name for it in made for name in it.inputs.header
    }
    assert {"duplicate_keys", "bad_utf8", "deep", "deep_value", "long_number"} <= {
        it.inputs.damage for it in made
    }
    for case in made:
        odd = (
            case.inputs.header
            or case.inputs.query
            or case.inputs.damage
            or "ud800" in ascii(case.inputs)
        )
        assert not (odd and case.labelled and case.tier is Tier.EDGE), case.why


def test_a_sweep_tries_many_fields_in_one_valid_request():
    schema = fields(False, a=INTEGER, b=INTEGER, small={**INTEGER, "maximum": 9}, owner_id=INTEGER)
    (case,) = first(body_cases(schema), 1)
    assert (case.inputs.body, case.tier, case.changed) == ({"a": 2**63, "b": 2**63}, Tier.EDGE, ())


def test_a_free_form_object_gets_the_keys_that_its_answer_holds():
    answer = {
        "content": {"application/json": {"schema": fields(data=fields(stamp=INTEGER))}},
        "description": "",
    }
    content = {"application/json": {"schema": fields(data={"type": "object"})}}
    cases = cases_of({"requestBody": {"content": content}, "responses": {"200": answer}})
    assert {"data": {"stamp": []}} in [case.inputs.body for case in first(cases, 80)]


@pytest.mark.parametrize("schema", [INTEGER, {"type": "number"}, TEXT])
def test_no_case_asks_the_server_to_wait(schema):
    cases, rng = parameter_cases("path", schema, name="delay"), Random(1)
    made = every_case(cases)
    made += [cases.explore(made[0].inputs, rng) for _ in range(400)]
    texts = [str(case.inputs.path["delay"]) for case in made]
    waits = [int(text) for text in texts if text.isascii() and text.isdigit() and len(text) < 99]
    assert waits
    assert not [it for it in waits if 2 < it < 2**63]


@pytest.mark.fresh_draws
def test_exploration_is_seeded_and_reaches_every_field():
    cases = body_cases(ORDER)

    def run(seed):
        rng = Random(seed)
        return [cases.explore(cases.starts()[0], rng) for _ in range(200)]

    assert ascii(run(1)) == ascii(run(1)) != ascii(run(2))
    assert {("body", name) for name in ORDER["properties"]} <= {case.changed for case in run(1)}


@pytest.mark.parametrize(
    "media_type",
    [
        "application/json",
        "application/xml",
        "multipart/form-data",
        "application/x-www-form-urlencoded",
    ],
)
def test_stacked_changes_stay_sendable_and_bounded(media_type):
    schema = fields(
        order=ORDER, lines={"type": "array", "items": ORDER, "uniqueItems": True, "maxItems": 3}
    )
    cases, rng = body_cases(schema, media_type), Random(1)
    for _ in range(40):
        inputs = cases.starts()[0]
        for _ in range(8):
            inputs = cases.explore(inputs, rng).inputs
        assert len(encode(cases.operation, inputs).body or b"") < 5_000_000
        assert len(list(islice(cases.hostile(inputs), 10))) == 10
        assert next(cases.changes(inputs))


def test_an_operation_with_no_inputs_can_still_be_explored():
    cases = cases_of({}, method="get")
    assert cases.explore(Inputs(), Random(1)).inputs != Inputs()


def explored(schema, count):
    cases, rng = body_cases(fields(it=schema)), Random(1)
    made = (cases.explore(cases.starts()[0], rng) for _ in range(count))
    return [case.inputs.get(("body", "it")) for case in made if case.tier is Tier.EDGE]


@pytest.mark.parametrize(
    "schema",
    [
        {**INTEGER, "minimum": 5000, "maximum": 900_000, "multipleOf": 7},
        {**TEXT, "pattern": "^[A-F]{4}-[0-9]{4}$"},
        {**TEXT, "format": "date"},
        {**TEXT, "minLength": 12, "maxLength": 12},
    ],
)
def test_exploration_draws_valid_values_that_no_list_holds(schema):
    listed = [it.inputs.get(("body", "it")) for it in every_case(body_cases(fields(it=schema)))]
    new = {ascii(value) for value in explored(schema, 600) if value not in listed}
    assert len(new) >= 30


@pytest.mark.parametrize(
    "schema",
    [
        {**TEXT, "minLength": 50_000},
        {**TEXT, "minLength": 3, "maxLength": 2},
        {**TEXT, "pattern": "^(?<!a)\\p{L}[^\\s\\S]$"},
        {**INTEGER, "minimum": 3, "maximum": 2},
        {"type": "number", "minimum": -1e308, "maximum": 1e308, "multipleOf": 1e-300},
        {"enum": []},
    ],
)
def test_exploration_goes_on_where_nothing_can_be_drawn(schema):
    cases, rng = body_cases(fields(False, it=schema)), Random(1)
    made = [cases.explore(Inputs(body={}), rng) for _ in range(100)]
    assert len({ascii(case.inputs) for case in made}) > 30
