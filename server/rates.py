"""A limit on each key's rate. A minute's allowance may be used at once, and comes back evenly."""

import math
import threading
import time

from .access import Key, RefusedError

WORKSPACE_RATE = 6000  # a minute, where the operator names none
_MOST_REMEMBERED = 10_000


class Rates:
    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._busy_until: dict[str, float] = {}  # when each one's allowance is whole again
        self._lock = threading.Lock()

    def spend(self, key: Key | None, client: str = "") -> None:
        """With no key, the client's address is what is limited. Raises RefusedError."""
        is_servers_own = key is not None and key.org is None
        limits = (
            self._limit or (None if is_servers_own else WORKSPACE_RATE),
            key.rate if key else None,
        )
        rate = min(filter(None, limits), default=None)
        if rate is None:
            return
        who, now = key.id if key else f"from {client}", time.monotonic()
        with self._lock:
            if len(self._busy_until) > _MOST_REMEMBERED:
                self._busy_until = {k: at for k, at in self._busy_until.items() if at > now}
            ahead = max(self._busy_until.get(who, now) - now, 0) + 60 / rate
            if (wait := round(ahead - 60, 6)) <= 0:
                self._busy_until[who] = now + ahead
                return
        seconds = math.ceil(wait)
        message = f"That is over the limit of {rate:,} requests a minute."
        raise RefusedError(429, message, f"Wait {seconds} s.", {"Retry-After": str(seconds)})
