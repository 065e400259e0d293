"""What a check is. It sends through the run's context, and adds to the context's collector."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..context import RunContext
from ..findings.kinds import FindingKind
from ..resources.draft import Attempt, Draft, Resource
from ..trials.lab import Lab, Trial

# In their order. Lists must be at rest, and the others rest on what each role was seen to do.
Stage: TypeAlias = Literal["lists", "writes", "rights", "table"]


@dataclass(frozen=True)
class Fuzzed:
    """A fuzzed request that got its answer."""

    attempt: Attempt
    made: Resource | None
    base: Draft  # the request that it is a variation of
    usual_ms: float  # the endpoint's latency before it; 0 for its first request


@dataclass(frozen=True)
class Check:
    kind: FindingKind | None = None  # None if it finds only what any answer can show
    probe: Callable[[RunContext, Collection[str]], Awaitable[None]] | None = None  # after set-up
    follow: Callable[[RunContext, Fuzzed], Awaitable[None]] | None = None
    trials: Callable[[Lab], Iterable[Trial]] | None = None  # on fresh rows, a few at a time
    stage: Stage = "writes"  # of those
    under_load: bool = False  # `run` and `capacity` probe for it too, after their timed phase
