"""What three structural rules cost a load test: `python benchmarks/rules.py`. Needs nginx.

nginx answers faster than one worker can ask, so Rubric is the limit, as it is in the worst case.
No two bodies are alike, and both sides check each one against its schema. The two sides take turns.
"""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

GOAL = 0.6
RUBRIC = """
criteria:
  - {id: total, type: structural, when: status == 200, assert: body.total >= 0 && body.id > 0}
  - {id: state, type: structural, assert: "body.state in ['open', 'paid', 'sent']"}
  - {id: whole, type: structural, assert: body.items.length == body.count && body.owner != null}
"""
BODY = (
    '{"id":$connection_requests,"reference":"$request_id","state":"paid","total":41.5,"count":2,'
    '"owner":"ada","items":[{"sku":"A1","quantity":1},{"sku":"B2","quantity":3}]}'
)
SCHEMA = {
    "type": "object",
    "required": ["id", "state", "items"],
    "properties": {
        "id": {"type": "integer"},
        "state": {"type": "string"},
        "items": {"type": "array", "items": {"type": "object"}},
    },
}
ANSWER = {"description": "An order", "content": {"application/json": {"schema": SCHEMA}}}
DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Orders", "version": "1"},
    "paths": {"/order": {"get": {"responses": {"200": ANSWER}}}},
}
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; keepalive_requests 100000000; default_type application/json;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; return 200 '{body}'; }}
}}
"""


@contextmanager
def nginx(folder: Path) -> Iterator[str]:
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if program is None:
        sys.exit("This benchmark needs nginx.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=address[1], body=BODY))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            while not listening(address):
                if server.poll() is not None:
                    sys.exit("nginx did not start.")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            server.terminate()


def listening(address: tuple[str, int]) -> bool:
    with socket.socket() as client:
        return client.connect_ex(address) == 0


def measure(url: str, folder: Path, seconds: float, ruled: bool) -> tuple[float, float]:
    """Requests a second, and requests a second of the worker's CPU time."""
    command = [sys.executable, "-m", "rubric", "run", url, "--spec", "openapi.json"]
    command += ["--duration", f"{seconds}s", "--concurrency", "50", "--workers", "1"]
    command += ["--provider", "none", "--no-save", "--output", "report.json"]
    command += ["--rules", "rubric.yaml"] * ruled
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    report = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    summary = report["summary"]
    if [rule["passed"] for rule in report["rules"]] != [summary["total_requests"]] * 3 * ruled:
        sys.exit(f"The rules did not pass every response: {report['rules']}")
    return summary["overall_rps"], summary["overall_rps"] * 100 / report["client"]["cpu_pct"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=5.0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, nginx(folder := Path(name)) as url:
        (folder / "openapi.json").write_text(json.dumps(DOCUMENT))
        (folder / "rubric.yaml").write_text(RUBRIC)
        trials = [
            [measure(url, folder, options.seconds, ruled) for ruled in (False, True)]
            for _ in range(options.trials)
        ]
    print("| Median | No rules | Three rules | Kept (range) |\n|---|---|---|---|")
    kept = []
    for index, label in enumerate(("Requests a second", "Requests a CPU-second")):
        pairs = [(plain[index], ruled[index]) for plain, ruled in trials]
        plain, ruled = map(median, zip(*pairs, strict=True))
        shares = [ruled / plain for plain, ruled in pairs]
        kept.append(median(shares))
        spread = f"{min(shares):.0%} to {max(shares):.0%}"
        print(f"| {label} | {plain:,.0f} | {ruled:,.0f} | {kept[-1]:.0%} ({spread}) |")
    if kept[0] < GOAL:
        sys.exit(f"The rules keep less than {GOAL:.0%} of the throughput.")


if __name__ == "__main__":
    main()
