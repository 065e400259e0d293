import json
from pathlib import Path

import pytest

from support.cli import rubric
from support.fake_llm import fake_llm
from support.packs import JUDGED_RUBRIC, SHELL_RUBRIC, built, ok, refused, source

PYTHON_RUBRIC = "criteria: [{id: marks, type: python, function: '../files/c.py:f'}]"


def cases(*texts):
    return {"tests/cases.yaml": "cases:\n" + "".join(f"  - {{name: it, {it}}}\n" for it in texts)}


def test_the_shipped_pack_passes_its_cases_and_each_rule_has_one_that_it_fails():
    from rubric.packs.find import find_pack
    from rubric.packs.format.contents import ids_of, read_cases, rubric_data

    ok("pack", "test", "rubric/http-api")
    pack = find_pack("rubric/http-api")
    failing = {rule for _, case in read_cases(pack) for rule in case.failing or ()}
    assert failing == set(ids_of(rubric_data(pack)))


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        ("output: '', expect: pass", "expected pass, and got deny"),
        ("output: fine, expect: fail", "expected fail, and got allow"),
        ("output: '', expect: approval", "expected approval, and got deny"),
        (
            "output: '', expect: fail, failing: [no-trace]",
            "expected [no-trace] to fail, and [not-empty] did",
        ),
        ("response: {status: 204}, expect: pass", "expected pass, and got deny"),
    ],
)
def test_a_case_that_does_not_hold_exits_1(case, problem):
    result = rubric("pack", "test", built(source(cases("output: fine, expect: pass", case))))
    assert result.code == 1
    assert f"tests/cases.yaml, line 3: {problem}" in result.out
    assert "1 of 2 cases passed" in result.out


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"pack.yaml": "name: Acme Replies\nversion: 1"},
            "pack.yaml, line 1: 'name' should be lower",
        ),
        ({"pack.yaml": "name: a\nversion: ../1"}, "pack.yaml, line 2: 'version' should be"),
        ({"pack.yaml": "name: a\nverison: 1"}, "Did you mean 'version'"),
        ({"pack.yaml": "format_version: 2"}, "Upgrade Rubric"),
        ({"pack.yaml": ""}, "pack.yaml, line 1"),
        ({"rubrics/b.yaml": "criteria:\n - {id: b, type: regex, pattern: '('}"}, "b.yaml, line 2"),
        ({"rubrics/b.yaml": "criteria: [{id: b, type: shell, cmd: x, when: '1 +'}]"}, "in 'when'"),
        ({"rubrics/b.yaml": "criteria: [{id: no-trace, type: regex, pattern: x}]"}, "both have"),
        (
            {"rubrics/b.yaml": "criteria: [{id: b, type: json_schema, schema: ../../s.json}]"},
            "not in the pack",
        ),
        ({"rubrics/b.py": ""}, "is not a .yaml or .json file"),
        ({"files/big.txt": "x" * ((8 << 20) + 1)}, "limit of 8 MB"),
        ({f"files/{n}": "" for n in range(254)}, "limit of 256 entries"),
        (cases("expect: pass"), "either 'output' or 'response'"),
        (cases("output: x, expect: yes"), "cases.yaml, line 2: 'expect' should be"),
        (cases("output: x, expect: fail, failing: [notrace]"), "Did you mean 'no-trace'"),
    ],
)
def test_a_bad_folder_builds_nothing(files, message):
    Path("s.json").write_text("{}")
    assert message in refused("pack", "build", source(files))
    assert not list(Path().glob("*.rlpack"))


@pytest.mark.parametrize("link", ["rubrics/linked.yaml", "files", "README.md"])
def test_a_link_in_a_folder_is_refused(link, tmp_path):
    folder = source()
    (folder / link).symlink_to(tmp_path)
    assert "is a link" in refused("pack", "build", folder)


def test_a_version_is_read_as_it_is_spelled():
    ok("pack", "build", source({"pack.yaml": "name: acme/replies\nversion: 1.10"}))
    assert Path("replies-1.10.rlpack").exists()


