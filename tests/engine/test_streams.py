"""Server-sent events, NDJSON and a language model's answers."""

import asyncio
import json
import os
import random
import zlib
from itertools import chain, count, pairwise, repeat
from pathlib import Path
from typing import Annotated

import pytest
from fastapi import Body, FastAPI
from fastapi.responses import Response, StreamingResponse

from rubric import run
from rubric.core.plan import EndpointPlan, Step
from rubric.core.template import Template
from rubric.engine.http.body import Room
from rubric.engine.http.head import Head
from rubric.engine.http.stream import StreamReader
from support.cli import rubric
from support.loaded import READ, Loaded, load
from support.plans import plan
from support.plans import run as run_plan
from support.raw_server import by_path, raw_server, response
from support.tiny import Tiny, crud, fields

SSE, LINES = "text/event-stream", "application/x-ndjson"
TICK = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}


def documented(media_type=SSE, **media):
    return {"get": {"responses": {"200": {"description": "", "content": {media_type: media}}}}}


def streaming(pieces, media_type=SSE, gap=0.0, end=b"0\r\n\r\n", **headers):
    """`pieces` gives the bytes of each chunk."""

    async def handler(seen):
        head = {"Content_Type": media_type, "Content_Length": None, "Transfer_Encoding": "chunked"}
        await seen.write(response(body=b"", **head, **headers), gap)
        for piece in pieces(seen) if callable(pieces) else pieces:
            await seen.write(b"%x\r\n%b\r\n" % (len(piece), piece), gap)
        return end or await asyncio.sleep(30)

    return handler


def for_ever(piece):
    return lambda seen: iter(lambda: piece, None)


def test_events_are_the_same_however_they_are_cut_and_whatever_ends_a_line():
    text = "\ufeff: hello\nevent: a\nid: 7\ndata: é\ndata:two\n\nretry: 5\n\ndata: {}\n\n"
    chance = random.Random(1)
    for end in ("\n", "\r\n", "\r"):
        data = text.replace("\n", end).encode()
        for _ in range(50):
            reader = StreamReader(Room(), Head(200, [(b"content-type", SSE.encode())], True), 9, 9)
            cuts = [0, *sorted(chance.sample(range(3, len(data)), 12)), len(data)]
            for start, stop in pairwise(cuts):
                reader.add(data[start:stop], 1.0)
            reader.end(1.0)
            assert reader.stream.events == [(b"a", b"7", "é\ntwo".encode()), (b"", b"7", b"{}")]
            assert reader.take() == "é\ntwo\n{}".encode()


@pytest.mark.parametrize(
    ("media_type", "event"), [(SSE, b'data: {"n": 1}\n\n'), (LINES, b'{"n": 1}\n')]
)
def test_an_endless_stream_is_timed_and_is_no_fault(media_type, event):
    with raw_server(streaming(for_ever(event), media_type, 0.05)) as server:
        flags = "--requests 8 --stream-time 0.4s --timeout 2"
        result = load(server.url, flags, {"/t": documented(media_type, schema=TICK)})
    endpoint = result.endpoints["GET /t"]
    stream = endpoint["stream"]
    assert (result.code, result.report["findings"], endpoint["checked_pct"]) == (0, [], 100)
    assert (stream["streams"], stream["cut"], stream["duration_p50_ms"]) == (8, 8, None)
    assert min(stream["first_event_p50_ms"], stream["gap_p50_ms"]) >= 45
    assert endpoint["p50_ms"] == stream["first_event_p50_ms"]
    assert 0 < stream["events_per_s"] <= 22
    assert "Gap between events" in result.text


def test_fuzzing_finds_no_fault_in_one():
    with raw_server(streaming(for_ever(b"data: 1\n\n"), gap=0.02)) as server:
        result = load(
            server.url, "--requests 4 --timeout 2 --p95-threshold 9", {"/t": documented()}, "fuzz"
        )
    assert (result.code, result.report["findings"]) == (0, [])


def _gzipped(data):
    packer = zlib.compressobj(wbits=31)
    return [packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)]


