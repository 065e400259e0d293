"""Everything that a user can say about a run, after flags and settings are merged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .case import Tier
from .operation import Json
from .plan import Load
from .target import Transport


@dataclass(frozen=True)
class EndpointOptions:
    p95_ms: float | None = None
    error_rate: float | None = None
    weight: float = 1.0
    params: Mapping[str, Json] = field(default_factory=dict)  # pinned, by parameter name
    body: Json = None  # pinned; an object is merged into the generated body
    source: str = ""  # file and line, for the message when no such endpoint exists


@dataclass(frozen=True, repr=False)
class LoginOptions:
    """How to get credentials. `runs.login` is its only reader."""

    token: str | None = None


@dataclass(frozen=True)
class LlmOptions:
    provider: str = "none"
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    token_budget: int = 20_000
    cache_dir: str | None = None


@dataclass(frozen=True)
class Options:
    url: str
    spec: str | None = None
    allow_ref_origins: tuple[str, ...] = ()
    transport: Transport = Transport()
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    login: LoginOptions = LoginOptions()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    tiers: tuple[Tier, ...] = (Tier.HAPPY,)
    seed: int | None = None
    load: Load = Load()  # `fuzz` reads its duration and concurrency
    workers: int | None = None
    scheduler: str | None = None
    max_rate: float | None = None  # where `capacity` stops searching
    races: bool = True
    p95_ms: float = 200.0
    error_rate: float = 0.01
    strict: bool = False
    accepted: frozenset[str] = frozenset()  # ids of known findings, from a baseline file
    values: Mapping[str, Json] = field(default_factory=dict)  # pinned by name, in any operation
    endpoints: Mapping[str, EndpointOptions] = field(default_factory=dict)
    allow_destructive: bool = False
    reset_target: bool = False
    rules: tuple[str, ...] = ()  # rubric files or packs
    allow_code: bool = False
    llm: LlmOptions = LlmOptions()
    diagnostics: bool = True
