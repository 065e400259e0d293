"""`run` and `fuzz` with each real SDK, against a scripted provider."""

import json
import time
from pathlib import Path

import pytest

from support.cli import rubric
from support.fake_llm import COMPLETION_TOKENS, KEY, PROMPT_TOKENS, PROVIDERS, Fault, fake_llm
from support.hotel import CRASHING_GUEST, LOGIN, OLD_BOOKING, hotel, run_on

BOOK, QUOTE, CANCEL = "POST /bookings", "POST /quotes", "POST /bookings/cancel"
RUN = ("run", "--tier", "all", "--requests", 180)
FUZZ = ("fuzz", "--duration", "60s", "--requests", 600)
STAYS = [
    ("happy_path", {"guest": "Ada Lovelace", "nights": 3}),
    ("edge_cases", {"guest": CRASHING_GUEST, "nights": 2}),
    ("malformed", {"guest": "Ada Lovelace", "nights": "a fortnight"}),
    ("happy_path", {"guest": "Never Sent", "nights": 0}),
]


def batch(proposals):
    return {"cases": [{"tier": t, "why": "a case", "body": json.dumps(b)} for t, b in proposals]}


def kind_of(call):
    kinds = {"cases": "cases", "body": "repair", "cause": "diagnosis", "explanation": "verdict"}
    return next(kinds[name] for name in call.schema["properties"] if name in kinds)


def helpful(call):
    if kind_of(call) == "cases":
        return batch(STAYS if f"{BOOK}\n" in call.user else [])
    return {
        "repair": {"body": json.dumps({"city": "Turin" if "Piedmont" in call.user else "Rome"})},
        "diagnosis": {"cause": "It reads a surname.", "fix": "Allow one name."},
        "verdict": {"criterion_status": "MET", "explanation": "It does."},
    }[kind_of(call)]


@pytest.fixture
def server():
    with hotel() as server:
        yield server


@pytest.fixture
def llm(monkeypatch):
    """Every SDK is aimed here, and none is chosen."""
    with fake_llm(helpful) as llm:
        for provider in PROVIDERS:
            monkeypatch.setenv(f"{provider.upper()}_BASE_URL", llm.base_url(provider))
            monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
        yield llm


def bodies(server):
    return b"\n".join(seen.body for seen in server.seen).decode(errors="replace")


def crash_diagnosis(result):
    [crash] = [it for it in result.report["findings"] if it["kind"] == "server_error"]
    [found] = [it for it in result.report["failure_diagnostics"] if it["finding"] == crash["id"]]
    return crash, found


def llm_warnings(result):
    return [warning for warning in result.report["warnings"] if "LLM" in warning]


def test_without_a_provider_no_llm_is_asked_and_the_riddle_stays(server, llm):
    result = run_on(server, *RUN)
    assert (result.code, llm.calls, result.report["llm"]) == (0, [], None)
    assert result.endpoints[QUOTE]["status"] == "UNREACHED"


@pytest.mark.parametrize(
    ("provider", "command"), [*((provider, RUN) for provider in PROVIDERS), ("groq", FUZZ)]
)
def test_an_llm_proposes_repairs_and_diagnoses(server, llm, provider, command):
    __import__(provider)  # on a busy machine, that alone could take the time for fuzzing
    result = run_on(server, *command, "--provider", provider)
    assert {call.provider for call in llm.calls} == {provider}

    assert result.endpoints[BOOK]["origins"]["llm"] >= 3
    assert len(result.endpoints[BOOK]["origins"]) > 1
    assert "Ada Lovelace" in bodies(server) and "a fortnight" in bodies(server)
    assert "Never Sent" not in bodies(server)
    assert any("breaks the schema" in call.user for call in llm.calls)

    assert result.endpoints[QUOTE]["status"] == "PASSED"

    crash, diagnosis = crash_diagnosis(result)
    assert (result.code, crash["origin"], crash["tier"]) == (1, "llm", "edge_cases")
    assert diagnosis["cause"] == f'fails when guest is "{CRASHING_GUEST}". It reads a surname.'
    assert (diagnosis["source"], diagnosis["fix"]) == ("llm", "Allow one name.")

    usage, calls = result.report["llm"], len(llm.calls)
    assert (usage["provider"], usage["calls"], usage["accepted"]) == (provider, calls, 3)
    assert usage["prompt_tokens"] == calls * PROMPT_TOKENS
    assert f"{calls * (PROMPT_TOKENS + COMPLETION_TOKENS):,} tokens" in result.out

    assert "planted" not in llm.received + json.dumps([call.headers for call in llm.calls])
    assert {kind_of(call) for call in llm.calls if "access_token=[REDACTED]" in call.user} == {
        "repair",
        "diagnosis",
    }
    assert not any(secret in json.dumps(result.report) + result.text for secret in (KEY, LOGIN))
    assert not any(KEY.encode() in seen.head for seen in server.seen)


def test_the_provider_may_be_chosen_in_a_dotenv_file(server, llm):
    Path(".env").write_text("LLM_PROVIDER=anthropic\nANTHROPIC_MODEL=some-model\n")
    assert run_on(server, "run", "--include", "quotes").report["llm"]["model"] == "some-model"
    assert {call.body["model"] for call in llm.calls} == {"some-model"}
    assert run_on(server, "run", "--include", "health", "--provider", "none").report["llm"] is None


