"""`rubric import`."""

import json
from pathlib import Path

import pytest

from rubric import load_suite
from support.cli import rubric
from support.packs import ok, refused

ODD = ["1e3", "007", "no", "TRUE", "null", "~", "a: b # c", "two\nlines ", "é\x85\u2028😀", "- x"]


def imported(name, content, *flags):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    ok("import", name, *flags)
    suite = load_suite(Path(name).with_suffix(".yaml"))
    return [(it.id, it.input, it.ground_truth) for it in suite.scenarios]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", 'question,answer\n"2, 2?",4\n'),
        ("d.csv", "\ufeffPrompt ;Expected Output;note\r\n2, 2?;4;x\r\n;;\r\n"),
        ("d.txt", "input\tground_truth\n2, 2?\t4".encode("utf-16")),
        ("d.jsonl", '\n{"prompt": "2, 2?", "expected": "4"}\r\n'),
        ("d.json", '[{"question": "2, 2?", "answer": "4"}]'),
    ],
)
def test_the_usual_columns_are_found(name, content):
    assert imported(name, content) == [("1", "2, 2?", "4")]


def test_text_stays_text_and_a_number_a_number():
    values = [*ODD, 0, 1e-7, 1e21, False, {"a": [None]}]
    lines = "\n".join(json.dumps({"question": it, "answer": it}) for it in values)
    assert [it[1:] for it in imported("d.jsonl", lines)] == [(it, it) for it in values]


def test_named_columns_and_a_suite_that_runs():
    flags = "--input", "a", "--input", "B", "--expected", "sum", "--id", "k", "--match", "exact"
    assert imported("d.csv", "k,a,b,sum\n7,1,2,3", *flags) == [("7", {"a": "1", "b": "2"}, "3")]
    Path("a.py").write_text("def agent(it): return int(it['a']) + int(it['b'])")
    assert rubric("eval", "d.yaml", "--agent", "a.py").code == 0
    assert "exists already" in refused("import", "d.csv", *flags)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("d.csv", 'question,answer\n"a\nb",1\n,2', "line 4: 'question' is empty"),
        ("d.csv", "question,answer\na,1\nb", "line 3: 'answer' is empty"),
        ("d.csv", "question,answer\na,1,2", "line 2 has more cells"),
        ("d.csv", "id,question\n1,a\n1,b", "line 3: two rows have the ID '1'"),
        ("d.csv", "question,answer,expected\na,b,c", "both 'answer' and 'expected'"),
        ("d.csv", "frage\na", "Name one with --input. It has frage"),
        ("d.csv", "question\n", "has no rows"),
        ("d.jsonl", '{"question": "a"}\n{"question": }', "line 2: not JSON"),
        ("d.jsonl", '{"question": "a"}\n7', "line 2: a row should be an object"),
        ("d.json", '[{"question": "a"},\n{"other": 1}]', "line 2: 'question' is empty"),
    ],
)
def test_a_bad_row_is_named_by_its_line(name, content, words):
    Path(name).write_text(content)
    assert words in " ".join(refused("import", name).split())
    assert not Path("d.yaml").exists()


def test_alternative_answers_and_training_rows():
    chat = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": "Paris"}]
    assert imported("t.jsonl", json.dumps({"messages": chat})) == [("1", chat[:1], "Paris")]
    imported("d.jsonl", json.dumps({"input": chat[:1], "ideal": ["Paris", "The capital"]}))
    Path("a.py").write_text("def agent(it): return b'Paris'")
    assert rubric("eval", "d.yaml", "--agent", "a.py").code == 0
