"""The pauses that a server asks for. One endpoint's limit holds up no other."""

import contextlib
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from ..core.exchange import Exchange

LONGEST = 60.0  # seconds that are waited at a time, whatever is asked
_FIRST_BACKOFF = 0.25  # seconds, doubled each time, where a 429 names no time
_BACKOFFS = 4
_ALL = ""  # in place of an endpoint


class Pauses:
    def __init__(self) -> None:
        self.count = 0
        self.asked = 0.0  # seconds, in all the pauses that held up every endpoint
        self.since: dict[str, float] = {}  # endpoints whose latest answers were all 429
        self._until: dict[str, float] = {}  # by endpoint
        self._spent: set[str] = set()  # of those, the ones that were asked to last longer
        self._last: str | None = None  # the latest answer's endpoint, if it asked for a pause

    def note(self, endpoint: str, exchange: Exchange, tries: int) -> float | None:
        """Returns the seconds that an answer asks for. None if it should not be sent again."""
        if exchange.status == 429:
            self.since.setdefault(endpoint, time.monotonic())
        else:
            self.since.pop(endpoint, None)
        seconds = _asked(exchange, tries)
        if seconds is None:
            self._last = None
            return None
        self.count += 1
        # The limit is the whole server's if the answer before was another endpoint's 429.
        name = endpoint if self._last in (None, endpoint) else _ALL
        until = time.monotonic() + min(seconds, LONGEST)
        self._last, self._until[name] = endpoint, max(self._until.get(name, 0), until)
        if name == _ALL:
            self.asked += seconds
        if seconds > LONGEST:
            self._spent.add(name)
        return seconds

    def left(self, endpoint: str = _ALL) -> float:
        until = max(self._until.get(name, 0.0) for name in (endpoint, _ALL))
        return max(0.0, until - time.monotonic())

    def lift_longest(self) -> None:
        """Ends the pauses that were cut short, since waiting them out would change nothing."""
        while self._spent:
            del self._until[self._spent.pop()]


def _asked(exchange: Exchange, tries: int) -> float | None:
    asked = exchange.headers.get("retry-after", "").strip()
    if exchange.status == 429 and not asked:
        return _FIRST_BACKOFF * 2.0**tries if tries < _BACKOFFS else None
    if exchange.status not in (429, 503) or not asked:
        return None
    if asked.replace(".", "", 1).isdecimal():
        return float(asked)
    with contextlib.suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds())
    return 1.0
