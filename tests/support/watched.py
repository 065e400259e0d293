"""A server that keeps its own log, and a run's report, for comparing the two."""

import json
from dataclasses import dataclass
from pathlib import Path

from .cli import rubric


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    status: int = 0


class Watched:
    """Wraps an ASGI app. The log leaves out requests for the document."""

    def __init__(self, app):
        self.app, self.log = app, []
        self.in_flight = self.peak = 0

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http" or scope["path"] == "/openapi.json":
            return await self.app(scope, receive, send)
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        seen = Seen(scope["method"], scope["path"], headers)
        self.log.append(seen)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)

        async def noting(message):
            if message["type"] == "http.response.start":
                seen.status = message["status"]
                self.in_flight -= 1  # the client may send its next one before the app returns
            await send(message)

        try:
            return await self.app(scope, receive, noting)
        finally:
            self.in_flight -= not seen.status

    def sent(self, method, prefix=""):
        return [seen for seen in self.log if seen.method == method and seen.path.startswith(prefix)]


class Report(dict):
    def __init__(self, path, result=None):
        super().__init__(json.loads(Path(path).read_text()))
        self.path, self.result = Path(path).resolve(), result
        self.endpoints = {entry["endpoint"]: entry for entry in self["endpoints"]}
        assert not self.get("own_faults")

    def findings(self, *severities):
        return [f for f in self["findings"] if f["severity"] in severities]

    def kinds(self, *severities):
        return sorted((f["kind"], f["endpoint"]) for f in self.findings(*severities))

    def unreached(self):
        return {name: e["reason"] for name, e in self.endpoints.items() if not e["reached"]}

    def requests(self):
        return sum(self["summary"][f"{part}_requests"] for part in ("total", "setup", "cleanup"))


def report_of(command, url, *flags, output="report.json", seed=1):
    """Latency is no part of these tests, so its threshold is out of reach."""
    gate = () if "--p95-threshold" in flags else ("--p95-threshold", 60_000)
    if command == "fuzz" and "--duration" not in flags:  # the count ends it, on any machine
        flags += ("--duration", "150s", *(() if "--requests" in flags else ("--requests", 300)))
    result = rubric(command, url, "--seed", seed, "--output", output, *gate, *flags)
    assert result.code in (0, 1), result.text
    return Report(output, result)
