"""One request as it travels, and what came back."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from .case import ABSENT
from .operation import Json
from .stream import Stream

MAX_BODY_BYTES = 10 * 1024 * 1024
MAX_HEADER_BYTES = 256 * 1024
GONE = (404, 410)


@dataclass(frozen=True, slots=True)
class Request:
    """Holds no credentials, Host or Content-Length: the sender adds those."""

    method: str
    target: str  # the raw path and query, already percent-encoded
    headers: tuple[tuple[str, str], ...] = ()  # values travel as Latin-1
    body: bytes | None = None


class Failure(StrEnum):
    TIMEOUT = "timeout"
    DROPPED = "dropped"  # closed or reset before a whole answer
    GARBLED = "garbled"  # not HTTP, or past a limit
    REFUSED = "refused"  # no connection could be made
    UNSENT = "unsent"  # never left this machine, and the target is not to blame


Outcome: TypeAlias = int | Failure  # a status, or why there was none


def is_error(outcome: Outcome) -> bool:
    return not isinstance(outcome, int) or outcome >= 500


def is_down(outcome: Outcome) -> bool:
    """Whether it is what any request gets while the server is gone, directly or by a gateway."""
    return outcome in (Failure.REFUSED, Failure.DROPPED, 502, 503, 504)


@dataclass(slots=True)
class Exchange:
    """Times are seconds on one monotonic clock."""

    request: Request
    status: int = 0  # 0 with a failure
    headers: Mapping[str, str] = field(default_factory=dict)  # lower-case names, repeats joined
    body: bytes = b""  # decompressed
    cut: bool = False  # `body` is only the start of what was sent
    failure: Failure | None = None
    detail: str = ""  # the failure in words
    due: float = 0.0
    sent: float = 0.0
    first_byte: float = 0.0
    done: float = 0.0
    stream: Stream | None = None  # `body` is then the text of its events
    trace: str = ""  # the ID in its `traceparent`
    hooked: Request | None = None  # as hooks left it, credentials included, outside the timed phase

    @property
    def outcome(self) -> Outcome:
        return self.failure or self.status

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 400

    @property
    def latency_ms(self) -> float:
        """A stream's runs to its first event, since it may have no end."""
        return (((self.stream and self.stream.answered) or self.done) - self.due) * 1000

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def arrived(self) -> bool:
        """Whether the server may have seen the request."""
        return self.failure not in (Failure.REFUSED, Failure.UNSENT)

    def json(self) -> Json:
        """The parsed body, or ABSENT when it is not JSON. One stored row with bytes that are not
        UTF-8 must not hide the rest of its list."""
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(self.body.decode("utf-8-sig", "replace"))
        return ABSENT
