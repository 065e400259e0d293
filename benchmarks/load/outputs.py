"""The parts that hold Rubric's figures against a real Prometheus and a real model's server."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import httpx
from clients import RUBRIC, Bench
from measurements import CONNECTIONS, per_cpu, progress, table, turns
from servers import HERE, free_ports, nginx

PARTS = ("metrics", "model")
_ANSWERS = 12


@contextmanager
def _serving(command: list[str], ready: str, log: Path) -> Iterator[None]:
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(ready, trust_env=False).is_success:
                        break
                time.sleep(0.2)
            else:
                raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
            yield
        finally:
            process.terminate()


def metrics(bench: Bench) -> None:
    port, own = free_ports(2)
    url, settings = f"http://127.0.0.1:{port}", bench.folder / "prometheus.json"
    job = {
        "job_name": "scraped",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{own}"]}],
    }
    settings.write_text(json.dumps({"scrape_configs": [job]}))
    command = [
        "prometheus",
        f"--config.file={settings}",
        f"--storage.tsdb.path={bench.folder}/tsdb",
    ]
    is_third = b"version 3." in subprocess.check_output(["prometheus", "--version"])
    receiver = "--web.enable-otlp-receiver" if is_third else "--enable-feature=otlp-write-receiver"
    # Debian builds it without the receiver. The pushes are then still made, and refused.
    usage = subprocess.run(["prometheus", "--help"], capture_output=True, text=True, check=True)
    receives = "otlp" in usage.stdout + usage.stderr
    command += [f"--web.listen-address=127.0.0.1:{port}", *([receiver] if receives else [])]
    live = "--prometheus", str(own), "--otlp", f"{url}/api/v1/otlp"
    ways = {"None": (), "Both metrics": live, "Metrics and traces": (*live, "--trace")}
    rates: dict[str, list[float]] = {way: [] for way in ways}

    def counted(name: str, job: str) -> str:
        if job == "rubric" and not receives:
            return "no receiver in this build"
        query = f'sum(last_over_time({name}{{job="{job}"}}[4s]))'
        answer = httpx.get(f"{url}/api/v1/query", params={"query": query}, trust_env=False).json()
        return f"{int(answer['data']['result'][0]['value'][1]):,}"

    with nginx(bench.folder) as server, _serving(command, f"{url}/-/ready", bench.folder / "log"):
        for way in turns(replace(bench, clients=tuple(ways))):
            trial = bench.run("rubric", server.url(), "get", CONNECTIONS, server.count, *ways[way])
            rates[way].append(per_cpu(trial.steady))
            progress(f"metrics, {way}: {rates[way][-1]:,.0f} a CPU-second")
        time.sleep(4)  # so that the window holds the last run alone
        bench.run("rubric", server.url(), "get", CONNECTIONS, server.count, *live)
        told = f"{bench.result('rubric')['summary']['total_requests']:,}"
        names = "rubric_requests_total", "http_client_request_duration_seconds_count"
        counts = [[name, told, counted(name, "scraped"), counted(name, "rubric")] for name in names]
    plain, *others = map(median, rates.values())
    row = [
        "Requests per CPU-second",
        f"{plain:,.0f}",
        *(f"{it:,.0f} ({it / plain:.2f}×)" for it in others),
    ]
    table(["Live output", *ways], [row])
    table(["In Prometheus", "The report's count", "Scraped", "Pushed over OTLP"], counts)


def model(bench: Bench) -> None:
    """Needs `llama-server`, and the packages that `make test-llm` installs."""
    sys.path.append(str(HERE.parents[1] / "tests"))
    from support.local_model import model_file

    [port], log = free_ports(1), bench.folder / "llama.log"
    weights = model_file(Path(tempfile.gettempdir(), "rubric-model"))
    command = ["llama-server", "-m", str(weights), "--port", str(port), "-t", "1", "-np", "1"]
    flags = (
        "--concurrency",
        "1",
        "--requests",
        str(_ANSWERS),
        "--prompt-tokens",
        "200",
        "--threshold",
        "ttft<60s",
    )
    (bench.folder / "rubric.toml").write_text(
        'endpoints."POST /chat/completions".body.ignore_eos = true'
    )
    with _serving(command, f"http://127.0.0.1:{port}/health", log):
        run = [
            RUBRIC,
            "run",
            f"http://127.0.0.1:{port}",
            "--spec",
            "chat-completions",
            "--timeout",
            "60",
        ]
        bench.watch([*run, *flags, "--output", "rubric.json"], None)
    report = bench.result("rubric")
    told, timings = report["endpoints"][0]["stream"], log.read_text()
    prompts, answers = (
        [
            (float(ms), int(n))
            for ms, n in re.findall(rf"{name} time = *([\d.]+) ms / *(\d+) tokens", timings)
        ][-_ANSWERS:]
        for name in ("prompt eval", "  eval")
    )
    seconds, tokens = sum(ms for ms, _ in prompts + answers) / 1000, sum(n for _, n in answers)
    pairs = {
        "Time to first token, p50, ms": (told["ttft_p50_ms"], median(ms for ms, _ in prompts)),
        "Time per output token, p50, ms": (
            told["tpot_p50_ms"],
            median(ms / n for ms, n in answers),
        ),
        "Output tokens": (told["output_tokens"], tokens),
        "Output tokens a second": (told["tokens_per_s"], tokens / seconds),
    }
    rows = [[name, f"{a:,.1f}", f"{b:,.1f}", f"{a / b - 1:+.1%}"] for name, (a, b) in pairs.items()]
    table(["llama.cpp", "In the report", "By its own timings", "Difference"], rows)