FAULTS = {
    "stalls": (streaming([b"data: 1\n\n"], end=None), "the stream stalled"),
    "never ends an event": (streaming(for_ever(b"data: x\n"), gap=0.02), "the stream stalled"),
    "breaks off": (streaming([b"data: 1\n\n"], end=b"zz\r\n"), "chunks are not valid"),
    "ends in an event": (streaming([b'data: 1\n\ndata: {"n']), "in the middle of an event"),
    "has a huge event": (streaming(for_ever(b"data: " + b"x" * 500_000)), "over the limit of 4 MB"),
    "inflates": (
        streaming(_gzipped(bytes(9_000_000)), Content_Encoding="gzip"),
        "inflates to over",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_stream_costs_only_its_endpoint(fault):
    handler, said = FAULTS[fault]
    with raw_server(by_path(t=handler)) as server:
        result = load(server.url, "--requests 12 --timeout 0.5", {"/t": documented(), "/a": READ})
    assert [it["status"] for it in result.report["endpoints"]] == ["FAILED", "PASSED"]
    assert said in result.report["findings"][0]["title"]


ENVELOPE = {
    "properties": {"event": {"enum": ["tick"]}, "data": {"type": "string", "contentSchema": TICK}}
}


@pytest.mark.parametrize(
    "media",
    [{"schema": TICK}, {"schema": {"type": "array", "items": TICK}}, {"itemSchema": ENVELOPE}],
)
def test_each_event_is_held_against_its_schema_and_rules_see_the_text(media):
    good, bad = (b'event: tick\ndata: {"n": %b}\n\n' % it for it in (b"1", b'"one"'))
    Path("r.yaml").write_text(
        "name: r\ncriteria:\n- {id: digits, type: regex, pattern: '1}\\n.*1}$'}"
    )
    handler = by_path(
        good=streaming(_gzipped(good * 2), Content_Encoding="gzip"), bad=streaming([good, bad])
    )
    with raw_server(handler) as server:
        paths = dict.fromkeys(["/good", "/bad"], documented(**media))
        result = load(server.url, "--requests 8 --rules r.yaml", paths)
    found = {(it["kind"], it["endpoint"]) for it in result.report["findings"]}
    assert found == {("response_schema", "GET /bad"), ("rule", "GET /bad")}


def sse(*events):
    return [
        b"data: %b\n\n" % (it if isinstance(it, bytes) else json.dumps(it).encode())
        for it in events
    ]


def openai(words=4, usage=8):
    chunks = [{"choices": [{"delta": {"role": "assistant"}}]}]
    chunks += [{"choices": [{"delta": {"content": "hi "}}]}] * words
    chunks += [{"choices": [{"delta": {}, "finish_reason": "stop"}]}]
    counts = {"prompt_tokens": 70, "completion_tokens": usage}
    return sse(*chunks, *[{"choices": [], "usage": counts}] * bool(usage), b"[DONE]")


ANTHROPIC = sse(
    {"type": "message_start", "message": {"usage": {"input_tokens": 70, "output_tokens": 1}}},
    *[{"type": "content_block_delta", "delta": {"type": "text_delta", "text": "hi "}}] * 4,
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 8}},
    {"type": "message_stop"},
)


def chat(answer, flags=""):
    def handler(seen):
        return response(body={"data": [{"id": "tiny"}]}) if seen.method == "GET" else answer(seen)

    with raw_server(handler) as server:
        arguments = "--spec", "chat-completions", "--requests", 10, "--output", "report.json"
        result = rubric("run", server.url, *arguments, "--p95-threshold", 9000, *flags.split())
    sent = [json.loads(seen.body) for seen in server.seen if seen.target == "/v1/chat/completions"]
    loaded = Loaded(result.code, result.text)
    return loaded, loaded.report["endpoints"][0], sent


