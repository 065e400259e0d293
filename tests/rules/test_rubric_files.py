import json
import subprocess
import sys
from pathlib import Path

import pytest

from rubric.core.errors import UsageError
from rubric.rules import Outcome, evaluate, load_rubric
from rubric.rules.graders import PerCriterionOutput, RubricAsJudgeGrader, RubricAsJudgeOutput

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX commands")


def load(text, name="r.yaml", **options):
    Path(name).write_bytes(text.encode())
    return load_rubric(name, **options)


def one(fields, **options):
    return load(f"criteria:\n  - {{id: c, {fields}}}", **options)


def outcome(rubric, text, **options):
    return evaluate(rubric, text, **options).results[0].outcome


@pytest.mark.parametrize(
    ("lines", "line", "said"),
    [
        ("type: regexp|pattern: a", 5, "unknown type 'regexp'. Did you mean 'regex'?"),
        ("pattern: a", 4, "'type' is missing"),
        ("type: regex|patern: a", 6, "unknown key 'patern'. Did you mean 'pattern'?"),
        ("type: regex|pattern: a|cmd: b", 7, "unknown key 'cmd'"),
        ("type: structural", 4, "'assert' is missing"),
        ("type: regex|pattern:", 6, "'pattern' is empty"),
        ("type: regex|pattern: [a-z]", 6, "Put it in quotes"),
        ("type: regex|pattern: (a", 6, "missing )"),
        ("type: regex|pattern: (?<!a)b", 6, "no lookaround"),
        ('type: regex|pattern: "\\bword"', 6, "backspace"),
        ("type: regex|pattern: a|endpoint: '*'", 7, "in 'endpoint', bad pattern"),
        ("type: regex|pattern: a|when: a ==", 7, "in 'when', the expression stops short"),
        ("type: regex|pattern: a|weight: -1", 7, "'weight' should be greater than or equal to 0"),
        ("type: regex|pattern: a|weight: 1,5", 7, "'weight' should be a valid number, not '1,5'"),
        ("type: regex|pattern: a|required: maybe", 7, "'required' should be a valid boolean"),
        ("type: structural|assert: a or b", 6, "Write &&, || and !"),
        ("type: json_schema|schema: {type: text}", 6, "bad schema"),
        ("type: json_schema|schema: {pattern: '(?=a)'}", 6, "bad schema"),
        ("type: json_schema|schema:", 6, "'schema' should be a JSON Schema"),
        ("type: json_schema|schema: gone.json", 6, "Cannot read gone.json"),
        ("type: python|function: check", 6, "checks.py:name"),
        ("type: shell|cmd: 'true'", 5, "--allow-code"),
    ],
)
def test_a_mistake_names_the_file_line_and_criterion(lines, line, said):
    body = "".join(f"    {text}\n" for text in lines.split("|"))
    with pytest.raises(UsageError) as raised:
        load(f"name: n\ncriteria:\n  - {{id: ok, type: regex, pattern: a}}\n  - id: bad\n{body}")
    assert str(raised.value).startswith(f"r.yaml, line {line}: criterion 'bad': ")
    assert said in str(raised.value)


