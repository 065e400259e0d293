"""The table of journeys, whatever its format."""

from ..core.run import JourneyResult
from ..core.text import number

HEADER = ("Status", "Journey", "Started", "Completed", "Broke off", "p50 ms", "p95 ms", "p99 ms")


def figures(journey: JourneyResult) -> list[str]:
    """The cells after its status and its name."""
    counts = journey.started, journey.completed, sum(journey.broke_off.values())
    times = journey.p50_ms, journey.p95_ms, journey.p99_ms
    return [*(f"{count:,}" for count in counts), *map(number, times)]


def note(journey: JourneyResult) -> str:
    """Why it did not pass, and where it broke off. Empty if there is nothing to say."""
    places = ", ".join(f"{count:,} at {step}" for step, count in journey.broke_off.items())
    if not places or (journey.status == "FAILED" and len(journey.broke_off) == 1):
        return journey.reason  # which names the one place
    return "; ".join(filter(None, [journey.reason, f"broke off: {places}"]))
