"""Whether `run` and `fuzz` leave what was there, on whole APIs made from seeds.

It calls only the documented Python API, so it tries whichever Rubric the interpreter has installed.
Exits 1 if any API fails.
"""

import argparse
import asyncio
import contextlib
import json
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.apis.trial import COMMANDS, FAULTS, GeneratedApi

BATCH = 3  # APIs that share an event loop, so that one works while another pauses


async def attempt(seed: int, command: str, verbose: bool) -> tuple[set[str], str]:
    """The kinds of fault, and what to print."""
    api = GeneratedApi(seed)
    run, faults = await api.trial(command)
    lines = api.describe(faults if verbose else faults[:6]).splitlines()
    if verbose:
        lines = [json.dumps(api.server.document), *api.server.log, *lines]
    if verbose and run:
        lines += [f"{it.endpoint}: {it.status} {it.reason}" for it in run.endpoints]
        lines += [f"leftover: {it}" for it in run.leftovers]
    text = "\n  ".join([f"seed {seed}, {command}", *lines])
    return {fault.kind for fault in faults}, text if faults or verbose else ""


def batch(jobs: list[tuple[int, str, bool]]) -> list[tuple[set[str], str]]:
    async def together() -> list[tuple[set[str], str]]:
        return await asyncio.gather(*(attempt(*job) for job in jobs))

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return asyncio.run(together())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--apis", type=int, help="how many (default: 100, or 1 with --seed)")
    parser.add_argument("--seed", type=int, help="the first API's seed (default: 0)")
    parser.add_argument("--command", choices=COMMANDS, help="only this one (default: both)")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--verbose", action="store_true", help="print documents and all requests")
    options = parser.parse_args()
    first = options.seed or 0
    seeds = range(first, first + (options.apis or (100 if options.seed is None else 1)))
    commands = [options.command] if options.command else COMMANDS
    jobs = [(seed, command, options.verbose) for seed in seeds for command in commands]
    size = BATCH * len(commands)
    batches = [jobs[start : start + size] for start in range(0, len(jobs), size)]

    failed: dict[str, set[int]] = {kind: set() for kind in FAULTS}
    counts: Counter[tuple[str, str]] = Counter()
    with ProcessPoolExecutor(options.processes) as pool:
        outcomes = (outcome for done in pool.map(batch, batches) for outcome in done)
        for (seed, command, _), (kinds, text) in zip(jobs, outcomes, strict=True):
            if text:
                print(text, end="\n\n", flush=True)
            for kind in kinds:
                failed[kind].add(seed)
                counts[kind, command] += 1

    print(f"{'':12}{'APIs':>6}", *(f"{command:>5}" for command in commands))
    for kind, meaning in FAULTS.items():
        cells = (f"{counts[kind, command]:5}" for command in commands)
        print(f"{kind:12}{len(failed[kind]):6}", *cells, f" {meaning}")
    failing = sorted(set().union(*failed.values()))
    plain = sum(bool(GeneratedApi(seed).plain()) for seed in seeds)
    print(f"{plain} of {len(seeds)} APIs have a resource that is plainly safe to write.")
    print(f"{len(failing)} of {len(seeds)} APIs fail.", *failing)
    return bool(failing)


if __name__ == "__main__":
    sys.exit(main())
