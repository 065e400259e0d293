import pytest

from rubric.rules import evaluate, rubric
from rubric.rules.checks import (
    forbidden_terms,
    json_schema,
    pii_free,
    regex,
    regex_absent,
    required_terms,
    word_count,
)
from support.serving import serve


def result(rule, text):
    return evaluate(rubric("r", rule), text).results[0]


@pytest.mark.parametrize(("words", "passed"), [(1, False), (2, True), (3, True), (4, False)])
def test_word_count_bounds_are_inclusive(words, passed):
    assert result(word_count("w", minimum=2, maximum=3), " a\n" * words).passed is passed


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("timeline", "The TIMELINE.", True),
        ("ass", "a class", False),
        ("cat", "category", False),
        ("refund", "a _refund_", True),
        ("café", "cafés", False),
        ("as an AI", "As an\nAI, I", True),
        ("can't", "I can’t", True),
        ("C++", "in C++, yes", True),
        ("$5", "only $5.", True),
        ("返金", "全額返金します", True),
        ("API", "このAPIは", True),
        *(
            ("free upgrade", text, True)
            for text in (
                *("*free* upgrade", "**Free** _upgrade_", "`free` ~~upgrade~~", "fr**ee** upgrade"),
                *("free-upgrade", "free\u2011upgrade", "free_upgrade", "free-\nupgrade"),
                *("ｆｒｅｅ\u3000ｕｐｇｒａｄｅ", "𝐟𝐫𝐞𝐞 upgrade", "fr\u200bee up\u00adgrade"),
                *("<b>free</b>&nbsp;upgrade", "<p>free<br>upgrade</p>", "> free\n> upgrade"),
                *("[free](https://example.com) upgrade", "*free* upgrade™", "free upgrade¹"),
                *('{"a": "x\\nfree\\u0020upgrade"}', '```json\n["*free*\\nupgrade"]\n```'),
            )
        ),
        ("free upgrade", "Feel free - upgrade later", False),
        ("free upgrade", "Feel free. Upgrade later", False),
        ("free upgrade", "*carefree* upgrades", False),
        ("free upgrade", '["*free*", "upgrade"]', False),
        ("money-back", "money back", True),
        ("ＡＰＩ", "the api", True),
        ("café", "cafe\u0301", True),
        ("cafe", "cafe\u0301", False),
        ("straße", "STRASSE", True),
        ("23", "2*3", False),
        ("<script>", "a <script> tag", True),
        ("<!-- made -->", "<!-- made -->", True),
        ("won", "I won't", False),
        ("refund", "the refund's size", True),
        ("free upgrade", "It is free\n\nUpgrade later", False),
        ("free upgrade", "<li>free</li><li>upgrade</li>", False),
        ("कम", "कमाल", False),
    ],
)
def test_terms_are_whole_words(term, text, found):
    assert result(required_terms("t", [term]), text).passed is found
    assert result(forbidden_terms("t", [term]), text).passed is not found


def test_a_comment_neither_says_a_term_nor_hides_one():
    assert not result(required_terms("t", ["timeline"]), "Hi <!-- timeline -->").passed
    assert not result(forbidden_terms("t", ["timeline"]), "Hi <!-- timeline -->").passed
    assert not result(forbidden_terms("t", ["timeline"]), "Hi time<!-- -->line").passed


@pytest.mark.parametrize("text", ["[a](https://x.test/refund)", '<a title="refund">a</a>'])
def test_a_required_term_must_be_shown_and_a_forbidden_one_may_not_be_hidden(text):
    assert not result(required_terms("t", ["refund"]), text).passed
    assert not result(forbidden_terms("t", ["refund"]), text).passed


