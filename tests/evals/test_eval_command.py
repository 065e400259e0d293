"""`rubric eval`, `history` and `compare`, against the sample API's agent and a scripted judge."""

import json
import signal
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse

from rubric.sample_api import create_app
from support.cli import rubric, started
from support.fake_llm import PROVIDERS, Fault, fake_llm
from support.scripted_judge import EXAMPLE, scripted_judge
from support.serving import serve

FILES = ("--output", "out.json", "--junit", "out.xml")
SUITE = """\
name: small
scenarios:
  - {id: one, input: ping, ground_truth: pong}
  - {id: two, input: {text: ping}, ground_truth: pong}
rubric:
  criteria:
    - {name: correctness, description: Right}
"""


@pytest.fixture(scope="module")
def agents():
    with serve(create_app()) as faulty, serve(create_app(faults=False)) as sound:
        yield {"faulty": f"{faulty}/agent", "sound": f"{sound}/agent"}


@pytest.fixture
def judged(monkeypatch):
    @contextmanager
    def start(*answers, provider="openai"):
        with fake_llm(*answers or [scripted_judge]) as server:
            for name, value in server.env(provider).items():
                monkeypatch.setenv(name, value)
            yield server

    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("suite.yaml").write_text(SUITE)
    return start


def report():
    return json.loads(Path("out.json").read_text())


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_example_suite_finds_the_agents_fault(agents, judged, provider):
    with judged(provider=provider) as judge:
        result = rubric("eval", EXAMPLE, "--agent", agents["faulty"], *FILES)
    assert result.code == 1, result.text
    assert 'tests="8" failures="1" errors="0"' in Path("out.xml").read_text()
    assert "price-with-shipping, correctness 1/5: It should say $94.00. [s4]" in result.out
    assert "7 of 8 scenarios passed, 1 failed. Score 4.25 of 5" in result.out
    assert result.out.count("/5") == 24 + 1
    scenarios = {it["id"]: it for it in report()["scenarios"]}
    # (3 x 5 + 2 x 4 + 4) / 6, and (3 x 1 + 2 x 4 + 4) / 6
    assert (scenarios["price"]["score"], scenarios["price-with-shipping"]["score"]) == (4.5, 2.5)
    assert (scenarios["price"]["agent_tokens"], scenarios["price"]["judge_tokens"]) == (8, 1200)
    assert scenarios["price"]["agent_ms"] > 0
    assert report()["judge"]["calls"] == len(judge.calls) == 24
    assert judge.calls[0].schema["properties"]["span_ids"]["items"]["enum"][0] == "s1"


def test_runs_are_cached_listed_and_compared(agents, judged):
    with judged() as judge:
        assert rubric("eval", EXAMPLE, "--agent", agents["sound"], "--output", "out.json").code == 0
        assert "History: run e2" in rubric("eval", EXAMPLE, "--agent", agents["faulty"]).out
    assert len(judge.calls) == 24 + 3  # only the changed answer was judged again

    assert "shop-support: 7 of 8 scenarios passed" in rubric("history").out
    assert [it["id"] for it in json.loads(rubric("history", "--json").out)] == ["e2", "e1"]
    worse = rubric("compare", "out.json", "e2")
    assert worse.code == 1
    assert "price-with-shipping: correctness fell from 5 to 1, below 4" in worse.out
    row = next(line for line in worse.out.splitlines() if line.startswith("worse"))
    assert " ".join(row.split()) == "worse price-with-shipping 5 → 1 4 4 4.50 → 2.50"
    assert rubric("compare", "e2", "e1").code == 0
    for names, words in ((("e1", "e9"), "no run e9"), (("e1", "1"), "Only one of the two")):
        result = rubric("compare", *names)
        assert (result.code, words in result.err) == (2, True)


@pytest.mark.parametrize(
    ("change", "words"), [({"format_version": 2}, "Upgrade"), ({"planned": "x"}, "at planned")]
)
def test_a_newer_or_damaged_report_is_refused(agents, judged, change, words):
    with judged():
        rubric("eval", "suite.yaml", "--agent", agents["sound"], "--output", "out.json")
    Path("out.json").write_text(json.dumps(report() | change))
    result = rubric("compare", "out.json", "out.json")
    assert (result.code, words in result.err) == (2, True)


