"""How long commands take to answer: `python benchmarks/startup.py [--peer 'st --help']`.

The commands take turns, so that a busy moment costs them alike.
"""

import argparse
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

RUBRIC = str(Path(sys.executable).with_name("rubric"))
ARGUMENTS = ("--help", "run --help", "history")


def seconds(command: list[str], folder: str) -> tuple[float, float]:
    """By the clock, and of the processor."""
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--peer", action="append", default=[], help="another command to time")
    parser.add_argument("--against", metavar="PROGRAM", help="another `rubric` to take turns with")
    arguments = parser.parse_args()
    if arguments.trials < 1:
        parser.error("give --trials 1 or more")
    programs = {"rubric": RUBRIC}
    if arguments.against:
        if not (found := shutil.which(arguments.against)):
            parser.error(f"there is no program {arguments.against!r}")
        programs["other"] = os.path.abspath(found)
    commands = {"python -c pass": [sys.executable, "-c", "pass"]}
    for words in ARGUMENTS:
        for name, program in programs.items():
            commands[f"{name} {words}"] = [program, *words.split()]
    commands |= {peer: shlex.split(peer) for peer in arguments.peer}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        for command in commands.values():
            seconds(command, folder)  # compiles it, and fills the disk cache
        for _ in range(arguments.trials):
            for name, command in commands.items():
                times[name].append(seconds(command, folder))
    medians = {name: [*map(median, zip(*taken, strict=True))] for name, taken in times.items()}
    bare = medians["python -c pass"][0]
    print("| Command | Median time | Processor time | Times a bare Python |\n|---|--:|--:|--:|")
    for name, (clock, processor) in medians.items():
        print(f"| `{name}` | {clock:.2f} s | {processor:.2f} s | {clock / bare:.1f} |")
    if arguments.against:
        print("\n| This Rubric over the other | Time | Processor time |\n|---|--:|--:|")
        for words in ARGUMENTS:
            pairs = zip(medians[f"rubric {words}"], medians[f"other {words}"], strict=True)
            print(f"| `{words}` |", *(f"{own / other:.2f}× |" for own, other in pairs))


if __name__ == "__main__":
    main()
