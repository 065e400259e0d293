"""How often `rubric compare` is right: `python benchmarks/compare.py`.

Each trial makes three real runs of a local server: a baseline, one with nothing changed, and one
with the server's work made 30% longer. Every run has a server process and a seed of its own.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
from dataclasses import dataclass
from statistics import median

import rubric
from rubric.core.run import Run
from rubric.reports.compare import compare

SLOWDOWN = 1.3


@dataclass(frozen=True)
class Scenario:
    name: str
    endpoints: int
    slowed: int  # how many of them the slowdown reaches
    requests: int
    computes: bool = False  # otherwise it waits, as for a database


SCENARIOS = (
    Scenario("Waits; default settings", endpoints=5, slowed=5, requests=100),
    Scenario("Waits; many endpoints", endpoints=100, slowed=100, requests=500),
    Scenario("Waits; one endpoint slowed", endpoints=5, slowed=1, requests=500),
    Scenario("Computes, at full load", endpoints=5, slowed=5, requests=1000, computes=True),
)


def serve(listener: socket.socket, scenario: Scenario, factor: float) -> None:
    operation = {"get": {"responses": {"200": {"description": "Done"}}}}
    paths = {f"/work{number}": operation for number in range(scenario.endpoints)}
    document = {"openapi": "3.1.0", "info": {"title": "Work", "version": "1"}, "paths": paths}

    async def answer(path: str) -> bytes:
        if path not in paths:
            return json.dumps(document).encode()
        number = int(path.removeprefix("/work"))
        size = random.lognormvariate(0, 0.1) * (factor if number < scenario.slowed else 1)
        if scenario.computes:
            sum(range(int(30_000 * size)))
        else:
            await asyncio.sleep((0.020 + 0.005 * (number % 5)) * size)
        return b"{}"

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                body = await answer(head.split()[1].decode())
                start = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
                writer.write(b"%scontent-length: %d\r\n\r\n%s" % (start, len(body), body))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(talk, sock=listener)).serve_forever()

    asyncio.run(forever())


def measure(scenario: Scenario, factor: float) -> Run:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fork = multiprocessing.get_context("fork")
        server = fork.Process(target=serve, args=(listener, scenario, factor))
        server.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return rubric.run(url, requests=scenario.requests)
        finally:
            server.kill()
            server.join()


def row(scenario: Scenario, trials: int) -> str:
    unchanged, slower = [], []
    for _ in range(trials):
        baseline = measure(scenario, 1)
        unchanged.append(compare(baseline, measure(scenario, 1)))
        slower.append(compare(baseline, measure(scenario, SLOWDOWN)))
    drift = [abs(one.overall.share or 0) for one in unchanged if one.overall]
    cells = [
        scenario.name,
        scenario.endpoints,
        scenario.requests,
        f"{median(drift):.0%} / {max(drift):.0%}",
        *(f"{sum(one.regressed for one in group)} of {trials}" for group in (unchanged, slower)),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    trials = parser.parse_args().trials
    print(
        "| Server | Endpoints | Requests | Drift between unchanged runs, median / worst"
        " | Unchanged: failed | 30% slower: failed |\n|---|--:|--:|--:|--:|--:|"
    )
    for scenario in SCENARIOS:
        print(row(scenario, trials), flush=True)


if __name__ == "__main__":
    main()
