"""Against a real model: `make test-llm`. It proves the plumbing, and is too weak to prove more."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from rubric.core.case import Tier
from rubric.core.options import LlmOptions
from rubric.core.redaction import Redactor
from rubric.core.run import Finding, SeenResponse, SentRequest
from rubric.fuzzer.cases import CaseMaker
from rubric.llm import open_llm
from rubric.runs.assist.diagnose import diagnose
from rubric.runs.assist.synthesis import propose
from rubric.sample_api import create_app
from support.cli import rubric
from support.documents import load_data
from support.local_model import NAME, llama_server, model_file
from support.scripted_judge import EXAMPLE
from support.serving import serve

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(1800)]
API = load_data(create_app().openapi())
PATIENCE = 600


@pytest.fixture(scope="module")
def origin(pytestconfig, tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.fail("llama-server is not on PATH. conda-forge's llama.cpp has it.", pytrace=False)
    folder = os.environ.get("RUBRIC_TEST_MODEL_DIR") or pytestconfig.cache.mkdir("model")
    with llama_server(model_file(folder), tmp_path_factory.mktemp("llama") / "log") as origin:
        yield origin


def connect(origin, provider="openai"):
    options = LlmOptions(
        provider, NAME, f"{origin}/openai/v1", "local", 100_000, PATIENCE, cache_dir="cache"
    )
    return open_llm(options, Redactor())


def test_synthesis(origin):
    maker = CaseMaker(API, 1)
    cases = {operation.endpoint: maker.of(operation) for operation in API.operations}
    first, second = connect(origin), connect(origin)
    found = asyncio.run(propose(first, cases.values(), list(Tier), 2 * PATIENCE))
    usage = first.usage()
    print(f"\nAccepted {usage.accepted} of {usage.proposed} proposals: {usage!r} {first.warnings}")
    assert usage.accepted > 0
    assert usage.accepted == sum(map(len, found.values()))
    for kept in found.values():
        for case in kept:
            print(case.endpoint, case.tier, case.inputs.query, case.inputs.body)
            broken = cases[case.endpoint].violation(case.inputs) is not None
            assert broken == (case.tier is Tier.MALFORMED)
    if not first.warnings:
        assert asyncio.run(propose(second, cases.values(), list(Tier), 2 * PATIENCE)) == found
        assert second.usage().calls == 0


@pytest.mark.parametrize("provider", ["openai", "groq"])
def test_diagnostics(origin, provider):
    finding = Finding(
        id="1",
        kind="server_error",
        severity="error",
        endpoint="POST /users",
        count=1,
        curl="",
        cause="fails when name is empty",
        request=SentRequest(method="POST", target="/users", body='{"name": ""}'),
        response=SeenResponse(status=500, body="IndexError: string index out of range"),
    )
    llm = connect(origin, provider)
    [found] = asyncio.run(diagnose([finding], API, llm))
    print(f"\n{found!r}")
    assert (found.source, llm.warnings) == ("llm", [])
    assert found.cause.startswith("fails when name is empty. ")
    assert llm.usage().completion_tokens > 0


def test_the_example_suite(origin, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{origin}/openai/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "local")
    monkeypatch.setenv("OPENAI_MODEL", NAME)
    monkeypatch.setenv("LLM_TIMEOUT", str(PATIENCE))
    flags = ["--provider", "openai", "--concurrency", 1, "--output", "out.json"]
    with serve(create_app()) as url:
        result = rubric("eval", EXAMPLE, "--agent", f"{url}/agent", *flags)
    print(f"\n{result.text}")
    scenarios = json.loads(Path("out.json").read_text())["scenarios"]
    scored = [(it, score) for it in scenarios for score in it["criteria"] if score["score"]]
    print(f"{len(scored)} of 24 criteria got a verdict")
    assert (len(scenarios), bool(scored)) == (8, True)
    for scenario, score in scored:
        assert set(score["span_ids"]) <= {span["id"] for span in scenario["spans"]}