@pytest.mark.parametrize(
    ("events", "tokens"), [(openai(), 8), (ANTHROPIC, 8), (openai(usage=0), 4)]
)
def test_a_models_tokens_are_timed_and_counted_by_its_own_figures(events, tokens):
    result, endpoint, sent = chat(streaming(events, gap=0.03), "--prompt-tokens 40 --max-tokens 9")
    stream = endpoint["stream"]
    assert (result.code, result.report["leftovers"]) == (0, [])
    assert bool(result.report["findings"]) == (events is ANTHROPIC)  # not what that document says
    assert (stream["output_tokens"], stream["tokens_estimated"]) == (10 * tokens, tokens == 4)
    assert stream["ttft_p50_ms"] >= stream["first_event_p50_ms"] + 15
    assert stream["tpot_p50_ms"] == pytest.approx(3 * stream["gap_p50_ms"] / (tokens - 1), rel=0.5)
    assert (stream["goodput_pct"], stream["tokens_per_s"] > 0) == (100, True)
    assert {(it["model"], it["stream"], it["max_tokens"]) for it in sent} == {("tiny", True, 9)}
    prompts = [it["messages"][0]["content"].split() for it in sent]
    assert ({len(it) for it in prompts}, len({it[0] for it in prompts})) == ({40}, len(sent))


@pytest.mark.parametrize(
    ("threshold", "said"),
    [
        ("ttft_p95<20", "against ttft_p95<20"),
        ("tpot<1", "against tpot_p95<1"),
        ("tokens_per_s>1000000", "tokens a second"),
        ("gap_max<5 --threshold goodput>90%", "a goodput of 0.0%"),
    ],
)
def test_each_figure_can_be_a_threshold(threshold, said):
    result, endpoint, _ = chat(streaming(openai(), gap=0.02), f"--threshold {threshold}")
    assert (result.code, endpoint["status"], said in endpoint["reason"]) == (1, "DEGRADED", True)


def test_a_threshold_for_tokens_is_not_met_by_answers_that_have_none():
    with raw_server() as server:
        result = load(server.url, "--threshold ttft<500")
    assert result.report["reasons"] == [
        "ttft_p95<500 was not measured: no answer of any endpoint has that figure"
    ]


@pytest.mark.parametrize(
    "last",
    [
        [],
        sse({"error": {"a": 1}}, b"[DONE]"),
        sse({"object": "error", "message": "full"}, b"[DONE]"),
        sse({"choices": [{"delta": {}, "finish_reason": "error"}]}, b"[DONE]"),
        [b'event: error\ndata: {"message": "full"}\n\n', *sse(b"[DONE]")],
    ],
)
def test_an_answer_that_stops_short_or_holds_an_error_fails(last):
    result, endpoint, _ = chat(streaming([*openai()[:3], *last]))
    assert (endpoint["status"], "the model's stream" in result.text) == ("FAILED", True)


def test_prompts_come_from_a_feed_and_a_whole_answer_has_its_tokens_counted():
    Path("p.csv").write_text(f"prompt{os.linesep}Why?{os.linesep}How?")
    Path("rubric.toml").write_text('feeds.prompt.csv = "p.csv"\nvalues.stream = false')
    whole = {"choices": [{"message": {"content": "So"}}], "usage": {"completion_tokens": 5}}
    _, endpoint, sent = chat(lambda seen: response(body=whole))
    assert {it["messages"][0]["content"] for it in sent} == {"Why?", "How?"}
    assert not any(it.get("stream") for it in sent)
    assert (endpoint["stream"]["output_tokens"], endpoint["stream"]["streams"]) == (50, 0)


@pytest.mark.parametrize(
    "error",
    [
        streaming([b'event: error\ndata: {"message": "full"}\n\n', *sse(b"[DONE]")]),
        lambda seen: response(body={"error": {"message": "full"}}),
    ],
)
def test_an_error_in_place_of_an_answer_fails(error):
    turns, answer = count(), streaming(openai())
    result, endpoint, _ = chat(lambda seen: (answer if next(turns) < 3 else error)(seen))
    assert (result.code, endpoint["status"]) == (1, "FAILED")


BEAT = b": ping\n\n"


@pytest.mark.parametrize(
    ("pieces", "threshold"),
    [
        ([], "first_event_p95<200"),
        (sse(1, 2, 3), "gap_max<200"),
        (sse(1, 2, 3), "events_per_s>20"),
        (openai()[:1], "ttft_p95<200"),
        (openai()[:3], "duration_p95<200"),
    ],
)
def test_a_wait_that_never_ended_misses_its_threshold(pieces, threshold):
    with raw_server(streaming(lambda seen: chain(pieces, repeat(BEAT)), gap=0.01)) as server:
        flags = f"--requests 20 --stream-time 0.3s --threshold {threshold}"
        result = load(server.url, flags, {"/t": documented()})
    assert (result.code, threshold in result.endpoints["GET /t"]["reason"]) == (1, True)


