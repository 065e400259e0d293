"""How often `rubric compare` is right: `python benchmarks/compare.py [SCENARIO ...]`.

Each trial makes three real runs of a local server: a baseline, one with nothing changed, and one
with the server's work made 30% longer. Each run has a server process of its own. The later two
reuse the baseline's seed, as `run --baseline` does.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import time
from dataclasses import dataclass
from statistics import median

import uvicorn

import rubric
from rubric.core.run import Run
from rubric.reports.compare import compare
from rubric.sample_api import create_app

SLOWDOWN = 1.3


@dataclass(frozen=True)
class Scenario:
    title: str
    requests: int
    endpoints: int = 5
    slowed: int = 5  # how many of them the slowdown reaches
    computes: bool = False  # otherwise it waits, as for a database
    sample: bool = False


SCENARIOS = {
    "default": Scenario("Waits 20 to 40 ms; default settings", 100),
    "many": Scenario("Waits; 100 endpoints", 500, endpoints=100, slowed=100),
    "one": Scenario("Waits; one endpoint of five slowed", 500, slowed=1),
    "cpu": Scenario("Computes, at full load", 1000, computes=True),
    "sample": Scenario("The sample API, at full load", 3000, sample=True),
}


def serve_sample(listener: socket.socket, scenario: Scenario, factor: float) -> None:
    """Slowed by spinning for a share of the processor time that it has used."""
    shop, paid = create_app(faults=False), time.process_time()

    async def app(scope, receive, send) -> None:
        nonlocal paid
        now = time.process_time()
        until = now + (now - paid) * (factor - 1)
        while (paid := time.process_time()) < until:
            pass
        await shop(scope, receive, send)

    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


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


def measure(scenario: Scenario, factor: float, seed: int) -> Run:
    # With the protocol named, asyncio turns off Nagle's 40 ms delay on each connection.
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        server = multiprocessing.get_context("fork").Process(
            target=serve_sample if scenario.sample else serve, args=(listener, scenario, factor)
        )
        server.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return rubric.run(url, requests=scenario.requests, seed=seed)
        finally:
            server.kill()
            server.join()


def row(scenario: Scenario, trials: int) -> str:
    unchanged, slower = [], []
    for seed in range(trials):
        baseline = measure(scenario, 1, seed)
        unchanged.append(compare(baseline, measure(scenario, 1, seed)))
        slower.append(compare(baseline, measure(scenario, SLOWDOWN, seed)))
    drift = [abs(one.overall.share or 0) for one in unchanged if one.overall]
    cells = [
        scenario.title,
        f"{scenario.requests:,}",
        f"{median(drift):.0%} / {max(drift):.0%}",
        *(f"{sum(one.regressed for one in group)} of {trials}" for group in (unchanged, slower)),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is named {min(unknown)}")
    print(
        "| Server | Requests | Drift when unchanged, median / worst"
        " | Unchanged: failed | 30% slower: failed |\n|---|--:|--:|--:|--:|"
    )
    for name in arguments.scenarios or SCENARIOS:
        print(row(SCENARIOS[name], arguments.trials), flush=True)


if __name__ == "__main__":
    main()