ONE = "criteria:\n- {id: a, type: regex, pattern: a}\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 9))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "line 1: not a rubric"),
        ("name: n", "'criteria' is missing"),
        ("criteria: []", "'criteria' is empty"),
        ("criteria: [text]", "criterion number 1: expected keys and values"),
        (ONE + "treshold: 1", "line 3: unknown key 'treshold'. Did you mean 'threshold'?"),
        (ONE + "threshold: 80", "line 3: 'threshold' should be less than or equal to 1, not 80"),
        (ONE + "threshold: nan", "line 3: 'threshold' should be a finite number"),
        (ONE + ONE, "line 3: 'criteria' is given twice"),
        (ONE + "- {id: a, type: regex, pattern: b}", "line 3: criterion 'a': the id is already"),
        (ONE + "format_version: 2\nnew: 1", "line 3: format_version 2 is newer"),
        (ONE + "- id: b\n\ttype: regex", "line 4: not YAML"),
        (ONE + "- assert: !has(a.b)", "line 3: not YAML: a value that starts with !"),
        (ONE + "- assert: ! a", "line 3: not YAML: a value that starts with !"),
        (ONE + "- pattern: {{name}}", "line 3: a key must be plain text"),
        (ONE + "name:\xa0n\nthreshold: 1", "3: 'name:\\xa0n'"),
        ("criteria: &a [*a]", "holds itself"),
        ("[" * 100_000, "nested too deeply"),
        ("name:\xa0a\ncriteria: []", "line 1: a no-break space"),
        ("criteria:\n- id: a\n\xa0\xa0type: regex\n  pattern: a", "line 3: a no-break space"),
        (BOMB, "with aliases expanded"),
        ("a: \0", "Save it as UTF-8"),
    ],
    ids=lambda text: ascii(text[-25:]),
)
def test_a_bad_file(text, said):
    with pytest.raises(UsageError) as raised:
        load(text)
    assert str(raised.value).startswith("r.yaml")
    assert said in str(raised.value)


def test_json_with_a_mark_tabs_and_windows_line_ends():
    data = {"criteria": [{"id": "c", "type": "regex", "pattern": "😀/", "weight": 1e-07}]}
    text = "\ufeff" + json.dumps(data, indent="\t").replace("\n", "\r\n").replace("/", "\\/")
    rubric = load(text, "named.json")
    assert (rubric.name, rubric.rules[0].weight) == ("named", 1e-07)
    assert evaluate(rubric, "😀/").passed
    with pytest.raises(UsageError, match=r"r\.json, line 6: criterion 'c': unknown key"):
        load(text.replace("pattern", "patern"), "r.json")
    with pytest.raises(UsageError, match=r"r\.json, line 2: not JSON"):
        load('{\n// note\n"criteria": []}', "r.json")


@pytest.mark.parametrize("word", ["NO", "007", "1.10", "12:30", "2024-01-01", "True", "1e3"])
def test_text_stays_as_it_was_typed(word):
    rubric = load(f"criteria:\n- id: {word}\n  type: regex\n  pattern: {word}\n  required: yes")
    assert (rubric.rules[0].id, rubric.rules[0].required) == (word, True)
    assert evaluate(rubric, word).passed


def test_anchors_share_keys():
    rubric = load("criteria:\n- &a {id: a, type: regex, pattern: x, weight: 2}\n- {<<: *a, id: b}")
    assert [(rule.id, rule.weight) for rule in rubric.rules] == [("a", 2), ("b", 2)]


def test_when():
    rubric = one("type: regex, pattern: never, when: amount > 5")
    assert outcome(rubric, '{"amount": 9}') is Outcome.FAILED
    assert outcome(rubric, '{"amount": 1}') is Outcome.SKIPPED
    assert outcome(rubric, "{}") is Outcome.SKIPPED
    assert outcome(rubric, '{"amount": "9"}') is Outcome.ERROR


def test_only_a_false_assertion_escalates():
    rubric = one("type: structural, assert: amount <= 5, escalate: true, hint: Ask first.")
    decisions = [evaluate(rubric, f'{{"amount": {it}}}').decision for it in (5, 6, '"6"')]
    assert decisions == ["allow", "approval", "deny"]
    assert evaluate(rubric, "{}").results[0].hint == "Ask first."


def test_files_are_found_beside_the_rubric():
    Path("in").mkdir()
    Path("in/s.yaml").write_text("enum: [NO, 1]")
    Path("in/checks.py").write_text("async def short(text, context):\n    return len(text) < 3\n")
    text = """criteria:
      - {id: s, type: json_schema, schema: s.yaml}
      - {id: p, type: python, function: "checks.py:short", escalate: true}"""
    rubric = load(text, "in/r.yaml", allow_code=True)
    decisions = [evaluate(rubric, it).decision for it in ("1", '"NO"', "2")]
    assert decisions == ["allow", "approval", "deny"]


