"""`rubric run` beside wrk, k6 and Locust: `python benchmarks/load [PART ...]`.

Needs Linux, two cores, and nginx, wrk and k6 on PATH. Locust is installed into a virtual
environment of its own, unless --locust names one. docs/load-benchmarks.md gives the method.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import measurements
import outputs
import production
import protocols
from clients import OTHER, PEERS, Bench

OTHERS = {part: it for it in (production, protocols, outputs) for part in it.PARTS}
PARTS = (*measurements.WORKLOADS, "latency", "rate", "memory", *OTHERS)
LOCUST_VERSION = "2.48.0"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all if none")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each client (3)")
    parser.add_argument("--seconds", type=int, default=10, help="length of one run (10)")
    parser.add_argument("--peers", nargs="*", choices=PEERS)
    parser.add_argument("--locust", metavar="PROGRAM", help="an installed `locust` to use")
    parser.add_argument(
        "--against",
        metavar="PROGRAM",
        help="another `rubric` to take turns with; then no peers, and `get chain`, by default",
    )
    arguments = parser.parse_args()
    for part in set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {part!r}: choose from {', '.join(PARTS)}")
    if arguments.rounds < 1 or arguments.seconds < 3:
        parser.error("give --rounds 1 or more, and --seconds 3 or more")
    if arguments.against:
        if not (found := shutil.which(arguments.against)):
            parser.error(f"there is no program {arguments.against!r}")
        arguments.against = os.path.abspath(found)
    arguments.parts = arguments.parts or (("get", "chain") if arguments.against else PARTS)
    if arguments.peers is None:
        arguments.peers = () if arguments.against else PEERS
    if set(arguments.parts) <= {"rate", "memory", *OTHERS}:
        arguments.peers = ["k6"] if {"journey", "mix", "http2"} & set(arguments.parts) else []
    return arguments


def install_locust(folder: Path) -> str:
    print(f"Installing Locust {LOCUST_VERSION} ...", file=sys.stderr)
    venv.create(folder, with_pip=True)
    quiet = "--quiet", "--disable-pip-version-check"
    subprocess.run([folder / "bin/pip", "install", *quiet, f"locust=={LOCUST_VERSION}"], check=True)
    return str(folder / "bin/locust")


def main() -> None:
    arguments = parse_arguments()
    os.environ["PATH"] += os.pathsep + "/usr/sbin"  # where Debian keeps nginx
    programs = ["nginx", "taskset", *(peer for peer in arguments.peers if peer != "locust")]
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(f"Not on PATH: {', '.join(missing)}. See docs/load-benchmarks.md.")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("This needs two cores: one for the server and one for the client.")
    os.sched_setaffinity(0, cores[:1])  # the servers inherit it
    with tempfile.TemporaryDirectory() as folder:
        locust = arguments.locust and os.path.abspath(shutil.which(arguments.locust) or "")
        if "locust" in arguments.peers and not locust:
            locust = install_locust(Path(folder, "locust"))
        other, rounds, seconds = arguments.against, arguments.rounds, arguments.seconds
        clients = ("rubric", *([OTHER] if other else []), *arguments.peers)
        bench = Bench(Path(folder), cores[-1], clients, rounds, seconds, locust, other)
        if workloads := [part for part in arguments.parts if part in measurements.WORKLOADS]:
            measurements.throughput(bench, workloads)
        for part in arguments.parts:
            if part not in workloads:
                (bench.folder / "rubric.toml").write_text("")  # of the part before
                getattr(OTHERS.get(part, measurements), part)(bench)


if __name__ == "__main__":
    main()