def test_build_overwrites_only_a_pack():
    about = source() / "pack.yaml"
    before = about.read_bytes()
    assert "ends in .rlpack" in refused("pack", "build", about.parent, "-o", about)
    assert about.read_bytes() == before


def test_init_overwrites_nothing():
    folder = source({"pack.yaml": "mine"})
    assert "exists already" in refused("pack", "init", "acme/replies")
    assert (folder / "pack.yaml").read_text() == "mine"
    assert "cannot be a pack's name" in refused("pack", "init", "../up")


def test_no_cases_is_not_a_pass():
    folder = source()
    (folder / "tests/cases.yaml").unlink()
    assert "has no test case" in refused("pack", "test", folder)


def test_unknown_names():
    assert "known packs: rubric/http-api" in refused("pack", "test", "rubric/http")
    assert "rubric pack pull" in refused("pack", "test", "registry.example.invalid/a/b:1")
    assert "has no pack.yaml" in refused("pack", "build")


def test_run_with_a_schema_from_the_pack():
    files = {
        "rubrics/b.yaml": "criteria: [{id: b, type: json_schema, schema: ../files/s.json}]",
        "files/s.json": '{"required": ["total"]}',
    }
    pack = built(source(files))
    for text, code, decision in (('{"total": 1}', 0, "allow"), ("{}", 1, "deny")):
        Path("output").write_text(text)
        result = rubric("pack", "run", pack, "output", "--json")
        assert (result.code, json.loads(result.out)["decision"]) == (code, decision)


def test_run_the_refund_gate():
    Path("output").write_text(
        '{"action": "issue_refund", "order_id": "7", "amount": 60, "reason": "late"}'
    )
    Path("context.yaml").write_text(
        "policy: {refund_window_days: 30, max_auto_approve: 50, deny_above: 99,\n"
        "  allowed_reasons: [late]}\n"
        "order: {id: 7, sku: A, paid_amount: 80, refunded_amount: 0, purchased_at: 2030-01-01}\n"
        "now: 2030-01-02"
    )
    command = ("pack", "run", "support/refund-policy-v1", "output")
    result = rubric(*command, "--context", "context.yaml", "--json")
    assert (result.code, json.loads(result.out)["decision"]) == (1, "approval")
    assert "needs policy and order" in refused(*command)


@pytest.mark.parametrize(
    "files",
    [
        {"rubrics/code.yaml": SHELL_RUBRIC},
        {
            "rubrics/code.yaml": PYTHON_RUBRIC,
            "files/c.py": "open('ran', 'w').close()\nf = lambda text, context: True",
        },
    ],
)
def test_code_runs_only_when_allowed(files):
    pack = built(source(files))
    Path("output").write_text("fine")
    assert "It has code in marks" in rubric("pack", "validate", pack).err
    for command in (
        ("pack", "test", pack),
        ("pack", "run", pack, "output"),
        ("check", pack, "output"),
    ):
        assert "--allow-code" in refused(*command)
    assert not Path("ran").exists()
    ok("pack", "run", pack, "output", "--allow-code")
    assert Path("ran").exists()


def test_a_judge_that_cannot_answer_is_neither_a_pass_nor_a_failure(monkeypatch):
    folder = source({"rubrics/judged.yaml": JUDGED_RUBRIC} | cases("output: Go away, expect: fail"))
    Path("output").write_text("Go away")
    assert "needs an LLM" in refused("pack", "test", folder)
    for answer, tested, ran in (
        ("not JSON", 1, 2),
        ({"criterion_status": "UNMET", "explanation": "Rude."}, 0, 1),
    ):
        with fake_llm(answer) as llm:
            for name, value in llm.env().items():
                monkeypatch.setenv(name, value)
            assert rubric("pack", "test", folder).code == tested
            assert rubric("pack", "run", folder, "output").code == ran


@pytest.mark.parametrize("group", ["pack", "keys"])
def test_a_bare_group_shows_its_help(group):
    assert ok(group).startswith(f"Usage: rubric {group}")
