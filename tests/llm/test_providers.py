"""Each real SDK, against a local server that gives its provider's errors."""

import asyncio
import socket
import subprocess
import sys

import pytest
from pydantic import BaseModel

from rubric.core.errors import UsageError
from rubric.core.options import LlmOptions
from rubric.core.redaction import Redactor
from rubric.llm import LlmError, open_llm, retry
from rubric.llm.client import Cache
from rubric.llm.providers import Reply
from support.fake_llm import KEY, PROVIDERS, Fault, Raw, completion, error, fake_llm

each_provider = pytest.mark.parametrize("provider", PROVIDERS)
GOOD = {"title": "yes", "parts": []}


class Part(BaseModel):
    default: int = 3


class Shape(BaseModel):
    title: str
    parts: list[Part] = []


def ask(llm, user="question"):
    """The answer's title, or the error."""
    try:
        return asyncio.run(llm.ask("system", user, Shape)).title
    except LlmError as failure:
        return failure


def connect(server, provider="openai", **more):
    return open_llm(server.options(provider, **more), Redactor())


@each_provider
def test_a_question_goes_through_the_providers_own_sdk(provider):
    with fake_llm(GOOD) as server:
        llm = connect(server, provider)
        assert ask(llm) == "yes"
    [call] = server.calls
    assert call.provider == provider
    assert provider in call.headers["user-agent"].lower()
    assert KEY in call.headers.get("authorization", "") + call.headers.get("x-api-key", "")
    assert (call.system, call.user) == ("system", "question")
    for shape in (call.schema, call.schema["$defs"]["Part"]):
        assert shape["required"] == list(shape["properties"]) != []
        assert shape["additionalProperties"] is False
    usage = llm.usage()
    assert (usage.calls, usage.prompt_tokens, usage.completion_tokens) == (1, 300, 100)
    assert llm.warnings == []


def test_each_provider_gets_the_parameters_that_it_takes():
    with fake_llm(GOOD) as server:
        for provider in PROVIDERS:
            ask(connect(server, provider))
    groq, compatible, anthropic = (call.body for call in server.calls)
    assert (groq["model"], groq["reasoning_effort"]) == ("openai/gpt-oss-120b", "low")
    assert groq["max_completion_tokens"] == compatible["max_tokens"] < anthropic["max_tokens"]
    assert "temperature" not in anthropic


@pytest.mark.parametrize(("provider", "typed"), [("groq", "/openai/v1/"), ("anthropic", "/v1")])
def test_a_base_url_may_hold_what_the_sdk_appends(provider, typed):
    with fake_llm(GOOD) as server:
        assert ask(connect(server, provider, base_url=server.base_url(provider) + typed)) == "yes"


@each_provider
@pytest.mark.parametrize(
    ("fault", "requests", "words"),
    [
        (Fault.RATE_LIMIT, 3, "rate-limited"),
        (Fault.OVERLOADED, 3, "it is down"),
        (Fault.RETIRED, 1, "_MODEL"),
        (Fault.BAD_KEY, 1, "_API_KEY"),
        (Fault.CUT_OFF, 6, "cut off"),
        ("Certainly! Here is a poem.", 3, "not the JSON asked for"),
        ({"title": 5}, 3, "title: Input should be a valid string"),
        (Raw(200, "<html>Sign in to the Wi-Fi</html>"), 3, "not in the provider's format"),
        (Raw(200, {"choices": [], "content": 7}), 3, "not in the provider's format"),
    ],
)
def test_a_failing_provider_gives_one_warning_and_is_left_alone(provider, fault, requests, words):
    with fake_llm(fault) as server:
        llm = connect(server, provider)
        answers = [ask(llm, f"question {number}") for number in range(6)]
    assert all(isinstance(answer, LlmError) for answer in answers)
    assert len(server.calls) == requests
    [warning] = llm.warnings
    assert words in warning
    assert KEY not in warning


