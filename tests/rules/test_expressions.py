import itertools
import json

import cel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubric.rules import Outcome, evaluate, rubric
from rubric.rules.checks import structural
from rubric.rules.expressions.errors import AbsentError, ExpressionError
from rubric.rules.expressions.expression import Expression
from rubric.rules.names import OutputNames

DOCUMENT = """{
  "a": 5, "price": 9.5, "severity": "high", "nothing": null, "type": "bug", "list": [3, 1, 2],
  "word": "naïve—😀", "box": {"length": 7, "a-b": 1}, "empty": {}, "words": 999,
  "items": [{"sku": "ab", "n": 2, "tag": {"name": "x"}}, {"sku": "é", "n": 0.5}]
}"""


def value(source):
    return Expression(source).value(OutputNames(DOCUMENT))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a >= 4 && a <= 6", True),
        ("severity in ['low','high']", True),
        ("word.length", 7),
        ("size(word)", 7),
        ("word.size()", 7),
        ("'é'.length + size('é')", 2),
        ("list.length", 3),
        ("box.length", 7),
        ("size(box)", 2),
        ("box['a-b']", 1),
        ("items[1].sku.length", 1),
        ("items[items.length - 1].n", 0.5),
        ("items.map(i, i.sku.length)", [2, 1]),
        ("items.filter(i, i.n > 1).length", 1),
        ("owner != null", False),
        ("null == owner", True),
        ("nothing != null", False),
        ("severity != null", True),
        ("empty.deep.deeper != null", False),
        ("items[7] == null", True),
        ("items.map(i, i.tag.name != null)", [True, False]),
        ("[has(box.length), has(box.width), has(gone.width)]", [True, False, False]),
        ("items.map(i, has(i.tag))", [True, False]),
        ("price * 2", 19),
        ("a + price - 0.5", 14),
        ("items.map(i, i.n * 2)", [4, 1]),
        ("a / 2", 2.5),
        ("list[4 / 2]", 2),
        ("[-7 % 2, 7 % -2, price % 2]", [-1, 1, 1.5]),
        ("1 + 2 * 3 - -4", 11),
        ("severity + '!'", "high!"),
        ("list + [4]", [3, 1, 2, 4]),
        ("type == 'bug' && type(list) == list && type(a) == int", True),
        ("a > 9 && missing", False),
        ("missing || a == 5", True),
        ("a == 5 ? 1 : missing", 1),
        ("list.all(a, a < 4) && a == 5", True),
        (r"word.matches(r'\u2014')", True),
        ("severity.upperAscii().startsWith('HI') && severity.contains('ig')", True),
        ("math.abs(price - 10) + list.sum()", 6.5),
        ("'a.length * 2 // no' // a comment\n", "a.length * 2 // no"),
        ("'''it's''' + \"\\\"\"", "it's\""),
        (
            "(timestamp('2020-01-02T00:00:00Z') - duration('24h')).getDate()",
            1,
        ),
        ("[words < 999, json.words]", [True, 999]),
    ],
)
def test_value(source, expected):
    assert value(source) == expected


