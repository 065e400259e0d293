"""openapi-core's opinion of requests and responses, against the document as it was written.

Rubric judges by its own normalised schemas, so a second reader can catch a mistake in those. It
runs in a child process, so a pattern or a loop in the document costs only its time limit.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias
from urllib.parse import unquote

from ...core.exchange import Exchange
from ...core.operation import Operation
from .document import Document
from .lint import QUICK_SECONDS, as_written

Part: TypeAlias = Literal["request", "response"]


@dataclass(frozen=True)
class Dispute:
    """A part of an exchange that is said to break the document."""

    operation: Operation
    exchange: Exchange
    part: Part


@dataclass(frozen=True)
class Opinion:
    valid: bool | None = None  # None where openapi-core cannot tell
    reason: str = ""


def opinions(
    document: Document, disputes: Sequence[Dispute], seconds: float = QUICK_SECONDS
) -> list[Opinion]:
    output = b""
    if disputes and document.dialect != "2.0":  # it has no validator for Swagger 2
        command = [sys.executable, "-P", "-m", f"{__package__}.opinion_process"]
        question = json.dumps(as_written(document) | {"disputes": list(map(_plain, disputes))})
        try:
            output = subprocess.run(
                command, input=question.encode(), capture_output=True, timeout=seconds
            ).stdout
        except subprocess.TimeoutExpired as late:
            output = late.output or b""
    given = [Opinion(*json.loads(line)) for line in output.split(b"\n")[:-1]]
    return given + [Opinion()] * (len(disputes) - len(given))


def _plain(dispute: Dispute) -> dict[str, Any]:
    """Bytes travel as Latin-1, which keeps each of them."""
    exchange, request = dispute.exchange, dispute.exchange.request
    path, _, query = request.target.partition("?")
    pieces = re.split(r"\{([^}]+)\}", dispute.operation.wire_path.partition("?")[0])
    found = re.search("([^/]*)".join(map(re.escape, pieces[::2])) + "$", path)
    values = map(unquote, found.groups()) if found else ()
    body = exchange.body if dispute.part == "response" else request.body or b""
    return {
        "part": dispute.part,
        "method": request.method,
        "path": dispute.operation.path,
        "values": dict(zip(pieces[1::2], values, strict=False)),
        "query": query,
        "headers": dict(request.headers),
        "status": exchange.status,
        "media_type": exchange.headers.get("content-type", ""),
        "body": body.decode("latin-1"),
    }
