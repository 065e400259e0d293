"""Each place besides the target is named before anything is sent."""

import socket
from pathlib import Path

import pytest

from support.cli import rubric
from support.fake_llm import KEY, fake_llm
from support.serving import serve
from support.tiny import Tiny


@pytest.fixture
def closed():
    """An address of this test's at which nothing listens, so that no command gets far."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("command", ["run", "fuzz", "capacity", "inspect"])
def test_a_proxy_from_the_projects_file_is_named(command, closed):
    Path("rubric.toml").write_text(f'\nproxy = "http://ann:hunter2x@{closed}"\n')
    result = rubric(command, f"http://{closed}")
    first = result.err.splitlines()[0]
    assert first.startswith(f"The proxy http://{closed} gets every request and answer, with your")
    assert first.endswith("Set by proxy (rubric.toml, line 2).")
    assert "hunter2x" not in result.text


def test_init_names_a_proxy_and_no_llm(closed, monkeypatch):
    monkeypatch.setenv("RUBRIC_PROXY", closed)
    monkeypatch.setenv("LLM_PROVIDER", "groq")
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    result = rubric("init", f"http://{closed}")
    assert "Set by RUBRIC_PROXY." in result.err
    assert "LLM" not in result.text


def test_an_llm_address_is_named_with_the_source_of_its_key(closed, monkeypatch):
    Path("rubric.toml").write_text(f'provider = "openai"\nopenai_base_url = "http://{closed}/v1"\n')
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    result = rubric("run", f"http://{closed}")
    first = result.err.splitlines()[0]
    assert first.startswith(f"The LLM at http://{closed}/v1 gets your key from OPENAI_API_KEY, and")
    assert first.endswith("Set by openai_base_url (rubric.toml, line 2).")
    assert KEY not in result.text


def test_a_system_proxy_that_the_llm_would_use_is_named(closed, monkeypatch):
    variables = {"LLM_PROVIDER": "openai", "OPENAI_API_KEY": KEY, "no_proxy": ""}
    variables |= {"OPENAI_BASE_URL": f"http://{closed}/v1", "http_proxy": f"http://{closed}"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = rubric("run", f"http://{closed}")
    assert f"The proxy http://{closed} gets what the LLM gets" in result.err


def test_check_names_its_judge(monkeypatch):
    criterion = "{id: kind, type: llm_judge, prompt: It is kind.}"
    Path("r.yaml").write_text(f"name: r\ncriteria: [{criterion}]\n")
    Path("out.txt").write_text("Hello")
    with fake_llm({"criterion_status": "MET", "explanation": "It is."}) as llm:
        for name, value in llm.env().items():
            monkeypatch.setenv(name, value)
        result = rubric("check", "r.yaml", "out.txt", "--json")
    assert result.code == 0
    assert result.err.startswith(f"The LLM at {llm.base_url('openai')} gets your key")
    assert result.out.startswith("{")


@pytest.mark.parametrize(
    ("flag", "value", "gets"),
    [
        ("--token-url", "http://{}/token", "the client's secret"),
        ("--allow-ref-origin", "http://{}", "requests for files that the document refers to"),
        ("--scheduler", "tcp://{}", "your credentials, the planned requests and the rules"),
        ("--spec", "http://{}", "requests for the document, without your credentials"),
    ],
)
def test_each_other_place_is_named(flag, value, gets, closed):
    value = value.format(closed)
    login = ("--client-id", "app", "--client-secret", "hunter2x")
    with serve(Tiny()) as url:
        result = rubric("run", url, flag, value, *login)
    first = result.err.splitlines()[0]
    assert f"{value} gets {gets}" in first
    assert first.endswith(f"Set by {flag}.")


def test_a_run_that_sends_only_to_its_target_names_nothing():
    api = Tiny()
    api.route("GET /a")(lambda call: (200, {}))
    with serve(api) as url:
        result = rubric("run", url, "--spec", f"{url}/openapi.json", "--requests", 2)
    assert (result.code, result.err) == (0, "")