def test_with_no_diagnostics_no_failure_is_sent(server, llm):
    result = run_on(server, *RUN, "--provider", "openai", "--no-diagnostics")
    assert {kind_of(call) for call in llm.calls} == {"cases"}
    assert result.endpoints[QUOTE]["status"] == "UNREACHED"
    _, diagnosis = crash_diagnosis(result)
    assert (diagnosis["source"], diagnosis["payload"]["guest"]) == ("local", CRASHING_GUEST)


@pytest.mark.fresh_draws
def test_a_second_run_is_free_and_the_same(llm):
    runs = []
    for _ in range(2):
        with hotel() as server:
            runs.append(run_on(server, *RUN, "--provider", "groq"))
    first, second = (run.report["llm"] for run in runs)
    assert (second["calls"], second["prompt_tokens"], second["completion_tokens"]) == (0, 0, 0)
    assert second["cached_calls"] == first["calls"] == len(llm.calls) > 3
    for key in ("status", "origins"):
        assert (
            len({str({name: it[key] for name, it in run.endpoints.items()}) for run in runs}) == 1
        )
    assert crash_diagnosis(runs[0])[1]["cause"] == crash_diagnosis(runs[1])[1]["cause"]
    kept = "".join(path.read_text() for path in Path(".rubric/llm-cache").rglob("*.json"))
    assert "Turin" in kept and "planted" not in kept and KEY not in kept


@pytest.mark.parametrize(
    ("provider", "fault", "words"),
    [
        ("groq", Fault.RETIRED, "GROQ_MODEL"),
        ("openai", Fault.RATE_LIMIT, "rate-limited"),
        ("anthropic", Fault.OVERLOADED, "it is down"),
        ("openai", "Sure! Here are some ideas.", "not the JSON asked for"),
    ],
)
def test_a_failing_provider_is_one_warning_and_the_run_goes_on(server, llm, provider, fault, words):
    llm.answers = [fault]
    result = run_on(server, *RUN, "--provider", provider)
    [warning] = llm_warnings(result)
    assert words in warning
    assert result.text.count("could not help") == 1
    assert (result.code, result.report["summary"]["total_requests"]) == (0, 180)


@pytest.mark.parametrize("command", ["run", "fuzz", "capacity"])
def test_a_provider_without_its_key_is_exit_2_before_any_traffic(server, llm, monkeypatch, command):
    monkeypatch.delenv("GROQ_API_KEY")
    result = rubric(command, server.url, "--provider", "groq")
    assert (result.code, server.count, llm.calls) == (2, 0, [])
    assert "GROQ_API_KEY is not set" in result.err


def test_no_call_is_made_in_the_timed_phase(server, llm):
    asked = []
    llm.answers = [lambda call: asked.append((time.monotonic(), kind_of(call))) or helpful(call)]
    Path("r.yaml").write_text("criteria: [{id: kind, type: llm_judge, prompt: It is kind.}]")
    load = ("--tier", "all", "--requests", 600, "--rate", 400)
    result = run_on(server, "run", *load, "--provider", "openai", "--rules", "r.yaml")
    times = [seen.at for seen in server.seen if seen.target == "/health"]
    timed = times[-result.endpoints["GET /health"]["requests"] :]
    assert {kind for at, kind in asked if at < timed[0]} == {"repair", "cases"}
    assert {kind for at, kind in asked if at > timed[-1]} == {"verdict", "diagnosis"}
    assert not [kind for at, kind in asked if timed[0] <= at <= timed[-1]]
    assert "planted" not in llm.received


@pytest.mark.parametrize("command", [RUN, FUZZ])
def test_a_proposal_cannot_get_round_a_guard(server, llm, command):
    __import__("openai")
    old = {"booking_id": OLD_BOOKING["id"], "note": "proposed"}
    stay = {"guest": "Ada", "nights": 1, "id": 1, "_method": "DELETE", "password": "guessed"}
    wishes = {
        CANCEL: [
            *((tier, old) for tier in ("happy_path", "edge_cases")),
            *((tier, old | {"reference": "SUITE-1"}) for tier in ("happy_path", "edge_cases")),
            ("malformed", old | {"note": ""}),
            ("malformed", old | {"booking_id": "1"}),
        ],
        BOOK: [("edge_cases", stay | {"callback": "https://chosen.internal/hook"})],
    }

    def greedy(call):
        if kind_of(call) != "cases":
            return {"body": json.dumps(old | stay), "query": '{"_method": "DELETE"}'}
        return batch(wishes.get(call.user.splitlines()[0].removeprefix("Endpoint: "), []))

    llm.answers = [greedy]
    result = run_on(server, *command, "--provider", "openai")
    assert "proposed" in bodies(server) and "example.invalid/hook" in bodies(server)
    assert server.bookings == {1: OLD_BOOKING}
    sent = bodies(server) + "".join(seen.target for seen in server.seen)
    for chosen in ('"SUITE-1"', "chosen.internal", '"guessed"', "_method", "/shutdown"):
        assert chosen not in sent
    assert "/shutdown" not in llm.received
    assert result.endpoints["POST /shutdown"]["status"] == "SKIPPED"
