"""What three rules cost a load test: `python benchmarks/rules.py`. Needs nginx on PATH.

nginx answers faster than one worker can ask, so Rubric is the limit, which is the worst case.
Every run checks each body against its schema. The runs take turns, and are compared within a turn.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from load.servers import HERE, nginx

GOAL = 0.6
ADULT = {"type": "structural", "when": "status == 200", "assert": "body.age >= 18 && body.active"}
RUBRICS = {
    "None": [],
    "Three structural": [
        ADULT,
        {"type": "structural", "assert": "body.address.city in ['Springfield', 'Turin']"},
        {"type": "structural", "assert": "body.roles.length > 0 && body.email != null"},
    ],
    "Three structural, with the request and headers": [
        ADULT,
        {"type": "structural", "assert": "request.path == '/profile' && latency_ms < 5000"},
        {"type": "structural", "assert": "headers['content-type'].startsWith('application/json')"},
    ],
    "A structural and a pattern": [
        ADULT,
        {"type": "regex_absent", "pattern": "Traceback"},
    ],
}


def measure(url: str, folder: Path, seconds: float, criteria: list[dict]) -> tuple[float, float]:
    """Requests a second, and requests a second of the worker's CPU time."""
    command = [sys.executable, "-m", "rubric", "run", url, "--spec", HERE / "openapi.yaml"]
    command += ["--include", "/profile", "--duration", f"{seconds}s", "--concurrency", "50"]
    command += ["--workers", "1", "--provider", "none", "--no-save", "--output", "report.json"]
    if criteria:
        named = [{"id": f"rule-{number}", **it} for number, it in enumerate(criteria)]
        (folder / "rules.json").write_text(json.dumps({"criteria": named}))
        command += ["--rules", "rules.json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    report = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    summary = report["summary"]
    if [rule["passed"] for rule in report["rules"]] != [summary["total_requests"]] * len(criteria):
        sys.exit(f"The rules did not pass every response: {report['rules']}")
    return summary["overall_rps"], summary["overall_rps"] * 100 / report["client"]["cpu_pct"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=5.0)
    options = parser.parse_args()
    if not shutil.which("nginx"):
        sys.exit("nginx is not on PATH.")
    with tempfile.TemporaryDirectory() as folder, nginx(Path(folder)) as server:
        turns = [
            {
                name: measure(server.url(), Path(folder), options.seconds, criteria)
                for name, criteria in RUBRICS.items()
            }
            for _ in range(options.trials)
        ]

    def kept(name: str, figure: int) -> float:
        return median(turn[name][figure] / turn["None"][figure] for turn in turns)

    print("| Rules | Requests a second | Kept | A CPU-second | Kept |\n|---|---|---|---|---|")
    for name in RUBRICS:
        cells = [
            f"{median(turn[name][figure] for turn in turns):,.0f} | {kept(name, figure):.0%}"
            for figure in (0, 1)
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    if kept("Three structural", 0) < GOAL:
        sys.exit(f"Three structural rules keep less than {GOAL:.0%} of the throughput.")


if __name__ == "__main__":
    main()
