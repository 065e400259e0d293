"""Every setting, under the one name that flags, settings files and the Python API share.

A field's description finishes the sentence "Give ...", and is the remedy for a bad value. The
value of a field with `repr=False` is never shown.
"""

import difflib
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import to_jsonable_python

from . import typed_values as typed
from .case import Spot, Tier
from .errors import UsageError
from .feed import Draw
from .options import Right

_COUNT = "a whole number, 1 or more"
_TIME = "a time, such as 30s, 500ms or 2m"
_RATE = "a number of requests a second, above 0"
_P95 = "milliseconds above 0, such as 200"
_SHARE = "a share from 0 to 1, such as 0.01 or 1%"
_LEAST_SHARE = "a share from 0 to 1, such as 0.9 or 90%"
_REGEX = "a regular expression, such as '^GET /users'"
_SWITCH = "true or false"
_PATH = "a file's path"
_URL = "a URL"
_TEXT = "text in quotes"
_TABLE = "a table of names and values"
_THINK = "a time or a range, such as 200ms or 1s-3s"
_THRESHOLD = (
    "a percentile, max or mean below some milliseconds, or rps above a rate: 'p99<500', 'rps>200'"
)
_FEEDS = 'each name one of { csv = "FILE", column = "NAME" }, { range = [1, 9] } or { one_of = [] }'


def _json_text(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


# TOML has dates and times, which travel as their ISO text.
Pinned: TypeAlias = Annotated[Any, BeforeValidator(to_jsonable_python)]
Provider: TypeAlias = Annotated[Literal["groq", "openai", "anthropic", "none"], typed.Lower]


def _give(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


def _secret(description: str, default: Any = None) -> Any:
    return Field(default, description=description, repr=False)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class FeedSettings(_Table):
    csv: typed.Text | None = _give("a CSV file's path")
    column: typed.Text | None = _give("a name from the file's first line")
    range: Annotated[tuple[typed.Whole, typed.Whole], AfterValidator(typed.rising)] | None = _give(
        "the first and the last whole number, such as [1, 10000]"
    )
    one_of: Annotated[list[Pinned], Field(min_length=1)] | None = _secret("a list of values")
    words: Annotated[typed.Count, Field(le=1_000_000)] | None = _give(
        "a number of words, up to a million"
    )
    draw: Annotated[Draw, typed.Lower] | None = _give("turn, random, skewed or once")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.csv, self.range, self.one_of, self.words))) != 1 or (
            self.column and not self.csv
        ):
            raise ValueError("not one source")
        return self


class StepSettings(_Table):
    endpoint: typed.Text = _give('a method and a path, such as "POST /carts"', ...)
    params: dict[str, Pinned] = _give(_TABLE, {})
    body: Pinned = _give("a value that JSON can hold")
    feeds: dict[str, FeedSettings] = _secret(_FEEDS, {})
    think: typed.Think | None = _give(_THINK)


def _steps(value: Any) -> Any:
    return [{"endpoint": it} if isinstance(it, str) else it for it in typed.listed(value)]


class JourneySettings(_Table):
    name: typed.Text = _give(_TEXT, ...)
    steps: Annotated[list[StepSettings], Field(min_length=1), BeforeValidator(_steps)] = _give(
        'a list of endpoints, such as ["POST /carts", "GET /carts/{id}"]', ...
    )
    weight: typed.Number = _give("a number above 0", 1.0)
    think: typed.Think | None = _give(_THINK)
    threshold: typed.Thresholds = _give(_THRESHOLD, ())
    min_success: typed.Share | None = _give(_LEAST_SHARE)


class EndpointSettings(_Table):
    threshold: typed.Thresholds = _give(_THRESHOLD, ())
    feeds: dict[str, FeedSettings] = _secret(_FEEDS, {})
    p95_threshold: typed.Millis | None = _give(_P95)
    error_rate: typed.Share | None = _give(_SHARE)
    min_success: typed.Share | None = _give(_LEAST_SHARE)
    weight: typed.Number = _give("a number above 0; `exclude` leaves an endpoint out", 1.0)
    params: dict[str, Pinned] = _give(_TABLE, {})
    body: Pinned = _give("a value that JSON can hold")
    access: dict[str, Annotated[Right, typed.Lower]] = _give(
        'yes, own or no for each role, such as { admin = "yes", user = "own" }', {}
    )


