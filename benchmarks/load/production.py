"""The parts about journeys, virtual users, feeds and keys. Each prints a Markdown table."""

import re
from collections import Counter
from dataclasses import replace
from statistics import median

from clients import Bench
from measurements import CONNECTIONS, per_cpu, progress, table, turns
from servers import BOOKS, HERE, nginx

PARTS = ("journey", "users", "feed", "keys", "mix")
USERS = 10_000
ROWS = 1_000_000
_ONE_BOOK = 'values.id = "book-1"'


def journey(bench: Bench) -> None:
    rates: dict[str, list[float]] = {"rubric": [], "k6": []}
    with nginx(bench.folder) as server:
        for client in turns(replace(bench, clients=tuple(rates))):
            trial = bench.run(client, server.url(), "journey", CONNECTIONS, server.count)
            rates[client].append(per_cpu(trial.steady))
            progress(f"journey, {client}: {rates[client][-1]:,.0f} a CPU-second")
    own, peer = map(median, rates.values())
    row = ["A journey of three steps", f"{own:,.0f}", f"{peer:,.0f} ({own / peer:.2f}×)"]
    table(["Requests per CPU-second, while sending", *rates], [row])


def users(bench: Bench) -> None:
    flags = "--concurrency", str(USERS), "--think", "1s-3s", "--duration", f"{bench.seconds}s"
    settings = '[[journeys]]\nname = "browse"\nsteps = ["GET /items", "GET /items/{id}"]'
    with nginx(bench.folder) as server:
        trial = bench.rubric(server.url(), "journey", server.count, *flags, settings=settings)
    if bench.result("rubric")["journeys"][0]["started"] < USERS:
        raise SystemExit("Not every user began a journey. Raise --seconds.")
    row = [f"{USERS:,} users in journeys", f"{trial.peak_mb:.0f}", f"{trial.child_peak_mb:.0f}"]
    table(["Peak memory, MB", "Largest process", "Worker"], [row])


def feed(bench: Bench) -> None:
    with (bench.folder / "people.csv").open("w") as file:
        file.write("username,email,age\n")
        file.writelines(f"user{n},user{n}@example.invalid,{18 + n % 80}\n" for n in range(ROWS))
    fed = "".join(f'feeds.{it}.csv = "people.csv"\n' for it in ("username", "email", "age"))
    flags, peaks = ("--duration", f"{bench.seconds}s", "--exclude", "^DELETE"), []
    with nginx(bench.folder) as server:
        for settings in ("", fed):
            trial = bench.rubric(server.url(), "post", server.count, *flags, settings=settings)
            peaks.append(trial.child_peak_mb)
    if any("drew on" in text for text in bench.result("rubric")["warnings"]):
        raise SystemExit("The feed was not used.")
    row = ["A worker", *(f"{it:.0f}" for it in peaks), f"{peaks[1] - peaks[0]:+.0f}"]
    table(["Peak memory, MB", "No feed", f"{ROWS:,} rows of three columns", "Change"], [row])


def keys(bench: Bench) -> None:
    flags = "--concurrency", str(CONNECTIONS), "--duration", f"{bench.seconds}s"
    rates: dict[str, list[float]] = {_ONE_BOOK: [], "": []}
    with nginx(bench.folder) as server:
        for settings in turns(replace(bench, clients=tuple(rates))):
            trial = bench.rubric(server.url(), "books", server.count, *flags, settings=settings)
            count = bench.result("rubric")["endpoints"][0]["distinct_keys"]
            if count != (1 if settings else BOOKS):
                raise SystemExit(f"The load went to {count:,} keys.")
            rates[settings].append(per_cpu(trial.steady))
            progress(f"keys, {count:,}: {rates[settings][-1]:,.0f} a CPU-second")
    one, many = map(median, rates.values())
    row = ["GET", f"{one:,.0f}", f"{many:,.0f} ({many / one:.2f}×)"]
    table(["Requests per CPU-second, while sending", "One key", f"{BOOKS:,} keys"], [row])


def mix(bench: Bench) -> None:
    """Runs the script and the settings just as the manual shows them."""
    page = (HERE.parents[1] / "docs/journeys.md").read_text().partition("From a k6 script")[2]
    script, settings = re.findall(r"(?s)```\w+\n(.*?)```", page)[:2]
    (bench.folder / "mix.js").write_text(script)
    shares = []
    for client in ("rubric", "k6"):
        with nginx(bench.folder, log=f"{client}.log asked") as server:
            if client == "k6":
                bench.watch(
                    ["k6", "run", "--quiet", "--address=", "mix.js"], None, URL=server.url()
                )
            else:
                bench.rubric(server.url(), "journey", None, settings=settings)
        lines = (bench.folder / f"{client}.log").read_text().splitlines()
        asked = Counter(re.sub(r"/[0-9a-f]+\b", "/{id}", line) for line in lines)
        shares.append({name: count / len(lines) for name, count in asked.items()})
    rows = [[name, *(f"{it.get(name, 0):.1%}" for it in shares)] for name in sorted(shares[1])]
    table(["Share of requests, by nginx's log", "rubric", "k6"], rows)
