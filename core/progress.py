"""How a run tells its caller what it is doing, and how the caller stops it."""

from dataclasses import dataclass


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


class Watcher:
    """Hears nothing; a display overrides it."""

    def progress(self, progress: Progress) -> None:
        """Called a few times a second."""

    def note(self, text: str) -> None:
        """A line that stays on the screen, such as the seed."""


@dataclass
class Stop:
    """Set from a signal handler, and polled."""

    requested: bool = False  # stop sending, clean up, and return what there is
    forced: bool = False  # skip the clean-up too
