"""The inputs that a run sent and that the server dealt with, so that a comparison can tell a fault
that is gone from one that was not looked for."""

from collections import defaultdict

from ...core.faults import blamed_field, blamed_kind, input_digest
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, counts_as_reached
from .culprit import changes

_PER_ENDPOINT, _IN_ALL = 1000, 50_000  # the systematic cases come first, and they are what repeats
_NOT_HEARD = (401, 403, 408, 429)


def probe_digest(endpoint: str, probe: str) -> str:
    """For what no single input shows: a request with no login, a race, or a check's trial."""
    return input_digest(endpoint, [probe])


class Tried:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._fields: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._size = 0

    def note(self, attempt: Attempt) -> None:
        status, endpoint = attempt.exchange.status, attempt.draft.node.endpoint
        refused = 400 <= status < 500 and status not in _NOT_HEARD
        worked = counts_as_reached(attempt)
        if not (worked or refused) or self._is_full(endpoint):
            return
        found = changes(self._dispatcher, attempt.draft)
        # Of several changes in a refused request, all but one may never have been looked at.
        alone = found if worked or len(found) == 1 else []
        digests = [input_digest(endpoint, [change]) for change in alone]
        digests += [input_digest(endpoint, found)] if found else []
        digests += [input_digest(endpoint)] if worked else []
        for digest in digests:
            self._add(endpoint, digest)
        for change in alone:
            self._fields[endpoint].add(_blamed(f"fails when {change}"))

    def note_probe(self, endpoint: str, probe: str) -> None:
        self._add(endpoint, probe_digest(endpoint, probe))

    def covers(self, endpoint: str, cause: str) -> bool:
        """Whether the input that a cause names was tried, for a cause that has no digest."""
        field, kind = _blamed(cause)
        if kind:  # shrinking cut the value down to its one odd character
            return (field, kind) in self._fields[endpoint]
        return input_digest(endpoint, [cause.partition(" when ")[2]]) in self._digests[endpoint]

    def stored(self) -> str:
        return " ".join(sorted(digest for known in self._digests.values() for digest in known))

    def _is_full(self, endpoint: str) -> bool:
        return len(self._digests[endpoint]) >= _PER_ENDPOINT or self._size >= _IN_ALL

    def _add(self, endpoint: str, digest: str) -> None:
        if digest not in self._digests[endpoint] and not self._is_full(endpoint):
            self._digests[endpoint].add(digest)
            self._size += 1


def _blamed(cause: str) -> tuple[str, str]:
    return blamed_field(cause), blamed_kind(cause)
