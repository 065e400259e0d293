"""Whether an answer shows that a request worked."""

from .draft import Attempt


def counts_as_reached(attempt: Attempt) -> bool:
    """A redirect to a login page is a refusal in all but its status."""
    exchange = attempt.exchange
    location = exchange.headers.get("location", "").lower()
    turned_away = exchange.status >= 300 and any(w in location for w in ("login", "signin"))
    return exchange.ok and not turned_away
