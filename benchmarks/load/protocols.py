"""The parts about HTTP/2, large bodies, streams and the fuzzer's pace."""

import json
import subprocess
import sys
import venv
from dataclasses import replace
from statistics import median

from clients import RUBRIC, Bench
from http2_libraries import LIBRARIES
from measurements import CONNECTIONS, per_cpu, progress, table, turns
from servers import HERE, nginx
from stream_server import FIRST, GAP, stream_server

PARTS = ("http2", "libraries", "large", "streams", "fuzz")
STREAMS = 1000


def http2(bench: Bench) -> None:
    rates: dict[str, list[float]] = {"rubric": [], "k6": [], "h2load": []}
    with nginx(bench.folder) as server:
        url = server.url(tls=True, http2=True)
        for client in turns(replace(bench, clients=tuple(rates))):
            trial = bench.run(client, url, "get", CONNECTIONS, server.count, "--http2")
            rates[client].append(per_cpu(trial.steady))
            progress(f"http2, {client}: {rates[client][-1]:,.0f} a CPU-second")
    own, *peers = map(median, rates.values())
    row = [
        "GET over HTTP/2 and TLS",
        f"{own:,.0f}",
        *(f"{it:,.0f} ({own / it:.2f}×)" for it in peers),
    ]
    table(["Requests per CPU-second, while sending", *rates], [row])


def libraries(bench: Bench) -> None:
    folder = bench.folder / "libraries"
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *LIBRARIES, "uvloop"], check=True)
    command = ["taskset", "-c", str(bench.core), folder / "bin/python", HERE / "http2_libraries.py"]
    with nginx(bench.folder) as server:
        url = f"{server.url(http2=True)}/profile"
        rates = [
            median(
                float(subprocess.check_output([*command, name, url])) for _ in range(bench.rounds)
            )
            for name in LIBRARIES
        ]
    table(
        ["Requests per CPU-second", *LIBRARIES],
        [["Cleartext, unchecked", *(f"{it:,.0f}" for it in rates)]],
    )


def large(bench: Bench) -> None:
    rows = []
    with nginx(bench.folder) as server:
        for client in [it for it in bench.clients if it in ("rubric", "other")]:
            trial = bench.run(client, server.url(), "team", CONNECTIONS, server.count)
            checked = bench.result("rubric")["endpoints"][0]["checked_pct"]
            rows.append([client, f"{per_cpu(trial.steady):,.0f}", f"{checked:.0f}%"])
    table(["Bodies of 22 KB", "Requests per CPU-second", "Checked"], rows)


def streams(bench: Bench) -> None:
    flags = "--concurrency", str(STREAMS), "--ramp", "2s", "--duration", f"{bench.seconds + 2}s"
    with stream_server() as (url, truth):
        bench.watch(
            [
                RUBRIC,
                "run",
                url,
                "--workers",
                "1",
                "--p95-threshold",
                "5000",
                "--output",
                "rubric.json",
                *flags,
            ],
            None,
        )
        true = truth()
    if true["most_at_once"] < STREAMS:
        raise SystemExit(f"Only {true['most_at_once']} streams were open at once.")
    told = bench.result("rubric")["endpoints"][0]["stream"]
    rows = [
        [
            f"{measure}, p{n}",
            f"{1000 * meant:.0f}",
            f"{true[measure][n]:.1f}",
            f"{told[f'{measure}_p{n}_ms']:.1f}",
        ]
        for measure, meant in (("first_event", FIRST), ("gap", GAP))
        for n in ("50", "95", "99")
    ]
    table([f"{STREAMS:,} streams, ms", "Meant", "By the server's clock", "In the report"], rows)


def fuzz(bench: Bench) -> None:
    rows = []
    with nginx(bench.folder) as server:
        for client, program in (
            ("rubric", RUBRIC),
            *([("other", bench.other)] if bench.other else []),
        ):
            flags = (
                "--spec",
                HERE / "openapi.yaml",
                "--duration",
                f"{2 * bench.seconds}s",
                "--seed",
                "1",
                *("--exclude", "/(books|team)$"),  # their large answers are a part of their own
            )
            (bench.folder / "rubric.toml").write_text("")
            command = [program, "fuzz", server.url(), *flags, "--output", "rubric.json"]
            bench.watch(
                [sys.executable, "-c", _ANY_VERDICT, json.dumps(list(map(str, command)))], None
            )
            summary = bench.result("rubric")["summary"]
            sent = sum(summary[f"{kind}_requests"] for kind in ("total", "setup", "cleanup"))
            rates = summary["overall_rps"], sent / summary["duration_seconds"]
            rows.append([client, *(f"{rate:,.0f}" for rate in rates)])
    table(["`rubric fuzz`, a second", "Fuzzed requests", "With set-up and clean-up"], rows)


_ANY_VERDICT = (
    "import json, subprocess, sys; sys.exit(subprocess.call(json.loads(sys.argv[1])) > 1)"
)