class Settings(_Table):
    url: typed.Text | None = _secret(_URL)
    spec: typed.Text | None = _give("a file's path or a URL")
    allow_ref_origin: typed.Texts = _give("an origin, such as https://example.com", ())
    include: typed.Patterns = _give(_REGEX, ())
    exclude: typed.Patterns = _give(_REGEX, ())
    tag: typed.Texts = _give("one of the document's tags", ())
    exclude_tag: typed.Texts = _give("one of the document's tags", ())
    examples: typed.Texts = _give("a HAR, a Postman collection or a file of curl commands", ())
    hooks: typed.Text | None = _give("a Python file's path")
    tier: typed.Tiers = _give("happy_path, edge_cases, malformed or all", (Tier.HAPPY,))
    seed: Annotated[typed.Whole, Field(ge=0, lt=2**63)] | None = _give("a whole number, 0 or more")
    values: dict[str, Pinned] = _give(_TABLE, {})
    feeds: dict[str, FeedSettings] = _secret(_FEEDS, {})
    journeys: tuple[JourneySettings, ...] = _secret("a table headed [[journeys]] for each", ())
    journey: typed.Texts = _give("the name of one of the [[journeys]], or none", ())
    endpoints: dict[str, EndpointSettings] = _give('a table such as [endpoints."GET /users"]', {})
    allow_destructive: bool = _give(_SWITCH, False)
    reset_target: bool = _give(_SWITCH, False)

    requests: typed.Count | None = _give(_COUNT)
    duration: typed.Seconds | None = _give(_TIME)
    concurrency: typed.Count = _give(_COUNT, 20)
    rate: typed.Number | None = _give(_RATE)
    arrival: Annotated[Literal["constant", "poisson"], typed.Lower] = _give(
        "constant or poisson", "constant"
    )
    ramp: typed.Delay = _give(_TIME, 0.0)
    stages: typed.Stages = _give("a time and a level, such as 30s:100", ())
    stage_level: Literal["rate", "concurrency"] = _give("rate or concurrency", "rate")
    warmup: typed.Delay = _give(_TIME, 0.0)
    think: typed.Think = _give(_THINK, (0.0, 0.0))
    stream_time: typed.Seconds | None = _give(_TIME)
    prompt_tokens: Annotated[typed.Count, Field(le=1_000_000)] = _give("1 to a million", 64)
    max_tokens: typed.Count = _give(_COUNT, 64)
    stop_on_breach: bool = _give(_SWITCH, False)
    max_rate: typed.Number | None = _give(_RATE)
    races: bool = _give(_SWITCH, True)
    workers: Annotated[typed.Count, Field(le=256)] | None = _give("a whole number from 1 to 256")
    scheduler: typed.Text | None = _give("a Dask scheduler's address")

    p95_threshold: typed.Millis = _give(_P95, 200.0)
    threshold: typed.Thresholds = _give(_THRESHOLD, ())
    error_rate: typed.Share = _give(_SHARE, 0.01)
    min_success: typed.Share = _give(_LEAST_SHARE, 0.9)
    min_reach: typed.Share = _give(_LEAST_SHARE, 0.5)
    strict: bool = _give(_SWITCH, False)
    rules: typed.Texts = _give("a rubric file or a pack", ())
    allow_code: bool = _give(_SWITCH, False)
    baseline: typed.Text | None = _give("a baseline file, a JSON report or a run's id")
    tolerance: typed.Share | None = _give("a share from 0 to 1, such as 0.1 or 10%")

    timeout: typed.Seconds = _give("seconds above 0, such as 10", 10.0)
    wait: typed.Delay = _give(_TIME, 0.0)
    allow_self_signed: bool = _give(_SWITCH, False)
    ca_file: typed.Text | None = _give(_PATH)
    client_cert: typed.Text | None = _give(_PATH)
    client_key: typed.Text | None = _give(_PATH)
    http2: bool = _give(_SWITCH, False)
    proxy: typed.Text | None = _secret(_URL)
    resolve: typed.Resolved = _give("HOST:PORT:ADDRESS, such as shop.test:443:127.0.0.1", ())

    headers: typed.Headers = _secret(
        "'Name: value' on one line, in Latin-1. Content-Length and Transfer-Encoding are Rubric's",
        (),
    )
    cookies: typed.Cookies = _secret("name=value on one line", ())
    token: typed.Token | None = _secret("the token on one line, in Latin-1")
    token_header: typed.TokenHeader | None = _secret("a form like 'Authorization: Token {token}'")
    api_key: typed.Token | None = _secret("the key on one line, in Latin-1")
    api_key_in: typed.KeyPlace | None = _give("header:NAME, query:NAME or cookie:NAME")
    username: typed.Text | None = _secret(_TEXT)
    password: str | None = _secret(_TEXT)
    users: typed.Text | None = _give("a CSV file's path")
    auth: Literal["auto", "basic", "request", "oauth2"] = _give(
        "auto, basic, request or oauth2", "auto"
    )
    login_url: typed.Text | None = _give("a path or a URL")
    login_body: Annotated[dict[str, Pinned], BeforeValidator(_json_text)] | None = _secret(
        """a JSON object, such as '{"email": "{username}", "secret": "{password}"}'"""
    )
    login_format: Literal["json", "form"] | None = _give("json or form")
    token_field: typed.Text | None = _give("a field of the answer, such as data.token")
    csrf_url: typed.Text | None = _give("a path, such as /csrf")
    token_url: typed.Text | None = _give("a path or a URL")
    client_id: typed.Text | None = _secret(_TEXT)
    client_secret: typed.Text | None = _secret(_TEXT)
    scope: typed.Text | None = _give("scopes, with spaces between them")
    audience: typed.Text | None = _give("the API's name at the token server")

    provider: Provider = _give("groq, openai, anthropic or none", "none")
    diagnostics: bool = _give(_SWITCH, True)
    llm_token_budget: typed.Count | None = _give("a number of tokens, 1 or more")
    llm_timeout: typed.Seconds = _give("seconds above 0, such as 60", 60.0)
    llm_cache_dir: typed.Text | None = _give("a folder, or none")
    groq_api_key: typed.Token | None = _secret(_TEXT)
    groq_model: typed.Text | None = _give(_TEXT)
    groq_base_url: typed.Text | None = _give(_URL)
    openai_api_key: typed.Token | None = _secret(_TEXT)
    openai_model: typed.Text | None = _give(_TEXT)
    openai_base_url: typed.Text | None = _give(_URL)
    anthropic_api_key: typed.Token | None = _secret(_TEXT)
    anthropic_model: typed.Text | None = _give(_TEXT)
    anthropic_base_url: typed.Text | None = _give(_URL)

    registry: typed.Text | None = _give("a pack registry's host")
    registry_key: typed.Token | None = _secret(_TEXT)

    otlp: typed.HttpUrl | None = _secret("a collector's URL, such as http://localhost:4318")
    prometheus: typed.Listening | None = _give("a port, or an address and a port: 0.0.0.0:9464")
    trace: bool = _give(_SWITCH, False)

    save: bool = _give(_SWITCH, True)
    output: typed.Text | None = _give(_PATH)
    html: typed.Text | None = _give(_PATH)
    junit: typed.Text | None = _give(_PATH)
    markdown: typed.Text | None = _give(_PATH)
    har: typed.Text | None = _give(_PATH)
    write_baseline: typed.Text | None = _give(_PATH)


