"""How a run tells its caller what it is doing, and how the caller stops it."""

from dataclasses import dataclass
from typing import Literal

from .exchange import Exchange
from .tally import Tally

Purpose = Literal["set-up", "measured", "clean-up"]


@dataclass(frozen=True)
class ProgressRow:
    endpoint: str
    rps: float
    p95_ms: float | None
    status_2xx: int
    status_4xx: int
    status_5xx: int
    total: int


@dataclass(frozen=True)
class Progress:
    phase: str  # "set-up", "load", "fuzz", "shrink", "clean-up", ...
    share: float | None = None  # from 0 to 1, where it is known
    detail: str = ""
    rows: tuple[ProgressRow, ...] = ()


@dataclass(frozen=True)
class Sent:
    exchange: Exchange
    endpoint: str  # empty for a request that is of no operation
    purpose: Purpose


class Watcher:
    """The one stream that every output reads. Nothing in it is redacted: a sink does that."""

    def sent(self, sent: Sent) -> None:
        """Each exchange outside the timed phase."""

    def counted(self, tally: Tally) -> None:
        """What the phase has measured so far, whenever more arrives."""

    def progress(self, progress: Progress) -> None:
        """Called a few times a second."""

    def note(self, text: str) -> None:
        """A line that stays on the screen, such as the seed."""


class Watchers(Watcher):
    def __init__(self, *watchers: Watcher) -> None:
        self._watchers = watchers

    def sent(self, sent: Sent) -> None:
        for watcher in self._watchers:
            watcher.sent(sent)

    def counted(self, tally: Tally) -> None:
        for watcher in self._watchers:
            watcher.counted(tally)

    def progress(self, progress: Progress) -> None:
        for watcher in self._watchers:
            watcher.progress(progress)

    def note(self, text: str) -> None:
        for watcher in self._watchers:
            watcher.note(text)


@dataclass
class Stop:
    """Set from a signal handler, and polled."""

    requested: bool = False  # stop sending, clean up, and return what there is
    forced: bool = False  # skip the clean-up too