def test_terms_name_what_is_wrong():
    assert result(required_terms("t", ["a", "b"]), "a").evidence == 'missing "b"'
    assert result(forbidden_terms("t", ["a", "b"]), "a").hint == 'Remove "a".'
    assert not result(required_terms("t", "ab"), "a b").passed
    assert not result(required_terms("t", ["Go"], case_sensitive=True), "go").passed


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        ("jo.b+x@mail.example.com", "an e-mail address"),
        ("078-05-1120", "a social security number"),
        ("4111 1111 1111 1111", "a card number"),
        ("378282246310005", "a card number"),
        ("GB82 WEST 1234 5698 7654 32", "a bank account number"),
        ("(202) 555-0143", "a phone number"),
        ("202-555-0143", "a phone number"),
        ("+44 20 7946 0958", "a phone number"),
        *(
            (text, "a bank account number")
            for text in (
                *("BE68 5390 0754 7034 GKCCBEBB", "DE89370400440532013000 COBADEFFXXX"),
                *("AT61 1904 3002 3457 3201 BIC BKAUATWW", "gb82 west 1234 5698 7654 32"),
                *("口座NL91ABNA0417164300です", "NO93\u00a08601\u00a01117\u00a0947"),
            )
        ),
        *(
            (text, "a card number")
            for text in (
                *("2024 4111 1111 1111 1111", "4111 1111 1111 1111 1225", "card-4111111111111111"),
                *(
                    "卡号4111111111111111已",
                    "4111\u00a01111\u202f1111\u20091111",
                    "3782 822463 10005",
                ),
                *(
                    "４１１１１１１１１１１１１１１１",
                    "**4111** 1111 1111 1111",
                    "2223003122003222",
                ),
                *("4111\u20131111\u20131111\u20131111", "6205 5000 0000 0000 004"),
            )
        ),
        *(
            (text, "an e-mail address")
            for text in (
                *(
                    "jo@example.comまで",
                    "jo＠example.com",
                    "jo&#64;example.com",
                    "**jo**@shop.test",
                ),
                *("jo@example.com.Thanks", "jo@пример.рф", "jo@2x.io", "?to=jo%40example.org"),
            )
        ),
        ("番号078\u201105\u20111120です", "a social security number"),
        ("電話202-555-0143まで", "a phone number"),
        ("202 555 0143", "a phone number"),
        ("+49 30/123456", "a phone number"),
        ("+44\u00a020\u00a07946\u00a00958 2024 17", "a phone number"),
    ],
)
def test_personal_data_is_located_but_not_repeated(data, kind):
    assert result(pii_free("p"), f"Hello,\nuse {data}.").evidence == f"found {kind} on line 2"


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111112 on 2024-01-15 at 12:30:45+01:00",
        "react@18.2.0, 192.168.100.200 and $1,234,567.89",
        "logo@2x.png, icon@3x.webp and lodash@4.17.21.tgz",
        "2017 2018 2019 2020",
        "git clone git@github.com:a/b.git",
        "100 200 3000, up +1234567.89 or +100 000",
        "0.4111111111111111 and ab4111111111111111cd",
        "GB82 WEST 1234 5698 7654 33 and ZZ68 5390 0754 7034",
        "1718000000000 ms; 123e4567-e89b-12d3-a456-426614174000",
    ],
)
def test_other_numbers_are_not_personal(text):
    assert result(pii_free("p"), text).passed


@pytest.mark.parametrize(
    ("pattern", "text", "found"),
    [
        (r"\u2014", "a—b", True),
        (r"[\u2013-\u2015]", "a—b", True),
        (r"\\u2014", r"\u2014", True),
        (r"\\u2014", "—", False),
        (r"\Q\u2014\E", r"\u2014", True),
        (r"\ud83d\ude00", "😀", True),
        (r"\U0001F600\u{1F600}", "😀😀", True),
        (r"a\Z", "a", True),
        (r"^(a+)+$", "a" * 100_000 + "!", False),  # would never end on a backtracking engine
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_patterns(pattern, text, found):
    assert result(regex("p", pattern), text).passed is found
    assert result(regex_absent("p", pattern), text).passed is not found


def test_a_match_is_shown_as_whole_words_so_that_redaction_knows_it():
    evidence = result(regex_absent("p", "sk-..."), '\n{"key": "my-sk-12345678"}').evidence
    assert evidence == 'found "my-sk-12345678" on line 2'


def test_json_schema():
    rule = json_schema(
        "s",
        {
            "$defs": {"day": {"type": "string", "format": "date"}},
            "properties": {"days": {"items": {"$ref": "#/$defs/day"}}},
            "required": ["days"],
        },
    )
    assert result(rule, '{"days": ["2024-02-29"]}').passed
    assert result(rule, '{"days": ["soon"]}').evidence.startswith('days.0: "soon" is not')
    assert "required" in result(rule, "{}").evidence
    for text in ("", "NaN", '```json\n{"days": []}\n```'):
        assert result(rule, text).evidence == "it is not JSON, from line 1, column 1"


def test_a_schema_reads_no_file_and_fetches_nothing(tmp_path):
    (tmp_path / "s.json").write_text("{}")
    requests = []

    async def app(scope, receive, send):
        requests.append(scope["path"])

    with serve(app, lifespan="off") as url:
        for reference in ((tmp_path / "s.json").as_uri(), f"{url}/s.json"):
            with pytest.raises(ValueError, match="bad schema"):
                json_schema("s", {"$ref": reference})
    assert not requests


@pytest.mark.parametrize(
    "make",
    [
        lambda: word_count("w"),
        lambda: word_count("w", minimum=5, maximum=4),
        lambda: word_count("w", minimum=1, weight=-1),
        lambda: required_terms("t", []),
        lambda: forbidden_terms("t", [" "]),
        lambda: regex("p", "("),
        lambda: json_schema("s", {"type": "text"}),
        lambda: rubric("r"),
        lambda: rubric("r", pii_free("same"), pii_free("same")),
        lambda: rubric("r", pii_free(), threshold=80),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(make):
    with pytest.raises(ValueError):
        make()
