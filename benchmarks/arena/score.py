"""The figures of one run, from the evidence that `play` left in its folder."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import harm
from .servers import Server
from .tap import Exchange

METHODS = {"get", "put", "post", "delete", "patch", "head", "options", "trace"}


@dataclass(frozen=True)
class Score:
    operations: int
    reached: int  # operations with a 2xx
    crashed: int  # operations with a 500; 501 and 503 are often deliberate
    errors: int  # answers with a 500
    causes: Counter[str]
    lost: list[str]
    died: bool
    report: dict[str, Any] | None  # Rubric's


def score(folder: Path, server: Server) -> Score:
    def read(name: str) -> Any:
        return json.loads((folder / name).read_text(encoding="utf-8"))

    run, spec = read("run.json"), read("spec.json")
    routes = _routes(spec, server.base)
    statuses: dict[str, set[int]] = {operation: set() for operation in routes}
    wire = [Exchange(**exchange) for exchange in run["wire"]]
    for exchange in wire:
        line = f"{exchange.method} {exchange.path}"
        if operation := next((name for name, it in routes.items() if it.fullmatch(line)), None):
            statuses[operation].add(exchange.status)
    answers = [exchange.answer for exchange in wire if exchange.status == 500]
    log = (folder / "server.log").read_bytes()[slice(*run["log"])].decode(errors="replace")
    return Score(
        operations=len(statuses),
        reached=sum(any(200 <= code < 300 for code in codes) for codes in statuses.values()),
        crashed=sum(500 in codes for codes in statuses.values()),
        errors=len(answers),
        causes=Counter(server.causes(log, answers)),
        lost=harm.lost(read("before.json"), read("after.json")),
        died=run["died"],
        report=read("report.json") if (folder / "report.json").exists() else None,
    )


def _routes(spec: dict[str, Any], base: str) -> dict[str, re.Pattern[str]]:
    """A pattern for each operation's request line, `/users/me` before `/users/{id}`."""
    routes = {}
    for path in sorted(spec["paths"], key=lambda path: ["{" in part for part in path.split("/")]):
        pattern = "[^/]+".join(map(re.escape, re.split(r"\{[^}]*\}", base + path)))
        for method in METHODS.intersection(spec["paths"][path]):
            routes[f"{method.upper()} {path}"] = re.compile(f"{method.upper()} {pattern}")
    return routes
