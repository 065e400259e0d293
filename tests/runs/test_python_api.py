import asyncio
import os
import signal
import socket
from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI, Request

import rubric
from rubric.sample_api import create_app
from support.serving import serve
from support.tiny import Tiny

PATIENT = {"p95_threshold": 60_000}


def counting_app():
    """`app.state.events` has its start, each request's URL and its stop."""

    @asynccontextmanager
    async def lifespan(app):
        app.state.events = ["start"]
        yield {"ready": True}
        app.state.events.append("stop")

    app = FastAPI(lifespan=lifespan)

    @app.get("/ping")
    async def ping(request: Request) -> bool:
        app.state.events.append(str(request.url))
        return request.state.ready

    return app


def test_the_public_names():
    runs = {"run", "arun", "fuzz", "afuzz", "Run", "RubricError", "__version__"}
    evals = {"execute_run", "load_suite", "provider_generate_fn", "EvalRun", "Judgement"}
    trajectories = {"Trajectory", "TrajectorySpan", "SpanType"}
    assert set(rubric.__all__) == set(dir(rubric)) == runs | evals | trajectories
    for name in set(rubric.__all__) - {"__version__"}:
        assert getattr(rubric, name).__name__ == name
    assert not hasattr(rubric, "run_load")


def test_a_url_is_tested_with_nothing_read_printed_or_saved(capfd, monkeypatch):
    monkeypatch.setenv("RUBRIC_REQUESTS", "7")
    app = counting_app()
    with serve(app) as url:
        result = rubric.run(url, requests=40, **PATIENT)
    assert isinstance(result, rubric.Run)
    assert (result.passed, result.exit_code) == (True, 0)
    assert result.endpoint("GET /ping").status_2xx == 40
    assert app.state.events.count(f"{url}/ping") == 40 + result.summary.setup_requests
    assert (capfd.readouterr(), os.listdir()) == (("", ""), [])


def test_an_application_is_started_tested_and_stopped():
    app = counting_app()
    result = rubric.run(app, requests=40, url="http://api.example", **PATIENT)
    sent = 40 + result.summary.setup_requests
    assert result.passed
    assert app.state.events == ["start", *["http://api.example/ping"] * sent, "stop"]


def test_a_failed_gate_is_a_result_and_an_applications_exception_is_a_finding():
    result = rubric.run(create_app(), include="^POST /users$", tier="edge_cases", seed=1)
    assert (result.passed, result.exit_code) == (False, 1)
    assert [(f.kind, f.cause) for f in result.findings if f.severity == "error"] == [
        ("server_error", "fails when name is empty")
    ]


def test_fuzz():
    app = FastAPI()

    @app.get("/share")
    async def share(parts: int) -> float:
        return 1 / parts if abs(parts) < 100 else 0

    result = rubric.fuzz(app, requests=200, seed=1)
    assert (result.command, result.passed) == ("fuzz", False)
    assert "parts=0" in result.findings[0].curl


@pytest.mark.anyio
async def test_in_an_event_loop():
    assert (await rubric.arun(counting_app(), requests=5)).summary.total_requests == 5
    assert (await rubric.afuzz(counting_app(), duration=2, requests=5)).command == "fuzz"
    with pytest.raises(rubric.RubricError, match=r"await rubric\.arun"):
        rubric.run(counting_app())


def with_lifespan(*replies):
    """Takes one message for each of its replies, and then returns."""
    api = Tiny()
    api.route("GET /ping")(lambda call: (200, {}))

    async def app(scope, receive, send):
        for reply in replies if scope["type"] == "lifespan" else ():
            await receive()
            if reply:
                await send({"type": reply})
        await api(scope, receive, send)

    return app


@pytest.mark.anyio
@pytest.mark.parametrize(
    "replies", [(), (None,), ("lifespan.startup.complete",), ("lifespan.startup.complete", None)]
)
async def test_an_application_that_leaves_its_lifespan_unfinished_is_tested(replies):
    result = await asyncio.wait_for(rubric.arun(with_lifespan(*replies), **PATIENT), 30)
    assert result.passed


@pytest.mark.anyio
async def test_a_start_up_that_fails_is_an_error():
    with pytest.raises(rubric.RubricError, match="start-up failed"):
        await asyncio.wait_for(rubric.arun(with_lifespan("lifespan.startup.failed")), 30)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"error_rate": 5}, "error_rate="),
        ({"requsts": 5}, "requsts"),
        ({"html": "report.html"}, "belongs to the command line"),
        ({"workers": 2}, "this process alone"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(rubric.RubricError, match=words):
        rubric.run(counting_app(), **settings)


def test_no_server():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(rubric.RubricError, match="Start the server"):
            rubric.run(f"http://127.0.0.1:{reserved.getsockname()[1]}")


def test_ctrl_c_stops_the_application_and_then_the_caller():
    app = counting_app()

    @app.get("/interrupt")
    async def interrupt() -> None:
        if "signal" not in app.state.events:
            app.state.events.append("signal")
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        rubric.run(app, duration="2m")
    assert app.state.events[-1] == "stop"


def test_each_request_has_its_own_state_and_a_whole_scope():
    api, seen = Tiny(), []
    api.route("GET /ping")(lambda call: (200, {}))

    async def app(scope, receive, send):
        seen.append((scope["type"], scope["asgi"]["version"], dict(scope["state"])))
        scope["state"][scope["type"]] = True
        await api(scope, receive, send)

    assert rubric.run(app, requests=5, **PATIENT).passed
    assert seen == [("lifespan", "3.0", {}), *[("http", "3.0", {"lifespan": True})] * len(seen[1:])]


def test_ctrl_c_ends_a_start_up_that_hangs():
    async def app(scope, receive, send):
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(60)

    with pytest.raises(KeyboardInterrupt):
        rubric.run(app)
