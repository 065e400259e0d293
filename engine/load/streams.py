"""Counts one streamed or generated answer."""

from collections.abc import Mapping
from itertools import pairwise

from ...core.stream import Generated, Stream, StreamTally


def count_stream(tally: StreamTally, stream: Stream, due: float, now: float) -> dict[str, float]:
    """Returns its own time for each measure, in seconds."""
    times = stream.times
    tally.streams += 1
    tally.events += len(times)
    tally.later_events += max(0, len(times) - 1)
    gaps = [later - earlier for earlier, later in pairwise(times)]
    if stream.is_cut and times and now - times[-1] > max(gaps, default=0.0):
        gaps.append(now - times[-1])  # heartbeats alone have kept it open
    first = times[0] if times else now
    own = {"first_event": first - due, "gap": max(gaps, default=0.0), "duration": now - due}
    tally.first_event.record(own["first_event"])
    tally.gap.extend(gaps)
    tally.open_seconds += sum(gaps) if times else now - stream.began
    (tally.cut if stream.is_cut else tally.duration).record(now - due)
    if stream.generated:
        count_generated(tally, stream.generated)
        own["ttft"] = (stream.generated.first_token or now) - due
        tally.ttft.record(own["ttft"])
        if (each := stream.generated.seconds_per_token) is not None:
            own["tpot"] = each
            tally.tpot.record(each)
    return own


def count_generated(tally: StreamTally, generated: Generated) -> None:
    tally.answers += 1
    tally.uncounted += generated.output_tokens is None
    tally.input_tokens += generated.input_tokens or 0
    tally.output_tokens += generated.tokens


def is_good(own: Mapping[str, float], limits: Mapping[str, float]) -> bool:
    """Whether each of its times is within that measure's limit, in milliseconds."""
    return all(1000 * own.get(measure, 0.0) <= limit for measure, limit in limits.items())
