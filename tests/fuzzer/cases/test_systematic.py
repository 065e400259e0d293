"""Each constraint at each depth gets its boundary and its violation."""

import pytest

from rubric.core.case import ABSENT, Inputs, Tier
from rubric.fuzzer.cases import spread
from rubric.fuzzer.wire import encode
from support.documents import ref
from support.generated import body_cases, cases_of, fields

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}
SPOT = ("body", "outer", 0, "x")


def buried(schema):
    """The values tried for a field inside an optional list, as (edge, malformed)."""
    cases = body_cases(fields(False, outer={"type": "array", "items": fields(x=schema)}))
    found = {Tier.EDGE: [], Tier.MALFORMED: []}
    for case in cases.changes(cases.starts()[0]):
        if case.changed[: len(SPOT)] == SPOT:
            assert case.labelled
            assert case.why.startswith("outer[0].x")
            found[case.tier].append(case.inputs.get(SPOT))
        elif case.tier is Tier.EDGE and case.inputs.body == {
            "outer": [{"x": case.inputs.get(SPOT)}]
        }:
            # No request is made twice, and adding `outer` may already have met a boundary of `x`.
            found[case.tier].append(case.inputs.get(SPOT))
    return found.values()


@pytest.mark.parametrize(
    ("schema", "edges", "faults"),
    [
        ({**INTEGER, "minimum": 3, "maximum": 9}, [3, 9], [2, 10, None, ABSENT]),
        ({**INTEGER, "exclusiveMinimum": 3, "exclusiveMaximum": 9}, [4, 8], [3, 9]),
        ({**INTEGER, "minimum": 1, "maximum": 29, "multipleOf": 10}, [10, 20], [0, 30, 19]),
        ({**INTEGER, "format": "int32"}, [2**31 - 1, -(2**31)], [2**31, -(2**31) - 1]),
        ({**INTEGER, "format": "int64"}, [2**63 - 1, -(2**63)], [2**63]),
        (INTEGER, [0, -1, 2**63], []),
        (
            {"type": "number", "minimum": 0.1, "maximum": 0.3, "multipleOf": 0.1},
            [0.1, 0.3],
            [0, 0.4],
        ),
        ({"type": "number", "exclusiveMinimum": 0}, [1e-6, 5e-324], [0]),
        ({"enum": ["a", "b", None]}, ["a", "b", None], ["unlisted"]),
        ({"const": True}, [True], [False]),
        ({"type": ["string", "null"]}, ["", None], []),
        ({**TEXT, "format": "date"}, ["0001-01-01", "9999-12-31"], ["2024-13-45"]),
        ({**TEXT, "not": {"const": "root"}}, [], ["root"]),
        ({"anyOf": [{**INTEGER, "maximum": 5}, {**TEXT, "maxLength": 0}]}, [5, ""], [6]),
        (
            {"type": "array", "items": {"const": 1}, "minItems": 2, "maxItems": 3},
            [[1] * 2, [1] * 3],
            [[1], [1] * 4],
        ),
        ({"type": "array", "items": {"enum": [1, 2]}, "uniqueItems": True}, [[]], [[1, 1]]),
        ({"type": "array", "prefixItems": [{"const": 1}], "items": False}, [[]], [[1, "text"]]),
        ({"type": "array", "contains": {"const": 1}, "maxContains": 1}, [], [[], [1, 1]]),
        ({"type": "object", "additionalProperties": False}, [{}], [{"unexpected_field": "x"}]),
        (
            {
                "type": "object",
                "additionalProperties": {"const": 1},
                "minProperties": 1,
                "maxProperties": 1,
            },
            [],
            [{}, {"key1": 1, "key2": 1}],
        ),
        (
            {"type": "object", "patternProperties": {"^x$": {**INTEGER, "maximum": 5}}},
            [{"x": 5}],
            [{"x": 6}],
        ),
        (
            {
                "type": "object",
                "propertyNames": {"pattern": "^[a-z]+$"},
                "additionalProperties": {"const": 1},
            },
            [],
            [{"!": 1}],
        ),
        (
            {**fields(False, a={"const": 1}, b={"const": 2}), "dependentRequired": {"a": ["b"]}},
            [{"a": 1, "b": 2}],
            [{"a": 1}],
        ),
        (
            {
                **fields(False, a={"const": 1}),
                "dependentSchemas": {"a": fields(b={**INTEGER, "maximum": 5})},
            },
            [{"a": 1, "b": 5}],
            [{"a": 1}, {"a": 1, "b": 6}],
        ),
        (
            {
                **fields(k={"enum": ["a", "b"]}),
                "if": fields(k={"const": "b"}),
                "then": fields(n={**INTEGER, "maximum": 5}),
            },
            [{"k": "b", "n": 5}],
            [{"k": "b"}, {"k": "b", "n": 6}],
        ),
        (
            {"oneOf": [fields(a={"const": 1}), fields(b={"const": 2})]},
            [{"b": 2}],
            [{"a": 1, "b": 2}],
        ),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_boundary_and_violation(schema, edges, faults):
    tried_edges, tried_faults = buried(schema)
    assert [it for it in edges if it not in tried_edges] == []
    assert [it for it in faults if it not in tried_faults] == []


@pytest.mark.parametrize(
    "schema",
    [
        TEXT,
        {**TEXT, "pattern": r"^[A-Z]{2}-\d+$"},
        {**TEXT, "pattern": "^[a-z]{1,20}_[0-9]{1,21}$"},
        {**TEXT, "format": "email"},
    ],
)
def test_lengths_are_met_and_passed_with_text_that_otherwise_fits(schema):
    edges, faults = buried({**schema, "minLength": 20, "maxLength": 40})
    assert {20, 40} <= {len(it) for it in edges}
    passed = [it for it in faults if isinstance(it, str) and len(it) in (19, 41)]
    assert {len(it) for it in passed} == {19, 41}
    assert all(body_cases(schema).violation(Inputs(body=it)) is None for it in passed)


@pytest.mark.parametrize("length", [2, 60])
def test_odd_text_is_fitted_to_the_lengths(length):
    edges, _ = buried({**TEXT, "minLength": length, "maxLength": length})
    assert any(not it.isascii() for it in edges)
    assert any('"' in it for it in edges)


def test_a_change_leaves_the_rest_of_the_base_alone():
    cases = body_cases(fields(a=INTEGER, b=fields(c=TEXT, d=INTEGER)))
    base = Inputs(query={"learned": "x"}, body={"a": 90210, "b": {"c": "real", "d": 1}, "extra": 1})
    changes = list(cases.changes(base))
    assert len({encode(cases.operation, case.inputs) for case in changes}) == len(changes) > 40
    for case in changes:
        assert (
            case.inputs.damage
            or case.inputs.with_value(case.changed, base.get(case.changed)) == base
        )


def test_tiers_have_their_counts_and_spread_over_fields():
    cases = body_cases(fields(**{f"f{n}": {**INTEGER, "minimum": 0} for n in range(30)}))
    happy, edge, malformed = (cases.tier(tier) for tier in Tier)
    assert (len(edge), len(malformed)) == (17, 16)
    assert len({case.changed for case in edge}) == 17
    assert len({case.why.partition(" ")[2] for case in malformed}) >= 3
    assert all(case.tier is Tier.HAPPY for case in happy)


def test_an_operation_with_no_inputs_has_one_case():
    assert [len(cases_of({}, method="get").tier(tier)) for tier in Tier] == [1, 0, 0]


def test_spread_covers_spots_before_it_repeats_one():
    cases = body_cases(fields(a=INTEGER, b=INTEGER))
    ordered = sorted(cases.changes(cases.starts()[0]), key=lambda case: case.changed)
    assert len({case.changed for case in spread(ordered, 3)}) == 3


def test_a_densely_recursive_schema_has_a_bounded_walk():
    nodes = {f"N{n}": fields(False, **{f"to{m}": ref(f"N{m}") for m in range(8)}) for n in range(8)}
    cases = body_cases(ref("N0"), **nodes)
    assert [len(cases.tier(tier)) for tier in Tier][1:] == [17, 16]
    assert max(len(encode(cases.operation, it).body) for it in cases.starts()) < 5000
