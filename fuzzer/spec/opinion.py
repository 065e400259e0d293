"""openapi-core's opinion of a document as it was written, and of requests and responses against it.

Rubric judges by its own normalised schemas, so a second reader can catch a mistake in those. It
runs in a child process. Whatever it does there, such as recurse for ever on a loop or a pattern in
the document, costs no more than its time limit.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias
from urllib.parse import unquote

from ...core.exchange import Exchange
from ...core.operation import Operation
from .document import Document
from .files import is_url
from .nodes import DocNode, Keys, place

QUICK_SECONDS = 5.0
THOROUGH_SECONDS = 120.0
# Checking each schema and default takes openapi-core about a second a megabyte.
_SLOW_CHECKS_UP_TO = 600_000
_ANY_CHECKS_UP_TO = 20_000_000
_MORE = "--thorough runs them all"

Part: TypeAlias = Literal["request", "response"]


@dataclass(frozen=True)
class LintResult:
    warnings: tuple[str, ...] = ()
    incomplete: str = ""  # why it may have missed something


class Linter:
    def __init__(self, process: "subprocess.Popen[bytes]", thorough: bool) -> None:
        self._process = process
        self._thorough = thorough

    def review(self, document: Document) -> LintResult:
        """What it objects to, but for the places that already have a warning."""
        if document.files.size > _ANY_CHECKS_UP_TO and not self._thorough:
            return LintResult(
                incomplete=f"openapi-core's checks are left out at this size; {_MORE}."
            )
        slow = self._thorough or document.files.size <= _SLOW_CHECKS_UP_TO
        incomplete = "" if slow else f"openapi-core checked only the structure; {_MORE}."
        seconds = THOROUGH_SECONDS if self._thorough else QUICK_SECONDS
        question = json.dumps(_as_written(document) | {"slow": slow})
        try:
            output = self._process.communicate(question.encode(), seconds)[0]
        except subprocess.TimeoutExpired as late:
            output = late.output or b""
            incomplete = f"openapi-core was stopped after {seconds:g} s."
            incomplete += "" if self._thorough else " --thorough waits longer."
        answers = [json.loads(line) for line in output.split(b"\n")[:-1]]
        if self._process.returncode:
            reason = next(
                (answer["failure"] for answer in answers if "failure" in answer), "a crash"
            )
            reason = "a $ref leads nowhere" if reason.startswith("PointerToNowhere") else reason
            incomplete = f"openapi-core could not finish its checks: {reason}."
        found = [(answer["keys"], answer["message"]) for answer in answers if "keys" in answer]
        return LintResult(tuple(_new_warnings(found, document)), incomplete)


@contextmanager
def linter(*, thorough: bool = False) -> Iterator[Linter]:
    """Starts the child, which imports while this process reads the document."""
    # -P keeps the script's folder, with its own `parse` and `files`, off the import path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("lint_process.py"))]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        try:
            yield Linter(process, thorough)
        finally:
            process.kill()


def _as_written(document: Document) -> dict[str, Any]:
    """For a child process."""

    def uri(address: str) -> str:
        return address if is_url(address) else Path(address).as_uri()

    files = {uri(address): file.data for address, file in document.files.read.items()}
    return {"root": uri(document.root.address), "files": files, "dialect": document.dialect}


def _new_warnings(found: list[tuple[list[str | int], str]], document: Document) -> Iterator[str]:
    located = [(_written_at(keys, document), message) for keys, message in found]
    taken = set(document.files.mistakes)
    around = {(label, keys[:end]) for label, keys in taken for end in range(2, len(keys))}
    for node, message in located:
        label, keys = node.file.label, node.keys()
        outer: list[Keys] = [keys[:end] for end in range(1, len(keys) + 1)] or [()]
        if (label, keys) not in around and taken.isdisjoint((label, part) for part in outer):
            taken.add((label, keys))
            yield f"{place(label, keys)}: {message} (openapi-core)"


def _written_at(keys: list[str | int], document: Document) -> DocNode:
    """openapi-core's paths run through references; a warning names where the text stands."""
    node = document.refs.root
    for key in keys:
        if str(key) not in node:
            node = document.refs.follow(node)
        if isinstance(node.value, list):
            with suppress(IndexError, ValueError):
                node = node.elements()[int(key)]
        else:
            node = node[str(key)]
    return node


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
        question = json.dumps(_as_written(document) | {"disputes": list(map(_plain, disputes))})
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