_INNER: dict[str, type[_Table]] = {
    "endpoints": EndpointSettings,
    "feeds": FeedSettings,
    "journeys": JourneySettings,
    "steps": StepSettings,
}


def parse_settings(values: Mapping[str, Any], name_of: Callable[[Spot], str]) -> Settings:
    """`name_of` says a key as the user wrote it: `--rate`, or `rate (rubric.toml, line 3)`."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
    place, depth, fields = problem["loc"], 0, Settings.model_fields
    while place[depth] in _INNER and len(place) > depth + 2:
        fields, depth = _INNER[str(place[depth])].model_fields, depth + 2
    spot, key = place[: depth + 1], str(place[depth])
    if problem["type"] == "extra_forbidden":
        raise unknown_setting(name_of(spot), key, fields)
    remedy = f"Give {fields[key].description}."
    if problem["type"] == "missing" and spot == place:
        raise UsageError(f"Missing {name_of(spot)}.", remedy)
    given = problem["input"] if len(place) > 1 else values[key]
    shown = f": {given!r}" if fields[key].repr else ""
    raise UsageError(f"Bad value for {name_of(place if key == 'feeds' else spot)}{shown}.", remedy)


def unknown_setting(name: str, key: str, known: Iterable[str]) -> UsageError:
    close = difflib.get_close_matches(key, list(known), n=1, cutoff=0.55)
    hint = f"Did you mean {close[0]}?" if close else "Settings have the names of the flags."
    return UsageError(f"Unknown setting {name}.", hint)
