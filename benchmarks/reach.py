"""Operations reached and crashed by Rubric and by Schemathesis, on real servers.

Each run goes through the arena harness, which starts a fresh server in a network namespace and
counts statuses on the wire. It needs root. See docs/benchmarks.md.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

TOOLS = ("rubric", "schemathesis")
COUNTS = ("reached", "crashed")


def play(arena, server, *arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("reach_servers.py"), server, *arguments],
        env=os.environ | {"ARENA": str(arena.resolve()), "PATH": path},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def fuzz(arena, servers, seeds):
    print("| Server | Operations | Rubric 2xx | Peer 2xx | Rubric 500 | Peer 500 |")
    for server in servers:
        runs = {
            (tool, seed): play(arena, server, "--tool", tool, "--seed", seed)
            for seed in seeds
            for tool in TOOLS
        }
        cells = [
            " / ".join(str(runs[tool, seed][count]) for seed in seeds)
            for count in COUNTS
            for tool in TOOLS
        ]
        operations = runs["rubric", seeds[0]]["operations"]
        print(f"| {server} | {operations} | {' | '.join(cells)} |", flush=True)


def happy(arena, servers, seeds):
    for server in servers:
        for seed in seeds:
            command = (
                'rubric run "$URL" --spec "$SPEC" -H "$AUTH" --concurrency 1 --requests 1500 '
                f"--seed {seed} --provider none --output report.json"
            )
            folder = play(arena, server, "--command", command, "--seconds", "400")["folder"]
            report = json.loads(Path(folder, "report.json").read_text())
            reached = [endpoint for endpoint in report["endpoints"] if endpoint["reached"]]
            good, sent = (sum(e[key] for e in reached) for key in ("status_2xx", "requests"))
            print(f"{server}, seed {seed}: {good} of {sent} got a 2xx ({good / sent:.1%})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", type=Path, help="the harness, arena.py")
    parser.add_argument("--servers", nargs="+", default=["kinto", "prefect", "httpbin"])
    parser.add_argument("--seeds", nargs="+", default=["1", "2"])
    parser.add_argument("--happy", action="store_true", help="the 2xx share of `rubric run`")
    given = parser.parse_args()
    (happy if given.happy else fuzz)(given.arena, given.servers, given.seeds)


if __name__ == "__main__":
    main()
