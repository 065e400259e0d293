"""What one streamed answer showed, and what all of an endpoint's did."""

import re
from array import array
from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias

from .histogram import Histogram

Framing: TypeAlias = Literal["", "sse", "lines"]

_LINES = re.compile(r"application/(x-)?(ndjson|jsonl|json-?lines|stream\+json)")


def framing_of(content_type: str) -> Framing:
    """How a media type parts its events. Empty if it has none."""
    bare = content_type.partition(";")[0].strip().lower()
    return "sse" if bare == "text/event-stream" else "lines" if _LINES.fullmatch(bare) else ""


@dataclass(slots=True)
class Generated:
    """A language model's answer. Times are on the exchange's clock."""

    first_token: float = 0.0  # 0 unless it was streamed
    last_token: float = 0.0
    pieces: int = 0  # events that held text
    input_tokens: int | None = None  # these two by the server's own count
    output_tokens: int | None = None

    @property
    def tokens(self) -> int:
        return self.pieces if self.output_tokens is None else self.output_tokens

    @property
    def seconds_per_token(self) -> float | None:
        """After the first."""
        is_timed = self.pieces > 1 and self.tokens > 1
        return (self.last_token - self.first_token) / (self.tokens - 1) if is_timed else None


@dataclass(slots=True)
class Stream:
    framing: Framing
    times: "array[float]" = field(default_factory=lambda: array("d"))  # of each event
    events: list[tuple[bytes, bytes, bytes]] = field(default_factory=list)  # name, ID and data
    is_cut: bool = False  # Rubric stopped reading, and the server had not ended it
    generated: Generated | None = None


@dataclass(slots=True)
class StreamTally:
    """Of successes alone, but for `requests`."""

    first_event: Histogram = field(default_factory=Histogram)
    gap: Histogram = field(default_factory=Histogram)
    duration: Histogram = field(default_factory=Histogram)  # of those that the server ended
    ttft: Histogram = field(default_factory=Histogram)
    tpot: Histogram = field(default_factory=Histogram)
    streams: int = 0
    events: int = 0
    open_seconds: float = 0.0  # from each one's first event to its last
    answers: int = 0  # of a model, streamed or not
    uncounted: int = 0  # of those: with no usage figures, so that each event stands for a token
    input_tokens: int = 0
    output_tokens: int = 0
    good: int = 0  # happy requests that were within every limit
    until: float = 0.0  # the second of the phase in which the last one ended

    def merge(self, other: "StreamTally") -> None:
        until = max(self.until, other.until)
        for name in (it.name for it in fields(self)):
            own, theirs = getattr(self, name), getattr(other, name)
            if isinstance(own, Histogram):
                own.merge(theirs)
            else:
                setattr(self, name, own + theirs)
        self.until = until

    def times(self, measure: str) -> Histogram:
        """Those that a threshold of this measure limits."""
        times: Histogram = getattr(self, measure)
        return times

    @property
    def events_per_s(self) -> float | None:
        """In one stream."""
        return self.gap.count / self.open_seconds if self.open_seconds else None

    @property
    def tokens_per_s(self) -> float | None:
        """In all answers together."""
        return self.output_tokens / self.until if self.answers and self.until else None
