"""How each client is started, and what it says that it measured."""

import csv
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from servers import HERE
from trial import Trial, watch

PEERS = ("wrk", "k6", "locust")
RUBRIC = str(Path(sys.executable).with_name("rubric"))
OTHER = "other"  # the client that --against names
_OPERATIONS = {
    "get": "GET /profile",
    "traced": "GET /traced",
    "post": "POST /users$",
    "chain": "(POST /users|DELETE .*)$",
    "journey": ".",
    "team": "GET /team",
    "books": "GET /books/",
}
_JOURNEY = """
[[journeys]]
name = "sign-up"
steps = ["POST /users", "POST /users/{id}/confirm", "DELETE /users/{id}"]
"""


@dataclass(frozen=True)
class Bench:
    folder: Path
    core: int  # the clients'
    clients: tuple[str, ...]
    rounds: int
    seconds: int
    locust: str | None
    other: str | None

    def run(
        self,
        client: str,
        url: str,
        workload: str,
        connections: int,
        count: Callable[[], int] | None,
        *more: str,
    ) -> Trial:
        """A closed loop, as fast as the client can. Ends the benchmark if any request failed."""
        users, length = str(connections), f"{self.seconds}s"
        if client in ("rubric", OTHER):
            program = self.other if client == OTHER else RUBRIC
            # Knowing a DELETE, Rubric would send as many of them again, to clean up.
            alone = ["--exclude", "^DELETE"] if workload == "post" else []
            flags = "--concurrency", users, "--duration", length, *alone, *more
            return self.rubric(
                url,
                workload,
                count,
                *flags,
                program=program,
                settings=_JOURNEY if workload == "journey" else "",
            )
        arguments = {
            "wrk": ["wrk", "-t1", "-c", users, "-d", length, "-s", HERE / "wrk.lua"],
            "h2load": ["h2load", "-c1", "-m", users, "-D", str(self.seconds), f"{url}/profile"],
            "k6": ["k6", "run", "--quiet", "--address=", "-u", users, "-d", length, HERE / "k6.js"],
            "locust": [
                *(self.locust, "-f", HERE / "locustfile.py", "--headless", "--only-summary"),
                *("--csv", "locust", "-u", users, "-r", users, "-t", length, "--host", url),
            ],
        }[client] + [url + ("/traced" if workload == "traced" else "/profile")] * (client == "wrk")
        trial = self.watch(arguments, count, URL=url, WORKLOAD=workload)
        if client == "wrk" and self.result("wrk")["failed"]:  # the others exit with an error
            raise SystemExit("Some of wrk's requests failed.")
        return trial

    def rubric(
        self,
        url: str,
        workload: str,
        count: Callable[[], int] | None,
        *flags: str,
        program: str = RUBRIC,
        settings: str = "",
    ) -> Trial:
        (self.folder / "rubric.toml").write_text(settings)
        command = [program, "run", url, "--spec", HERE / "openapi.yaml"]
        command += ["--include", _OPERATIONS[workload], "--workers", "1", "--allow-self-signed"]
        command += ["--p95-threshold", "5000", "--output", "rubric.json", "--no-races", *flags]
        trial = self.watch(command, count)
        report = self.result("rubric")
        for endpoint in report["endpoints"]:
            has_body = not re.search("^DELETE|/confirm$|/items$", endpoint["endpoint"])
            if endpoint["status_2xx"] != endpoint["requests"] or report["findings"]:
                raise SystemExit(f"Not every answer to {endpoint['endpoint']} was good.")
            if has_body and endpoint["checked_pct"] != 100 and program == RUBRIC:
                raise SystemExit(f"Not every answer to {endpoint['endpoint']} was checked.")
        told = sum(report["summary"][f"{kind}_requests"] for kind in ("total", "setup", "cleanup"))
        if count and told != trial.whole.requests:
            raise SystemExit(f"Rubric counted {told:,}, and the server {trial.whole.requests:,}.")
        return trial

    def result(self, client: str) -> Any:
        """Of its last run."""
        return json.loads((self.folder / f"{client}.json").read_text())

    def p95_ms(self, client: str) -> float:
        if client == "locust":
            rows = csv.DictReader((self.folder / "locust_stats.csv").read_text().splitlines())
            return float(next(rows)["95%"])
        if client in ("rubric", OTHER):
            return self.result("rubric")["endpoints"][0]["p95_ms"]
        result = self.result(client)
        return result["p(95)"] if client == "k6" else result["p95_us"] / 1000

    def watch(self, command: list[Any], count: Callable[[], int] | None, **variables: str) -> Trial:
        """In an empty home and environment, so that no setting, proxy or key of the user's acts."""
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "K6_NO_USAGE_REPORT": "true"}
        pinned = ["taskset", "-c", str(self.core), *map(str, command)]
        return watch(pinned, self.folder, env | variables, count or (lambda: 0))
