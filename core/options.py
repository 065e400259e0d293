"""Everything that a user can say about a run, after flags and settings are merged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias

from .case import Inputs, Tier
from .feed import Column, Feed
from .operation import Json
from .plan import Load, Think
from .target import Transport
from .thresholds import Threshold, overridden

# The roles that Rubric names itself. The last is that of a user for whom none is given.
ADMIN, ANONYMOUS, THROWAWAY, PLAIN_ROLE = "admin", "anonymous", "throwaway", "user"
Right: TypeAlias = Literal["yes", "own", "no"]  # "own": only with rows that the user has made


@dataclass(frozen=True)
class EndpointOptions:
    p95_ms: float | None = None
    error_rate: float | None = None
    min_success: float | None = None
    weight: float = 1.0
    params: Mapping[str, Json] = field(default_factory=dict)  # pinned, by parameter name
    body: Json = None  # pinned; an object is merged into the generated body
    access: Mapping[str, Right] = field(default_factory=dict)  # what is intended, by role
    source: str = ""  # file and line, for the message when no such endpoint exists
    thresholds: tuple[Threshold, ...] = ()
    fed: Mapping[str, Column] = field(default_factory=dict)  # by parameter or field


@dataclass(frozen=True)
class StepOptions:
    endpoint: str
    values: EndpointOptions  # its own `params`, `body` and `fed`
    think: Think  # after it


@dataclass(frozen=True)
class JourneyOptions:
    name: str
    steps: tuple[StepOptions, ...]
    weight: float = 1.0
    min_success: float = 0.9
    thresholds: tuple[Threshold, ...] = ()


class Supplied(NamedTuple):
    """A value hook."""

    name: str  # of a parameter or a field
    endpoints: frozenset[str]
    column: Column


class Limits(NamedTuple):
    """The thresholds that one endpoint must meet."""

    p95_ms: float
    error_rate: float
    min_success: float
    others: tuple[Threshold, ...] = ()


class LoginPrompt(Protocol):
    """Where a login comes from when the API needs one and none was given."""

    def ask(self, origin: str, fields: tuple[str, ...], refusal: str) -> Mapping[str, str] | None:
        """Values for these fields of LoginOptions. `refusal` says why the last answer failed."""

    def keep(self, origin: str, answer: Mapping[str, str]) -> None:
        """Called with the answer that worked."""


@dataclass(frozen=True, repr=False)
class LoginOptions:
    """How to get credentials. `target.login` is its only reader."""

    token: str | None = None
    token_header: str | None = None  # "Name: prefix {token}"
    api_key: str | None = None
    api_key_in: str | None = None  # "header:NAME", "query:NAME" or "cookie:NAME"
    cookies: tuple[tuple[str, str], ...] = ()
    username: str | None = None
    password: str | None = None
    auth: Literal["auto", "basic", "request", "oauth2"] = "auto"  # how those two are used
    login_url: str | None = None
    login_body: Mapping[str, Json] | None = None
    login_format: Literal["json", "form"] | None = None
    token_field: str | None = None  # where the answer holds the token: "data.session.id"
    csrf_url: str | None = None
    token_url: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    scope: str | None = None
    audience: str | None = None
    prompt: LoginPrompt | None = None


@dataclass(frozen=True, repr=False)
class User:
    """A line of the users file."""

    login: LoginOptions
    role: str = ""  # in lower case
    source: str = ""  # file and line


@dataclass(frozen=True)
class LlmOptions:
    provider: str = "none"
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    token_budget: int | None = None  # None is the command's own default
    timeout: float = 60.0
    cache_dir: str | None = None


@dataclass(frozen=True)
class Options:
    url: str
    spec: str | None = None
    allow_ref_origins: tuple[str, ...] = ()
    transport: Transport = Transport()
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    login: LoginOptions = LoginOptions()
    users: tuple[User, ...] = ()  # the first is the main user, whose login that is
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    exclude_tags: tuple[str, ...] = ()
    wait: float = 0.0  # seconds, for a server that is starting
    examples: tuple[str, ...] = ()  # files of recorded requests
    recorded: Mapping[str, tuple[Inputs, ...]] = field(default_factory=dict, repr=False)  # theirs
    har: str | None = None
    tiers: tuple[Tier, ...] = (Tier.HAPPY,)
    seed: int | None = None
    load: Load = Load()  # `fuzz` reads its duration and concurrency
    requests_each: int = 0  # `load.requests` is raised to give each operation this many
    workers: int | None = None
    scheduler: str | None = None
    max_rate: float | None = None  # where `capacity` stops searching
    races: bool = True
    p95_ms: float = 200.0
    error_rate: float = 0.01
    min_success: float = 0.9
    min_reach: float = 0.5
    strict: bool = False
    accepted: Mapping[str, str] = field(default_factory=dict)  # a baseline's causes, by id
    values: Mapping[str, Json] = field(default_factory=dict)  # pinned by name, in any operation
    endpoints: Mapping[str, EndpointOptions] = field(default_factory=dict)
    thresholds: tuple[Threshold, ...] = ()  # a time is for each endpoint, and a rate for all
    demanded: tuple[str, ...] = ()  # endpoints and journeys for which this command gives one
    fed: Mapping[str, Column] = field(default_factory=dict)  # by name, in any operation
    supplied: tuple[Supplied, ...] = ()
    feeds: Mapping[str, Feed] = field(default_factory=dict)
    journeys: tuple[JourneyOptions, ...] = ()
    prompt_tokens: int | None = None  # None outside a load
    max_tokens: int = 64
    otlp: str | None = field(default=None, repr=False)
    prometheus: tuple[str, int] | None = None
    allow_destructive: bool = False
    reset_target: bool = False
    journal_folder: str | None = None  # None keeps no journal that outlives the run
    rules: tuple[str, ...] = ()  # rubric files or packs
    allow_code: bool = False
    llm: LlmOptions = LlmOptions()
    diagnostics: bool = True

    def limits(self, endpoint: str = "") -> Limits:
        """An endpoint's own from the settings, or else the suite's."""
        own = self.endpoints.get(endpoint, EndpointOptions())
        general = (it for it in self.thresholds if not it.is_rate)
        p95 = [] if own.p95_ms is None else [Threshold("p95", own.p95_ms)]
        every = overridden((Threshold("p95", self.p95_ms), *general, *p95, *own.thresholds))
        return Limits(
            every[0].limit,
            self.error_rate if own.error_rate is None else own.error_rate,
            self.min_success if own.min_success is None else own.min_success,
            every[1:],
        )

    @property
    def least_rps(self) -> Threshold | None:
        return next((it for it in self.thresholds if it.is_rate), None)

    def weight(self, endpoint: str) -> float:
        return self.endpoints.get(endpoint, EndpointOptions()).weight

    def intended(self, endpoint: str) -> Mapping[str, Right]:
        return self.endpoints.get(endpoint, EndpointOptions()).access