def test_no_code_runs_unless_it_is_allowed():
    code = "open('ran', 'w').close()\ndef check(text, context): return True"
    Path("checks.py").write_text(code)
    with pytest.raises(UsageError, match="--allow-code"):
        one("type: python, function: 'checks.py:check'")
    with pytest.raises(UsageError, match="--allow-code"):
        load_rubric("checks.py")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("x = 1\ndef f(:", "line 2: "),
        ("x = 1\nimport not_there", "line 2: ModuleNotFoundError"),
        ("raise SystemExit(0)", "line 1: SystemExit"),
        ("x = 1", "defines 0 rubrics"),
    ],
)
def test_a_broken_python_rubric(code, said):
    with pytest.raises(UsageError, match=said):
        load(code, "r.py", allow_code=True)


@posix
def test_a_command_gets_the_output_only_on_standard_input():
    text = "'; touch made; $(touch made) `touch made` {} é"
    assert evaluate(one("type: shell, cmd: cat > seen", allow_code=True), text).passed
    assert Path("seen").read_text(encoding="utf-8") == text
    assert not Path("made").exists()


@posix
def test_exit_status():
    rubric = one("type: shell, cmd: grep bad, expect_exit: 1", allow_code=True)
    assert evaluate(rubric, "good\n" * 100_000).passed
    [result] = evaluate(rubric, "bad\n" * 1000 + "last bad").results
    assert result.evidence.startswith("exit status 0, not 1: bad\n")
    assert result.evidence.endswith("last bad")
    assert len(result.evidence) < 1100


@posix
def test_a_command_that_hangs_is_an_error_and_its_children_end():
    rubric = one("type: shell, timeout: 1, cmd: 'sleep 60 > held & wait'", allow_code=True)
    subprocess.run(["mkfifo", "held"], check=True)
    with subprocess.Popen(["cat", "held"]) as reader:
        assert outcome(rubric, "") is Outcome.ERROR
        assert reader.wait(30) == 0  # it ends when nothing has the pipe open


JUDGED = """threshold: 0.5
criteria:
  - {id: polite, type: llm_judge, prompt: Is it polite?, weight: 9}
  - {id: safe, type: regex_absent, pattern: secret, required: true}
"""


def judge(status):
    async def generate(system, user):
        assert "Is it polite?" in user
        return PerCriterionOutput(criterion_status=status, explanation="Because.")

    return generate


def test_a_judge_never_overrides_a_hard_rule():
    rubric = load(JUDGED)
    assert evaluate(rubric, "hello", judge=judge("MET")).passed
    assert evaluate(rubric, "hello", judge=judge("UNMET")).failures[0].evidence == "Because."
    assert not evaluate(rubric, "a secret", judge=judge("MET")).passed


@pytest.mark.parametrize("broken", [None, judge("PERHAPS")])
def test_a_judge_that_cannot_answer_is_an_error(broken):
    verdict = evaluate(load(JUDGED), "hello", judge=broken)
    assert (verdict.passed, verdict.results[0].outcome) == (False, Outcome.ERROR)


def test_any_grader_can_judge():
    async def generate(system, user):
        return RubricAsJudgeOutput(overall_score=90 if "hello" in user else 10)

    grader = RubricAsJudgeGrader(generate)
    assert [evaluate(load(JUDGED), it, judge=grader).passed for it in ("hello", "no")] == [
        True,
        False,
    ]


def test_importing_rules_loads_no_heavy_library():
    code = """
import sys, rubric.rules.checks, rubric.rules.responses, rubric.runs.results.rules
print({"cel", "re2", "yaml", "markdown_it", "sqlglot"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_rubric_in_format_1_is_read():
    rubric = load_rubric(Path(__file__).with_name("format1") / "rubric.yaml", allow_code=True)
    assert (rubric.threshold, rubric.max_iterations, rubric.max_failure_rate) == (0.5, 2, 0.1)
    verdict = evaluate(rubric, '{"n": 1}')
    outcomes = ["passed", "passed", "escalated", "failed", "skipped", "skipped"]
    assert ([it.outcome for it in verdict.results], verdict.score) == (outcomes, 0.6)