@each_provider
def test_a_refusal_loses_only_its_own_question(provider):
    with fake_llm(Fault.REFUSAL, GOOD) as server:
        llm = connect(server, provider)
        assert ("not the JSON" if provider == "groq" else "refused") in str(ask(llm))
        assert ask(llm) == "yes"
    assert len(llm.warnings) == 1


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        *(("anthropic", it) for it in ("schema_enforcement_failed", "pause_turn", "new_reason")),
        *(("anthropic", it) for it in ("tool_use", "refusal", "model_context_window_exceeded")),
        *(("openai", it) for it in ("content_filter", "tool_calls", "error")),
        ("groq", "function_call"),
    ],
)
def test_an_answer_that_did_not_end_naturally_is_neither_used_nor_cached(provider, reason):
    with fake_llm(completion(provider, '{"title": "no"}', reason), GOOD) as server:
        first, second = (ask(connect(server, provider, cache_dir="cache")) for _ in "12")
    assert isinstance(first, LlmError)
    assert second == "yes"


def test_a_draft_in_unfinished_thinking_is_no_answer():
    with fake_llm('<think>Perhaps {"title": "no"}, but') as server:
        assert isinstance(ask(connect(server)), LlmError)


@each_provider
def test_a_model_that_thinks_long_gets_more_room_and_keeps_it(provider):
    def limit(call):
        return call.body.get("max_tokens") or call.body["max_completion_tokens"]

    with fake_llm(lambda call: GOOD if limit(call) > 5000 else Fault.CUT_OFF) as server:
        llm = connect(server, provider, cache_dir="cache")
        assert [ask(llm, "one"), ask(llm, "two")] == ["yes", "yes"]
        assert ask(connect(server, provider, cache_dir="cache"), "one") == "yes"
    assert [limit(call) > 5000 for call in server.calls] == [False, True, True]
    assert llm.warnings == []


def test_a_model_that_rambles_gets_no_more_room():
    with fake_llm(completion("openai", '{"title": "' + "and on " * 900, "length")) as server:
        assert "cut off" in str(ask(connect(server)))
    assert len(server.calls) == 1


@each_provider
def test_a_rate_limit_is_waited_out(provider, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    limited = error(provider, 429, "Slow down", headers={"retry-after": "7.5"})
    with fake_llm(limited, GOOD) as server:
        llm = connect(server, provider)
        monkeypatch.setattr(retry.anyio, "sleep", sleep)
        assert ask(llm) == "yes"
    assert 7.5 in waits
    assert llm.warnings == []


@each_provider
def test_a_wait_of_a_day_is_not_waited(provider):
    with fake_llm(error(provider, 429, "Daily limit", headers={"retry-after": "86400"})) as server:
        assert "rate-limited" in str(ask(connect(server, provider)))
    assert len(server.calls) == 1


def test_an_empty_account_is_not_asked_again():
    with fake_llm(error("openai", 429, "Check your plan", "insufficient_quota")) as server:
        assert "quota" in str(ask(connect(server)))
    assert len(server.calls) == 1


@each_provider
def test_a_provider_that_never_answers_is_timed_out(provider):
    with fake_llm(Fault.HANG) as server:
        assert "no answer in 0.3 s" in str(ask(connect(server, provider, timeout=0.3)))


@each_provider
def test_a_provider_that_is_not_running(provider, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0)
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        llm = open_llm(LlmOptions(provider, base_url=url, api_key=KEY), Redactor())
        assert f"{url} cannot be reached" in str(ask(llm))


@pytest.mark.parametrize(
    ("provider", "complaint", "dropped"),
    [
        ("groq", "This model does not support response format `json_schema`", "json_schema"),
        ("anthropic", "output_config.format is not supported", "output_config"),
        ("openai", "Unsupported value: 'temperature'", "temperature"),
        ("openai", "'max_tokens' is not supported. Use 'max_completion_tokens'", '"max_tokens"'),
    ],
)
def test_a_parameter_that_the_model_refuses_is_dropped(provider, complaint, dropped):
    def answer(call):
        return error(provider, 400, complaint) if dropped in call.raw else GOOD

    with fake_llm(answer) as server:
        llm = connect(server, provider)
        assert [ask(llm, "one"), ask(llm, "two")] == ["yes", "yes"]
    assert len(server.calls) == 3
    assert ('"parts"' in server.calls[-1].system) == (provider != "openai")


@pytest.mark.parametrize(
    "text",
    ['```json\n{"title": "yes"}\n```', '<think>is it {"title": "no"}?</think>\n{"title": "yes"}'],
)
def test_json_is_found_in_a_chatty_answer(text):
    with fake_llm(text) as server:
        assert ask(connect(server)) == "yes"


@each_provider
def test_text_that_cannot_be_encoded_is_escaped(provider):
    with fake_llm(GOOD) as server:
        assert ask(connect(server, provider), "a\ud800b") == "yes"
    assert server.calls[0].user == r"a\ud800b"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *((LlmOptions(name), f"{name.upper()}_API_KEY is not set") for name in PROVIDERS),
        (LlmOptions("ollama"), "OPENAI_BASE_URL"),
        (LlmOptions("groq", api_key="“gsk_1”"), "curly quotes"),
        (LlmOptions("openai", api_key="x", base_url="localhost:11434"), "not an http"),
        (LlmOptions("openai", api_key="x", base_url="http://localhost:port"), "not an http"),
    ],
)
def test_wrong_settings_are_refused_at_once(options, words):
    with pytest.raises(UsageError, match=words):
        open_llm(options, Redactor())


