"""The cookies that a server sets during a timed phase, such as a load balancer's affinity.

All of a shard's connections share them, as they share the run's one account. The standard
library's jar takes longer for one request than the whole fast path does for five.
"""

import math
import re
import time
from email.utils import mktime_tz, parsedate_tz

_MOST_BYTES = 4096  # servers refuse a Cookie header much longer than this
_PAIR = re.compile(r"([!#-'*+\-.0-9A-Z^-z|~]+)\s*=\s*([ -:<-~]*)")


class CookieJar:
    def __init__(self) -> None:
        self._values: dict[tuple[str, str], str] = {}  # by name and path
        self._ends: dict[tuple[str, str], float] = {}

    def store(self, set_cookie: str, target: str) -> bool:
        """Takes a Set-Cookie value in answer to `target`, and says whether anything changed."""
        pair, *rest = set_cookie.split(";")
        match = _PAIR.fullmatch(pair.strip())
        if not match:
            return False
        parts = (part.partition("=") for part in rest)
        attributes = {name.strip().lower(): value.strip() for name, _, value in parts}
        path = attributes.get("path", "")
        if not path.startswith("/"):
            path = target.partition("?")[0].rpartition("/")[0] or "/"
        key, value, end = (match[1], path), match[2], _end(attributes)
        if end <= time.time():
            self._ends.pop(key, None)
            return self._values.pop(key, None) is not None
        values = {**self._values, key: value}
        if sum(len(name) + len(text) + 3 for (name, _), text in values.items()) > _MOST_BYTES:
            return False
        changed = values != self._values
        self._values, self._ends[key] = values, end
        return changed

    def expire(self) -> bool:
        """Drops the cookies whose time is up, and says whether there were any."""
        ended = [key for key, end in self._ends.items() if end <= time.time()]
        for key in ended:
            del self._values[key], self._ends[key]
        return bool(ended)

    def pairs(self, target: str) -> list[tuple[str, str]]:
        path = target.partition("?")[0]
        return [
            (name, value)
            for (name, scope), value in self._values.items()
            if path == scope or path.startswith(scope.rstrip("/") + "/")
        ]


def _end(attributes: dict[str, str]) -> float:
    if re.fullmatch(r"-?[0-9]{1,12}", attributes.get("max-age", "")):
        return time.time() + int(attributes["max-age"])
    date = parsedate_tz(attributes.get("expires", ""))
    return mktime_tz(date) if date and date[0] <= 9999 else math.inf
