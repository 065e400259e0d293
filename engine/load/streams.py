"""Counts one streamed or generated answer."""

from collections.abc import Mapping
from itertools import pairwise

from ...core.stream import Generated, Stream, StreamTally


def count_stream(tally: StreamTally, stream: Stream, due: float, now: float) -> dict[str, float]:
    """Returns its own time for each measure, in seconds."""
    times, own = stream.times, {}
    tally.streams += 1
    tally.events += len(times)
    if times:
        gaps = [later - earlier for earlier, later in pairwise(times)]
        own = {"first_event": times[0] - due, "gap": max(gaps, default=0.0)}
        tally.first_event.record(own["first_event"])
        tally.gap.extend(gaps)
        tally.open_seconds += times[-1] - times[0]
    if not stream.is_cut:
        own["duration"] = now - due
        tally.duration.record(now - due)
    return own | (count_generated(tally, stream.generated, due) if stream.generated else {})


def count_generated(tally: StreamTally, generated: Generated, due: float) -> dict[str, float]:
    tally.answers += 1
    tally.uncounted += generated.output_tokens is None
    tally.input_tokens += generated.input_tokens or 0
    tally.output_tokens += generated.tokens
    first = generated.first_token - due if generated.first_token else None
    own = {"ttft": first, "tpot": generated.seconds_per_token}
    for measure, seconds in own.items():
        tally.times(measure).extend(() if seconds is None else (seconds,))
    return {measure: seconds for measure, seconds in own.items() if seconds is not None}


def is_good(own: Mapping[str, float], limits: Mapping[str, float]) -> bool:
    """Whether each of its times is within that measure's limit, in milliseconds."""
    return all(1000 * own.get(measure, 0.0) <= limit for measure, limit in limits.items())