def test_a_stream_with_nothing_to_tell_is_not_slow():
    with raw_server(streaming(for_ever(BEAT), gap=0.02)) as server:
        flags = "--requests 8 --stream-time 1s --p95-threshold 900"
        assert load(server.url, flags, {"/t": documented()}).code == 0


def test_a_stream_that_breaks_late_is_confirmed_and_replayed():
    with raw_server(streaming([*sse(*range(5)), b"data: {"], gap=0.08)) as server:
        result = load(server.url, "--requests 4", {"/t": documented()})
        replayed = rubric("replay", "report.json")
    assert "concurrency" not in result.report["findings"][0]["cause"]
    assert (replayed.code, "REPRODUCED" in replayed.text) == (1, True)


def test_compare_sees_a_model_that_has_become_slower():
    def thinking(seconds):
        async def handler(seen):
            whole = response(body=b"".join(openai()), Content_Type=SSE)
            rest = b"".join(openai()[1:])
            await seen.write(whole.removesuffix(rest), seconds)
            return rest

        return handler

    for name, seconds in (("before", 0.03), ("after", 0.3)):
        chat(thinking(seconds), "--concurrency 5")
        Path("report.json").rename(f"{name}.json")
    result = rubric("compare", "before.json", "after.json")
    assert (result.code, "ttft_p50 rose" in " ".join(result.text.split())) == (1, True)


def test_conversations_that_an_application_keeps_are_named():
    api = Tiny()
    kept = crud(api, "/conversations")
    del api.document["paths"]["/conversations"]["post"]

    @api.route("POST /v1/chat/completions", fields("model", "prompt"))
    def answer(call):
        kept[str(len(kept) + 1)] = {"id": len(kept) + 1}
        return 200, {"choices": [{"text": "hi"}], "usage": {"completion_tokens": 1}}

    result = run(api, include="chat", requests=10, p95_threshold=9000)
    assert f"{len(kept)} more rows in GET /conversations" in result.leftovers[0]


def test_an_application_in_this_process_is_streamed_too():
    app = FastAPI()

    async def ticks():
        while True:
            yield b"data: 1\n\n"
            await asyncio.sleep(0.05)

    app.get("/t")(lambda: StreamingResponse(ticks(), media_type=SSE))
    result = run(app, requests=4, stream_time=0.3, p95_threshold=9000)
    assert (result.passed, result.endpoints[0].stream.gap_p50_ms >= 45) == (True, True)


def test_rows_of_a_create_that_answers_with_a_stream_are_found_and_not_called_left_over():
    app, jobs, keys = FastAPI(), {}, count(1)

    @app.post("/jobs")
    def create(name: Annotated[str, Body(embed=True)]):
        jobs[key] = {"id": (key := next(keys)), "name": name}
        return StreamingResponse(sse({"id": key}, {"state": "done"}), media_type=SSE)

    app.get("/jobs")(lambda: list(jobs.values()))

    @app.delete("/jobs/{key}", status_code=204)
    def delete(key: int):
        jobs.pop(key, None)

    app.get("/jobs/{key}")(lambda key: jobs.get(int(key)) or Response(status_code=404))

    result = run(app, requests=90, races=False, p95_threshold=9000)
    assert (jobs, result.leftovers) == ({}, [])


@pytest.mark.parametrize("closes", [True, False])
def test_a_connection_serves_again_after_a_stream_only_if_the_server_keeps_it(closes):
    async def handler(seen):
        await seen.write(await streaming([b"data: 1\n\n"], gap=0.01)(seen), 0.003)
        if closes:
            seen.close()
        return b""

    with raw_server(handler) as server:
        post = EndpointPlan("POST /ask", (Step(Template("POST", (b"/ask",))),))
        tally = run_plan(plan(server.url, post, requests=25, concurrency=1))
    assert tally.endpoints["POST /ask"].statuses == {200: 25}
    assert (server.connections == 25) == closes
