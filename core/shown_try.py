"""What `rubric try` has to show. All its text is redacted."""

from dataclasses import dataclass, field

from .run import SeenResponse, SentRequest


@dataclass(frozen=True)
class ShownStep:
    endpoint: str
    request: SentRequest
    response: SeenResponse | None  # None for one that was not sent
    origins: list[tuple[str, str]]  # each value's place, and where it came from
    latency_ms: float = 0.0
    user: str = ""  # where there are several


@dataclass(frozen=True)
class ShownTry:
    endpoint: str
    steps: list[ShownStep]  # the last is the operation's own
    is_fine: bool
    verdict: str
    settings: str = ""  # lines for rubric.toml
    refusals: list[str] = field(default_factory=list)  # of its other tries
    others: list[str] = field(default_factory=list)  # set-up's further requests, counted
    clean_up: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