def test_a_failing_judge_is_an_error_and_no_score(agents, judged):
    with judged(Fault.RETIRED):
        result = rubric("eval", EXAMPLE, "--agent", agents["sound"], "--output", "out.json")
    assert result.code == 2
    assert result.out.count("unknown or retired") == 1
    assert {(it["status"], it["score"]) for it in report()["scenarios"]} == {("ERROR", None)}
    assert report()["score"] is None


def test_any_http_answer_is_judged_and_credentials_stay_out(judged):
    app, seen = FastAPI(), []

    @app.post("/chat")
    async def chat(request: Request):
        seen.append((await request.json(), request.headers["x-team"]))
        said = f"pong \x1b[2J {request.headers['authorization']} ann@example.org"
        return PlainTextResponse(said, 200 if "input" in seen[-1][0] else 500)

    with serve(app) as url, judged() as judge:
        flags = ["--token", "opaque-token", "-H", "X-Team: red", "--concurrency", 1]
        result = rubric(
            "eval", "suite.yaml", "--agent", f"{url}/chat", "--output", "out.json", *flags
        )
    assert seen == [({"input": "ping"}, "red"), ({"text": "ping"}, "red")]
    assert [it["status"] for it in report()["scenarios"]] == ["PASSED", "CRASHED"]
    assert "two crashed: the agent answered 500 pong \\x1b[2J" in result.out
    for text in (result.text, judge.received, Path("out.json").read_text()):
        assert "opaque-token" not in text
        assert "ann@" not in text


@pytest.mark.parametrize("name", ["bot.py", "bot.py:Bot", "bot.py:plain", "some_bot:agent"])
def test_a_python_agent(judged, name):
    code = (
        "class Bot:\n    async def run(self, input):\n        return 'pong'\n"
        "agent = Bot()\ndef plain(input):\n    return {'final_output': 'pong'}\n"
    )
    for file in ("bot.py", "some_bot.py"):
        Path(file).write_text(code)
    with judged():
        result = rubric("eval", "suite.yaml", "--agent", name, "--no-save")
    sys.modules.pop("some_bot", None)
    assert result.code == 0, result.text
    assert not Path(".rubric/history.db").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "No agent was given"),
        (["--agent", "absent.py:bot"], "No such file"),
        (["--agent", "bot.py:absent"], "no attribute 'absent'"),
        (["--agent", "bot.py:number"], "cannot be run"),
        (["--agent", "bot.py", "--provider", "none"], "none is configured"),
        (["--agent", "bot.py", "--provider", "groq"], "GROQ_API_KEY is not set"),
        (["--agent", "bot.py", "--concurrency", "0"], "--concurrency"),
        (["--agent", "bot.py", "--output", "suite.yaml"], "would be overwritten"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_judged(judged, arguments, words):
    Path("bot.py").write_text("agent = str.upper\nnumber = 5\n")
    with judged() as judge:
        result = rubric("eval", "suite.yaml", *arguments)
    assert (result.code, judge.calls) == (2, [])
    assert words in result.err


def test_an_agent_that_is_not_running(judged):
    with socket.socket() as bound, judged():
        bound.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound.getsockname()[1]}"
        result = rubric("eval", "suite.yaml", "--agent", f"{address}/agent")
    assert (result.code, address in result.err) == (2, True)


def test_scores_stream_and_ctrl_c_saves_those_that_came(judged):
    Path("bot.py").write_text(
        "import asyncio\nasync def agent(input):\n"
        "    await asyncio.sleep(0 if input == 'ping' else 600)\n    return 'pong'\n"
    )
    command = ["eval", "suite.yaml", "--agent", "bot.py", "--output", "out.json", "--timeout", 600]
    with judged(), started(*command) as process:
        assert process.stdout.readline().startswith("The LLM at ")
        assert process.stdout.readline().split() == ["one", "correctness", "5/5"]
        process.send_signal(signal.SIGINT)
        assert "1 of 2 scenarios passed, 1 not finished" in process.stdout.read()
        assert process.wait() == 130
    assert (report()["result"], report()["id"]) == ("INTERRUPTED", "e1")


def test_an_agent_that_never_returns_does_not_keep_the_command_alive(judged):
    Path("bot.py").write_text("import threading\ndef agent(input):\n    threading.Event().wait()\n")
    with judged(), started("eval", "suite.yaml", "--agent", "bot.py", "--timeout", 0.1) as process:
        assert process.wait(120) == 1
        assert "no answer in 0.1 s" in process.stdout.read()