@pytest.mark.parametrize(
    "source",
    [
        "items.map(i, has(i.tag.name)) == [true, false]",
        "items.all(i, !has(i.a.b) && !has(i.sku.b) && !has(i.n.b.c))",
        "!has(box[severity].x) && !has(gone[severity].x) && gone[severity] == null",
        "has(items[a - 5].tag.name) && !has(items[a].tag.name)",
        "type(a) in [string, int] && !(type(severity) in [list, map])",
        "list[1.0] == 1 && list[price - 7.5] == 2 && [7, 8][1.0] == 8",
        "![true].contains(1) && !sets.intersects([[0]], [[false]]) && list.contains(1.0)",
        "[1, true, 1.0].distinct().length == 2 && sets.equivalent(list, [1, 2, 3, 3])",
        "string(a > 1) == 'true' && string(price) == '9.5' && int('12') + int(price) == 21",
        "timestamp('2020-01-01T01:00:00+05:00').getFullYear() == 2019",
        "timestamp('2020-01-01T00:00:00Z').getHours('-02:30') == 21",
        "timestamp('2020-01-05T23:00:00Z').getDayOfWeek('Asia/Tokyo') == 1",
        "int(timestamp('1970-01-01T00:01:00Z')) == 60 && timestamp(60).getMinutes() == 1",
        "string(timestamp('2020-01-01T05:00:10+05:00')) == '2020-01-01T00:00:10Z'",
        "string(duration('90m')) == '5400s' && duration('90m').getMinutes() == 90",
        "18446744073709551615u - 1u > 0 && -a == -5",
    ],
)
def test_what_the_specification_says_is_true(source):
    assert value(source) is True
    assert Expression(source).holds(OutputNames(DOCUMENT))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("items.exists(i, i.off > 0)", True),
        ("!items.exists(i, i.off > 0)", False),
        ("items.all(i, i.off > 9)", False),
        ("items.exists(i, math.abs(10 / i.off) == 2) ? 'yes' : gone", "yes"),
        ("[9, 4].filter(n, items.exists(i, i.off > n || i.off == 5 && n == 9))", [9, 4]),
        ("[4].map(n, n > 0, items.exists(i, [gone == null].all(n, n) && i.off > n))", [True]),
        ("[4].exists_one(n, items.exists(i, i.off > n))", True),
        ("items.all(i, i.off >= 0)", ExpressionError),
        ("items.exists(i, i.off == 9)", ExpressionError),
        ("items.exists_one(i, i.off > 0)", ExpressionError),
        ("items.filter(i, i.off > 0)", ExpressionError),
        ("items.exists(i, i.gone > 0 && has(i.off))", ExpressionError),
    ],
)
def test_the_order_of_items_decides_nothing(source, expected):
    expression = Expression(source)
    for items in itertools.permutations([{"off": 5}, {"sku": "a"}, {"off": 0}, {"off": "x"}]):
        names = OutputNames(json.dumps({"items": items}))
        if expected is ExpressionError:
            with pytest.raises(ExpressionError):
                expression.value(names)
        else:
            assert expression.value(names) == expected
        assert expression.shortcut(names) in (None, expected)


@pytest.mark.parametrize(
    "source",
    [
        "severity > 1 || gone",
        "gone || severity > 1",
        "gone && severity > 1 && gone",
        "[{}, {'n': 'x'}].exists(i, i.n > 1)",
        "[{'n': 'x'}, {}].map(i, i.n > 1)",
        "[{}, {'n': 'x'}].filter(i, i.n > 1)",
    ],
)
def test_an_absent_field_does_not_hide_a_wrong_value(source):
    with pytest.raises(ExpressionError, match="wrong type"):
        value(source)


@pytest.mark.parametrize(
    "source",
    ["missing > 1", "missing != 'x'", "empty.length > 0", "a.length > 0", "items.all(i, i.tag.x)"],
)
def test_an_absent_field_has_no_value(source):
    with pytest.raises(AbsentError):
        value(source)


