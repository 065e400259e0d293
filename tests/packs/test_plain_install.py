"""What works with none of the extras, and what `rubric run` leaves unloaded."""

import os
import re
import subprocess
import sys
from pathlib import Path

from rubric.sample_api import create_app
from support.packs import built, source
from support.serving import serve

WITHOUT_EXTRAS = """
import asyncio, sys
sys.modules.update(dict.fromkeys(["oras", "cryptography", "keyring", "requests", "distributed"]))
from rubric.rules import verify
from rubric.rules.graders import Criterion, PerCriterionGrader
from rubric.rules.packs import check_refund, sql_safe
from rubric.rules.sandboxes import SQLiteSandbox
from support.packs import built, ok, refused, source
from support.verify_api import REFUND, call, new_key, serving

assert check_refund(REFUND["output"], **REFUND["context"]).decision == "allow"

grader = PerCriterionGrader(lambda *prompts: {"criterion_status": "MET", "explanation": "Yes."})
assert asyncio.run(grader.grade("text", [Criterion(4, "a"), Criterion(-1, "b")])).score == 0.75

tries = iter(["SELECT * FROM t", "SELECT a FROM t"])
sandbox = SQLiteSandbox("CREATE TABLE t (a)", "INSERT INTO t VALUES (1)")
rules = sql_safe({"t": ["a"]}, "SELECT t.a FROM t")
run = verify(lambda request: next(tries), "?", rules, sandbox=sandbox)
assert (run.passed, run.output) == (True, "SELECT a FROM t")

with serving() as client:
    assert call(client, new_key("bot", "--pack", "*")).json()["decision"] == "allow"

ok("pack", "test", built(source(name="plain"), output="plain.rlpack"))
for command in [
    "pack keygen",
    "pack sign plain.rlpack --key publisher.key",
    "pack validate built.rlpack",
    "pack push plain.rlpack localhost/a",
    "pack pull localhost/a",
    "login localhost",
]:
    assert "pip install 'rubric-api[packs]'" in refused(*command.split()), command
"""
NOT_FOR_A_LOAD_TEST = re.compile(
    r"rubric\.(server|\w+\.(evals?|packs?|packfile|graders|gate|sandboxes))\b"
    r"|(sqlglot|oras|keyring|cryptography|fastapi)\b"
)


def test_without_the_extras_the_rest_works_and_the_message_says_what_to_install(monkeypatch):
    built(source(), "publisher")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_load_test_imports_nothing_of_evals_packs_or_the_verify_api():
    with serve(create_app(faults=False)) as url:
        flags = ["--include", "health", "--requests", "3", "--p95-threshold", "60000"]
        command = [sys.executable, "-X", "importtime", "-m", "rubric", "run", url, *flags]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = re.findall(r"\| +([\w.]+)$", log, re.MULTILINE)
    assert "rubric.runs.load" in imported
    assert list(filter(NOT_FOR_A_LOAD_TEST.match, imported)) == []
