"""The parts of the benchmark. Each prints a Markdown table of medians."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from clients import OTHER, Bench
from servers import delayed_server, nginx
from trial import Moment, Trial

WORKLOADS = {
    "get": "GET",
    "traced": "GET, a unique header in each answer",
    "post": "POST, unique bodies",
    "chain": "POST, then DELETE of its ID",
    "tls": "GET over TLS",
}
CONNECTIONS = 64
LATENCY_CONNECTIONS = 200
RATE = 5000
SIZES = (100_000, 1_000_000)


def throughput(bench: Bench, workloads: Sequence[str]) -> None:
    results: dict[str, dict[str, list[Trial]]] = {}
    with nginx(bench.folder) as server:
        for name in workloads:
            url, workload = server.url(tls=name == "tls"), name.replace("tls", "get")
            trials = results[name] = {client: [] for client in bench.clients}
            for client in turns(bench):
                trial = bench.run(client, url, workload, CONNECTIONS, server.count)
                trials[client].append(trial)
                progress(f"{name}, {client}: {per_cpu(trial.steady):,.0f} a CPU-second")
    for view, title in (("steady", "while sending"), ("whole", "with start-up and exit")):
        rows = []
        for name, trials in results.items():
            own, *peers = (median(per_cpu(getattr(t, view)) for t in ts) for ts in trials.values())
            cells = [f"{peer:,.0f} ({own / peer:.2f}×)" for peer in peers]
            rows.append([WORKLOADS[name], f"{own:,.0f}", *cells])
        table([f"Requests per CPU-second, {title}", *bench.clients], rows)
    if OTHER in bench.clients:
        # A round's two runs are close in time, so their ratios show how much is noise.
        rows = []
        for name, trials in results.items():
            pairs = zip(trials["rubric"], trials[OTHER], strict=True)
            ratios = [per_cpu(own.steady) / per_cpu(other.steady) for own, other in pairs]
            rows.append([WORKLOADS[name], *(f"{pick(ratios):.2f}×" for pick in (median, min, max))])
        table(["This Rubric over the other, by round", "Median", "Lowest", "Highest"], rows)


def latency(bench: Bench) -> None:
    p95s: dict[str, list[float]] = {client: [] for client in bench.clients}
    with delayed_server() as url:
        for client in turns(bench):
            bench.run(client, url, "get", LATENCY_CONNECTIONS, None)
            p95s[client].append(bench.p95_ms(client))
            progress(f"latency, {client}: p95 {p95s[client][-1]:.1f} ms")
    row = ["Reported p95, ms", *(f"{median(values):.1f}" for values in p95s.values())]
    table([f"A 10 ms server, {LATENCY_CONNECTIONS} connections", *bench.clients], [row])


def rate(bench: Bench) -> None:
    runs = []
    flags = "--rate", str(RATE), "--duration", f"{bench.seconds}s"
    with nginx(bench.folder) as server:
        for _ in range(bench.rounds):
            trial = bench.rubric(server.url(), "get", server.count, *flags, "--concurrency", "64")
            report, seen = bench.result("rubric"), trial.steady.requests / trial.steady.seconds
            worst = max(abs(second["requests"] / RATE - 1) for second in report["series"])
            runs.append((seen, report["summary"]["overall_rps"], worst))
            progress(f"rate: {seen:,.0f} a second")
    seen, told, worst = map(median, zip(*runs, strict=True))
    table(
        ["Asked for", "By the server's count", "In the report", "Worst second, off by"],
        [[f"{RATE:,} a second", f"{seen:,.0f}", f"{told:,.0f}", f"{worst:.1%}"]],
    )


def memory(bench: Bench) -> None:
    rows = []
    with nginx(bench.folder) as server:
        for workload, name in (("get", "GET"), ("post", "POST, each ID kept and deleted")):
            trials: dict[int, list[Trial]] = {size: [] for size in SIZES}
            for size in SIZES * bench.rounds:
                flags = "--requests", str(size), "--concurrency", str(CONNECTIONS)
                trial = bench.rubric(server.url(), workload, server.count, *flags)
                if (
                    workload == "post"
                    and bench.result("rubric")["summary"]["cleanup_requests"] < size
                ):
                    raise SystemExit("Rubric did not delete all that it created.")
                trials[size].append(trial)
                progress(f"memory, {workload}, {size:,}: {trial.whole.seconds:.0f} s")
            for process, peak in (("main process", "peak_mb"), ("worker", "child_peak_mb")):
                few, many = (median(getattr(t, peak) for t in trials[size]) for size in SIZES)
                rows.append(
                    [f"{name}: {process}", f"{few:.1f}", f"{many:.1f}", f"{many / few - 1:+.1%}"]
                )
    table(["Peak memory, MB", *(f"{size:,} requests" for size in SIZES), "Change"], rows)


def turns(bench: Bench) -> Iterator[str]:
    """Each round starts with another client."""
    for turn in range(bench.rounds):
        first = turn % len(bench.clients)
        yield from bench.clients[first:] + bench.clients[:first]


def per_cpu(moment: Moment) -> float:
    return moment.requests / moment.cpu


def progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    head_line, *lines = (f"| {' | '.join(row)} |" for row in (head, *rows))
    print("", head_line, "|---|" + "--:|" * (len(head) - 1), *lines, sep="\n", flush=True)