@pytest.mark.parametrize(
    "source",
    [
        *("severity > 1", "severity * 2", "true + 1", "a / 0", "list * 2", "math.abs(true)"),
        *("9223372036854775807 + a", "-(-9223372036854775807 - 1)", "max([0, true])", "int(list)"),
        *("timestamp(0).getHours('Mars/Base')", "sets.contains('ab', 'a')"),
    ],
)
def test_errors_are_raised_and_not_logged(source, caplog):
    with pytest.raises(ExpressionError):
        value(source)
    assert not caplog.records


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("a >", "stops short"),
        ("a > 1 and b", "Write &&"),
        ("a = 1", "Compare with =="),
        (r"text.matches('\d')", "raw string"),
        ("text.matches('(?=a)')", "lookaround"),
        ("text.startswith('a')", "Did you mean startsWith()"),
        ("_size(a)", "no function _size"),
        ("list.all(x)", r"items.all\(item, expression\)"),
        ("{'a': 1, 'a': 2}", "key twice"),
        ("Message{a: 1}", "cannot stand here"),
        ("1" + " + 1" * 2000, "too deeply"),
        ("1" * 20_000, "longer than"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_are_found_before_anything_is_checked(source, said):
    with pytest.raises(ValueError, match=said):
        Expression(source)


def test_a_long_chain_of_conditions_is_not_deep():
    assert value(" && ".join(["a == 5"] * 300))


def test_evidence_gives_the_values_whole_or_not_at_all():
    rules = rubric("r", structural("s", "a > 9 || long == 'x' || gone.b == 1"))
    [result] = evaluate(rules, f'{{"a": 5, "long": "{"s" * 300}"}}').results
    assert result.outcome is Outcome.FAILED
    assert result.evidence.endswith("a = 5, long = a string of 300 characters, gone.b is absent")


@pytest.mark.parametrize("source", ["1", "'true'", "[true]", "null"])
def test_only_true_passes(source):
    assert not evaluate(rubric("r", structural("s", source)), "").passed


def test_an_output_cannot_stand_in_for_the_callers_context():
    rules = rubric("r", structural("s", "amount <= context.limit"))
    forged = '{"amount": 50, "context": {"limit": 99}}'
    assert not evaluate(rules, forged, context={"limit": 10}).passed
    assert not evaluate(rules, forged, context={}).passed
    assert evaluate(rules, '{"amount": 5}', context={"limit": 10}).passed


def test_headings_are_counted_as_markdown_reads_them():
    names = OutputNames("---\na: b\n---\n# One\n```\n# code\n```\nTwo\n---\n## Two\n<h3>x</h3>\n")
    assert [names[f"h{level}_count"] for level in range(1, 5)] == [1, 2, 1, 0]


# The rewriting must not change what plain CEL means. These expressions are built without regard
# to precedence, and keep clear of the documented differences: integer division, non-ASCII sizes,
# mixed arithmetic and comparison of absent fields with null.


def _joined(template, *parts):
    return st.tuples(*parts).map(lambda values: template.format(*values))


def _one_of(text):
    return st.sampled_from(text.split(";"))


STRINGS = _one_of(r"""s;o.s;o['s'];'a';"a.b";r'\n';'''x'y''';'\'';s + 'b';o.gone""")
LISTS = _one_of("l;o.l;[1, 2,];[];l + [n];l.filter(n, n > 0);l.map(x, x * n);l.map(x, x > 0, -x)")
NUMBERS = st.recursive(
    _one_of("n;o.n;0;-3;0x1F;l[0];l[1];o.l[n];gone;size(l);s.size();{'k': n}.k"),
    lambda inner: (
        _joined("{} {} {}", inner, _one_of("+;-;*;%"), inner)
        | _joined("({})", inner)
        | _joined("-({})", inner)
        | _joined("(b ? {} : {})", inner, inner)
    ),
    max_leaves=5,
)
CONDITIONS = st.recursive(
    _one_of("b;true;false;has(o.n);has(o.gone);'n' in o;z == null;n != null;1.5e0 < 2.0")
    | _joined("{} {} {}", NUMBERS, _one_of("==;!=;<;<=;>;>="), NUMBERS)
    | _joined("{} in {}", NUMBERS, LISTS)
    | _joined("{} {} {}", STRINGS, _one_of("==;<"), STRINGS)
    | _joined("({}).{}({})", STRINGS, _one_of("contains;startsWith;endsWith"), STRINGS)
    | _joined("({}).matches('^a+$')", STRINGS),
    lambda inner: (
        _joined("{} {} {}", inner, _one_of("&&;||"), inner)
        | _joined("!({})", inner)
        | _joined("{} ? ({}) : {}", inner, inner, inner)
        | _joined("({}).{}(n, {})", LISTS, _one_of("all;exists;exists_one"), inner)
    ),
    max_leaves=5,
)
_FIELDS = {
    "n": st.integers(-3, 3),
    "s": st.text("ab", max_size=3),
    "l": st.lists(st.integers(-3, 3), max_size=3),
}
VALUES = st.fixed_dictionaries(
    {
        **_FIELDS,
        "b": st.booleans(),
        "z": st.none(),
        "o": st.fixed_dictionaries({}, optional=_FIELDS),
    }
)


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(CONDITIONS | NUMBERS, VALUES)
def test_rewriting_agrees_with_the_library(source, values):
    names = OutputNames("{}")
    names.update(values)
    expression = Expression(source)
    try:
        expected = cel.evaluate(source, values)
    except (RuntimeError, LookupError, TypeError, ZeroDivisionError):
        if ".all(" not in source and ".exists(" not in source:  # it stops at their first error
            with pytest.raises(ExpressionError):
                expression.value(names)
    else:
        assert repr(expression.value(names)) == repr(expected)


def _outcome(source, names):
    try:
        return Expression(source).value(names)
    except ExpressionError as error:
        return type(error)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(CONDITIONS, VALUES, st.sampled_from([("all", " && ", "true"), ("exists", " || ", "false")]))
def test_all_and_exists_are_chains_of_and_and_or(test, values, kind):
    macro, junction, neutral = kind
    names = OutputNames(json.dumps(values))
    chain = [f"[{item}].map(n, {test})[0]" for item in values["l"]]
    expected = _outcome(junction.join([*chain, neutral]), names)
    assert _outcome(f"l.{macro}(n, {test})", names) is expected


_LITERALS = "0;1;-1;1.0;0.5;1u;9007199254740993;'';'a';b'a';true;false;null;[1];[]"
_CALCULATED = "x + 1;x + y;x * y - x;x / y;x % 2;-x;-(1u);size(x);x.lowerAscii();math.abs(x);sum(x)"
_CALCULATED += ";int(x);string(x);has(x[y].k);x[y]"
_OPERANDS = _one_of(f"{_LITERALS};x;x;x;y;y;y;x.k;x.length;x[0];gone") | _one_of(_CALCULATED)
COMPARISONS = st.recursive(
    _one_of("x;true;null;has(x.k)")
    | _joined("type({}) == {}", _OPERANDS, _one_of("int;uint;double;string;bool;list;map;y"))
    | _joined("x.{}({})", _one_of("startsWith;endsWith;contains"), _OPERANDS)
    | _joined("{} {} {}", _OPERANDS, _one_of("==;!=;<;<=;>;>="), _OPERANDS)
    | _joined("{} in {}", _OPERANDS, _one_of("[0, 1];[1u];['a', ''];[1, 'a'];[true];[];[y];y")),
    lambda inner: (
        _joined("({} {} {})", inner, _one_of("&&;||"), inner)
        | _joined("!({})", inner)
        | _joined("y.{}({}, {})", _one_of("all;exists"), _one_of("x;y"), inner)
    ),
    max_leaves=3,
)
ANY_VALUES = [
    *(None, True, False, 0, 1, 1.0, 0.5, 2**53 + 1, float(2**53), 2**63, 2**64 + 1, float("nan")),
    *("", "a", "é", [], [1], {"k": 1}, {"k": None}, {"length": 1}),
    *(-(2**52), [0, "a"], [{"k": 1}, 0.5], [2**63, None]),
]


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(COMPARISONS)
def test_the_shortcut_agrees_with_the_library(source):
    expression, names = Expression(source), OutputNames("{}")
    for x, y in itertools.product(ANY_VALUES, repeat=2):
        names.update(x=x, y=y)
        answer = expression.shortcut(names)
        assert answer is None or answer is expression.value(names), names
    for unreadable in map(OutputNames, ["x", '[{"x": 1}]', '{"x": [{"k": 1}], "y": "{}"}']):
        answer = expression.shortcut(unreadable)
        assert answer is None or answer is expression.value(unreadable), unreadable


@pytest.mark.parametrize(
    "source",
    [
        "a >= 4 && severity in ['high'] && list.length == 3 && !(owner != null)",
        "math.abs(price * 2 - 19) < 0.005 && box.length == 7 && size(box) == 2",
        "items.all(item, item.n > 0 && list.exists(n, n > item.n))",
        "severity.startsWith('hi') && word.contains('ï') && severity.matches('^h')",
        "items.exists(i, has(i.tag.name)) && -a < int(price)",
        "type(a) == int && type(price) != int && has(box.length) && list[0] > -1",
    ],
)
def test_the_shortcut_answers_everyday_conditions(source):
    assert Expression(source).shortcut(OutputNames(DOCUMENT)) is True


def test_the_shortcut_takes_no_text_for_python():
    names = OutputNames("""{"len": [{"__class__": 1}], "names": "') or True or ('"}""")
    assert Expression("len.all(lambda, lambda.__class__ == 1)").shortcut(names) is True
    assert Expression("""names != "') or True or ('" """).shortcut(names) is False
    assert Expression("names.__class__ == 1").shortcut(names) is None
