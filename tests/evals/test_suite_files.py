from pathlib import Path

import pytest

from rubric import RubricError, load_suite
from support.scripted_judge import EXAMPLE

GOOD = """\
name: 2024
scenarios:
  - id: 1.10
    input: NO
  - id: two
    input: hello
rubric:
  criteria:
    - name: tone
      description: Polite?
      descriptors: [a, b, c, d, e]
"""
FROM_LINES = "name: n\nscenarios: cases.jsonl\n" + GOOD[GOOD.index("rubric:") :]


def load(text):
    Path("suite.yaml").write_text(text)
    return load_suite("suite.yaml")


def test_the_example_has_eight_scenarios():
    assert len(load_suite(EXAMPLE).scenarios) == 8


def test_text_stays_text_and_defaults_apply():
    suite = load("\ufeff" + GOOD.replace("\n", "\r\n"))
    [criterion] = suite.rubric.criteria
    assert (suite.name, suite.scenarios[0].id, suite.scenarios[0].input) == ("2024", "1.10", "NO")
    assert (criterion.weight, criterion.pass_threshold, criterion.descriptors["5"]) == (1, 3, "e")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("input: hello", "inptu: hello", "line 6: unknown key 'inptu'. Did you mean 'input'"),
        ("input: hello", "input:", "line 6: 'input' is empty"),
        ("id: two", "id: '1.10'", "line 5: two scenarios are called '1.10'"),
        ("Polite?", "Polite?\n      pass_threshold: 6", "line 11: 'pass_threshold' should be less"),
        ("Polite?", "Polite?\n      weight: -1", "line 11: 'weight' should be greater"),
        ("Polite?", "Polite?\n      weight: 0", "line 8: every weight is 0"),
        ("[a, b, c, d, e]", "{0: a}", "line 11: 'descriptors' should give a text"),
        ("name: 2024", "name: n\nagent: bot.py:run", "line 2: 'agent' should be an http"),
        ("rubric:", "rubrics:", "line 7: unknown key 'rubrics'"),
        (GOOD, "", "line 1: a suite needs"),
        (GOOD, FROM_LINES, "Cannot read cases.jsonl"),
    ],
)
def test_a_mistake_names_its_line(old, new, words):
    with pytest.raises(RubricError) as caught:
        load(GOOD.replace(old, new))
    assert words in str(caught.value)


def test_scenarios_in_json_lines():
    lines = '\ufeff{"id": 1, "input": "a\u2028b 😀"}\r\n\r\n{"id":"b",\t"input": {"n": 1e3}}'
    Path("cases.jsonl").write_bytes(lines.encode())
    scenarios = [(it.id, it.input) for it in load(FROM_LINES).scenarios]
    assert scenarios == [("1", "a\u2028b 😀"), ("b", {"n": 1000.0})]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"id": "b", "input": 1},', "not JSON"),
        ('{"id": "b"}', "'input' is missing"),
        ('{"id": "a", "input": 1}', "two scenarios are called 'a'"),
        ('{"id": "b", "input": NaN}', "not JSON: it has NaN"),
        ("[1]", "expected keys and values"),
    ],
)
def test_a_mistake_in_json_lines_names_its_line(line, words):
    Path("cases.jsonl").write_text('{"id": "a", "input": 1}\n\n' + line)
    with pytest.raises(RubricError) as caught:
        load(FROM_LINES)
    assert f"cases.jsonl, line 3: {words}" in str(caught.value)


def test_a_list_in_place_of_json_lines_is_named():
    Path("cases.jsonl").write_text('[\n  {"id": "a", "input": 1}\n]')
    with pytest.raises(RubricError, match="is a JSON list, not JSON Lines"):
        load(FROM_LINES)
