import json
import subprocess
from datetime import date
from pathlib import Path

import pytest

from rubric.cli.generate_fn import provider_generate_fn
from rubric.core.errors import RubricError
from rubric.rules import evaluate, load_rubric, verify
from rubric.rules.graders import (
    Criterion,
    OneShotOutput,
    PerCriterionOneShotGrader,
    PerCriterionOutput,
)
from support.cli import COMMAND, rubric
from support.fake_llm import PROVIDERS, Fault, fake_llm

MET = {"criterion_status": "MET", "explanation": "It is."}
JUDGED = """criteria:
- {id: polite, type: llm_judge, prompt: It is polite.}
- {id: short, type: structural, assert: words < 3}
"""


@pytest.fixture(autouse=True)
def files():
    Path("r.yaml").write_text(
        "criteria: [{id: ends, type: regex, pattern: '(?m)^ok$', hint: Say ok}]"
    )
    Path("judged.yaml").write_text(JUDGED)
    Path("good").write_text("ok\n")
    Path("bad").write_text("one two three\n")


def use(server, monkeypatch, provider="openai"):
    for name, value in server.env(provider).items():
        monkeypatch.setenv(name, value)


def test_exit_codes():
    assert rubric("check", "r.yaml", "good").code == 0
    result = rubric("check", "r.yaml", "bad", "good")
    assert result.code == 1
    assert "FAILED  bad against r: score 0%, threshold 100%" in result.out
    assert "Say ok" in result.out
    assert "PASSED  good" in result.out


def test_standard_input_from_windows():
    command = [*COMMAND, "check", "r.yaml", "-", "--json"]
    done = subprocess.run(command, input=b"\xef\xbb\xbfok\r\n", capture_output=True, check=True)
    verdict = json.loads(done.stdout)
    assert (verdict["file"], verdict["passed"], verdict["score"]) == ("-", True, 1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["gone.yaml", "good"], "gone.yaml"),
        (["r.yaml", "gone"], "Cannot read gone"),
        (["r.yaml", "."], "Cannot read ."),
        (["r.yaml", "latin"], "latin is not UTF-8"),
        (["good", "r.yaml"], "good, line 1: not a rubric"),
    ],
)
def test_bad_input(arguments, said):
    Path("latin").write_text("café", encoding="cp1252")
    result = rubric("check", *arguments)
    assert (result.code, result.out) == (2, "")
    assert said in result.err


def test_context_and_escalation():
    Path("r.yaml").write_text(
        "criteria: [{id: a, type: structural, assert: words <= context.most, escalate: true}]"
    )
    Path("limits.yaml").write_text("most: 2")
    assert rubric("check", "r.yaml", "good", "--context", "limits.yaml").code == 0
    result = rubric("check", "r.yaml", "bad", "--context", "limits.yaml")
    assert (result.code, "ESCALATED" in result.out) == (1, True)


def test_code_needs_the_flag():
    Path("r.yaml").write_text("criteria: [{id: a, type: shell, cmd: echo > ran}]")
    assert (rubric("check", "r.yaml", "good").code, Path("ran").exists()) == (2, False)
    assert rubric("check", "r.yaml", "good", "--allow-code").code == 0
    assert Path("ran").exists()


def test_the_output_cannot_steer_the_terminal():
    Path("r.yaml").write_text("criteria: [{id: a, type: regex_absent, pattern: ok}]")
    Path("bad").write_text("[red]ok\x1b[2J\u202e", encoding="utf-8")
    out = rubric("check", "r.yaml", "bad").out
    assert "[red]ok" in out
    assert not {"\x1b", "\u202e"} & set(out)


def test_a_judge_decides(monkeypatch):
    with fake_llm(MET) as server:
        use(server, monkeypatch)
        assert rubric("check", "judged.yaml", "good").code == 0
        assert rubric("check", "judged.yaml", "bad").code == 1


def test_a_verdict_that_hangs_on_a_silent_judge_is_exit_2(monkeypatch):
    result = rubric("check", "judged.yaml", "good")
    assert (result.code, "LLM_PROVIDER" in result.err) == (2, True)
    assert rubric("check", "judged.yaml", "bad").code == 1  # it fails whatever a judge would say
    with fake_llm(Fault.RETIRED) as server:
        use(server, monkeypatch)
        result = rubric("check", "judged.yaml", "good")
    assert (result.code, "'polite' could not be checked" in result.err) == (2, True)


def same_address(call):
    context, _, response = call.user.partition("<response>")
    known = json.loads(context.partition("Context: ")[2].partition("</query>")[0])["owner"]
    return MET if known in response else MET | {"criterion_status": "UNMET"}


@pytest.mark.parametrize(
    ("said", "code"), [("ann@shop.test", 0), ("bob@shop.test", 1), ("[e-mail]", 1)]
)
def test_a_judge_compares_the_output_with_the_context(monkeypatch, said, code):
    Path("facts.yaml").write_text("owner: ann@shop.test")
    Path("out").write_text(f"Ask {said}")
    with fake_llm(same_address) as server:
        use(server, monkeypatch)
        assert rubric("check", "judged.yaml", "out", "--context", "facts.yaml").code == code
        judge = provider_generate_fn(PerCriterionOutput)
        context = {"owner": "ann@shop.test", "since": date(2030, 1, 1), "db": object}
        run = verify(
            lambda _: f"Ask {said}",
            "Who?",
            load_rubric("judged.yaml"),
            context=context,
            judge=judge,
        )
    assert run.passed is (code == 0)
    assert "shop.test" not in server.received


def test_an_output_that_is_too_long_for_the_judge_is_exit_2(monkeypatch):
    Path("long").write_text("o" * 30_000)
    monkeypatch.setenv("LLM_TOKEN_BUDGET", "5000")
    with fake_llm(MET) as server:
        use(server, monkeypatch)
        result = rubric("check", "judged.yaml", "long")
    assert (result.code, server.calls) == (2, [])
    assert "too long for the budget" in " ".join(result.err.split())


def test_a_rubric_with_no_judge_needs_no_key(monkeypatch):
    monkeypatch.setenv("LLM_PROVIDER", "groq")
    assert rubric("check", "r.yaml", "good").code == 0
    assert "GROQ_API_KEY" in rubric("check", "judged.yaml", "good").err


@pytest.mark.anyio
@pytest.mark.parametrize("provider", PROVIDERS)
async def test_the_ready_generate_fn_asks_the_configured_provider(provider, monkeypatch):
    with fake_llm({"criteria_evaluations": [{"criterion_number": 1, **MET}]}) as server:
        use(server, monkeypatch, provider)
        grader = PerCriterionOneShotGrader(provider_generate_fn(OneShotOutput))
        graded = await grader.grade("Write to jo@example.com", [Criterion(2, "Is polite")])
    assert (graded.score, graded.raw_score, server.calls[0].provider) == (1, 2, provider)
    assert "jo@example.com" not in server.received


def test_the_ready_generate_fn_outlives_an_event_loop(monkeypatch):
    with pytest.raises(RubricError, match="LLM_PROVIDER"):
        provider_generate_fn(PerCriterionOutput)
    with fake_llm(MET) as server:
        use(server, monkeypatch)
        judge = provider_generate_fn(PerCriterionOutput)
        assert all(evaluate(load_rubric("judged.yaml"), it, judge=judge).passed for it in "ab")
