"""The cookies that a server sets during a timed phase, such as a load balancer's affinity.

Each connection has a jar of its own. The standard library's takes longer for one request than the
whole fast path does for five.
"""

import math
import re
import time
from collections.abc import Collection, Iterable
from email.utils import mktime_tz, parsedate_tz

_MOST_BYTES = 4096  # servers refuse a Cookie header much longer than this
_PAIR = re.compile(r"([!#-'*+\-.0-9A-Z^-z|~]+)\s*=\s*([ -:<-~]*)")


class CookieJar:
    __slots__ = ("_ends", "_first_end", "_header", "_values")

    def __init__(self) -> None:
        self._values: dict[tuple[str, str], str] = {}  # by name and path
        self._ends: dict[tuple[str, str], float] = {}
        self._first_end = math.inf
        self._header: bytes | None = b""

    def store(self, set_cookie: str, target: str, but: Collection[str] = ()) -> None:
        """Takes a Set-Cookie value in answer to `target`, unless `but` has its name."""
        pair, *rest = set_cookie.split(";")
        match = _PAIR.fullmatch(pair.strip())
        if not match or match[1] in but:
            return
        parts = (part.partition("=") for part in rest)
        attributes = {name.strip().lower(): value.strip() for name, _, value in parts}
        path = attributes.get("path", "")
        if not path.startswith("/"):
            path = target.partition("?")[0].rpartition("/")[0] or "/"
        values = {**self._values, (match[1], path): match[2]}
        if sum(len(name) + len(text) + 3 for (name, _), text in values.items()) <= _MOST_BYTES:
            self._values, self._ends[match[1], path] = values, _end(attributes)
            self._expire()

    def for_any_path(self) -> bytes | None:
        """The Cookie header's value, or None where that depends on the request's path."""
        if self._first_end < math.inf and self._first_end <= time.time():
            self._expire()
        return self._header

    def pairs(self, target: str) -> list[tuple[str, str]]:
        self.for_any_path()
        path = target.partition("?")[0]
        return [
            (name, value)
            for (name, scope), value in self._values.items()
            if path == scope or path.startswith(scope.rstrip("/") + "/")
        ]

    def _expire(self) -> None:
        for key in [key for key, end in self._ends.items() if end <= time.time()]:
            del self._values[key], self._ends[key]
        self._first_end = min(self._ends.values(), default=math.inf)
        pairs = [(name, value) for (name, scope), value in self._values.items() if scope == "/"]
        self._header = header_of(pairs) if len(pairs) == len(self._values) else None


def header_of(pairs: Iterable[tuple[str, str]]) -> bytes:
    return "; ".join(map("=".join, pairs)).encode()


def _end(attributes: dict[str, str]) -> float:
    if re.fullmatch(r"-?[0-9]{1,12}", attributes.get("max-age", "")):
        return time.time() + int(attributes["max-age"])
    date = parsedate_tz(attributes.get("expires", ""))
    return mktime_tz(date) if date and date[0] <= 9999 else math.inf
