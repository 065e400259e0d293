"""What one streamed answer showed, and what all of an endpoint's did."""

import re
from array import array
from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias

import orjson

from .histogram import Histogram
from .operation import Json

Framing: TypeAlias = Literal["", "sse", "lines"]

_LINES = re.compile(r"application/(x-)?(ndjson|jsonl|json-?lines|stream\+json)")


def framing_of(content_type: str) -> Framing:
    """How a media type parts its events. Empty if it has none."""
    bare = content_type.partition(";")[0].strip().lower()
    return "sse" if bare == "text/event-stream" else "lines" if _LINES.fullmatch(bare) else ""


def json_object(data: bytes) -> dict[str, Json]:
    """Empty if it is anything else."""
    try:
        value = orjson.loads(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def first_choice(event: dict[str, Json]) -> dict[str, Json]:
    choices = event.get("choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    return first if isinstance(first, dict) else {}


def is_error_event(data: bytes, name: bytes = b"") -> bool:
    """For an event of that name, or for a model's whole answer."""
    if name == b"error":
        return True
    event = json_object(data) if b"error" in data or b"failed" in data else {}
    kinds = event.get("type"), event.get("object"), first_choice(event).get("finish_reason")
    return bool(event.get("error")) or "error" in kinds or "response.failed" in kinds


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
    began: float = 0.0  # when its head came

    @property
    def answered(self) -> float:
        """Until when its latency runs. One that has nothing to tell has answered by opening."""
        return self.times[0] if self.times else self.began


@dataclass(slots=True)
class StreamTally:
    """Of successes alone. A wait that the end of a stream cut short counts as long as it was."""

    first_event: Histogram = field(default_factory=Histogram)
    gap: Histogram = field(default_factory=Histogram)
    duration: Histogram = field(default_factory=Histogram)  # of those that the server ended
    cut: Histogram = field(default_factory=Histogram)  # how long the others had been open
    ttft: Histogram = field(default_factory=Histogram)
    tpot: Histogram = field(default_factory=Histogram)
    streams: int = 0
    events: int = 0
    later_events: int = 0  # after each one's first
    open_seconds: float = 0.0  # from each one's first event on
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
        if measure == "duration" and self.cut.count and (times.count or self.answers):
            times = Histogram()  # such a stream is meant to end
            times.merge(self.duration)
            times.merge(self.cut)
        return times

    @property
    def events_per_s(self) -> float | None:
        """In one stream."""
        return self.later_events / self.open_seconds if self.open_seconds else None

    @property
    def tokens_per_s(self) -> float | None:
        """In all answers together."""
        return self.output_tokens / self.until if self.answers and self.until else None