def test_no_provider_is_no_llm():
    assert open_llm(LlmOptions(), Redactor()) is None


def test_no_sdk_is_imported_before_a_question():
    code = "import sys, rubric.llm; print({'groq', 'openai', 'anthropic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_budget_stops_questions():
    with fake_llm(GOOD) as server:
        llm = connect(server, token_budget=1400)
        answers = [ask(llm, f"question {number}") for number in range(6)]
    assert answers.count("yes") == len(server.calls) == 3
    limits = [call.body["max_tokens"] for call in server.calls]
    assert [limits[0] - limit for limit in limits] == [0, 400, 800]
    [warning] = llm.warnings
    assert "1,400 tokens is spent" in warning


def test_concurrent_questions_cannot_overspend():
    async def many(llm):
        questions = (llm.ask("system", str(number), Shape) for number in range(20))
        return await asyncio.gather(*questions, return_exceptions=True)

    with fake_llm(GOOD) as server:
        llm = connect(server, token_budget=4000)
        answers = asyncio.run(many(llm))
    assert sum(isinstance(answer, Shape) for answer in answers) == len(server.calls) == 10
    assert llm.usage().prompt_tokens + llm.usage().completion_tokens == 4000


def test_tokens_are_estimated_when_the_server_does_not_count():
    silent = completion("openai", '{"title": "yes"}')
    del silent.body["usage"]
    with fake_llm(silent) as server:
        llm = connect(server)
        ask(llm, "word " * 300)
    assert 400 < llm.usage().prompt_tokens < 700


def test_a_second_run_is_free_and_the_same_even_when_the_budget_ends_it(tmp_path):
    with fake_llm(lambda call: {"title": f"answer {len(server.calls)}"}) as server:
        runs = [connect(server, token_budget=1400, cache_dir=str(tmp_path / "c")) for _ in "12"]
        first, second = ([str(ask(llm, f"question {n}")) for n in range(5)] for llm in runs)
    assert first == second
    assert len(server.calls) == 3
    usage = runs[1].usage()
    assert (usage.calls, usage.cached_calls, usage.prompt_tokens) == (0, 3, 0)
    assert not any("question" in file.read_text() for file in tmp_path.glob("c/*/*"))


def test_the_cache_keeps_only_good_answers_of_the_same_model(tmp_path):
    with fake_llm("nonsense", GOOD) as server:
        llm = connect(server, cache_dir=str(tmp_path))
        assert [ask(llm) for _ in range(3)][1:] == ["yes", "yes"]
        assert len(server.calls) == 2
        ask(connect(server, cache_dir=str(tmp_path), model="another"))
        assert len(server.calls) == 3


def test_a_damaged_or_unwritable_cache_is_no_error(tmp_path):
    with fake_llm(GOOD) as server:
        ask(connect(server, cache_dir=str(tmp_path)))
        [entry] = tmp_path.glob("v1/*.json")
        entry.write_text('{"text": ')
        assert ask(connect(server, cache_dir=str(tmp_path))) == "yes"
        assert ask(connect(server, cache_dir=str(entry))) == "yes"
    assert len(server.calls) == 3


def test_a_cache_in_format_1_is_read(tmp_path):
    (tmp_path / "v1").mkdir()
    entry = tmp_path / "v1/a0340fb98ab989b959f800ede9fd3ee482eac7839b3b1cb860e0c101b679ce07.json"
    entry.write_text('{"text":"yes","prompt_tokens":3,"completion_tokens":1,"fault":""}')
    assert Cache(str(tmp_path)).get(["a question"]) == Reply("yes", 3, 1)
