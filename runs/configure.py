"""Turns checked settings into the Options of one command, and refuses those that contradict."""

import math
import os
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias
from urllib.parse import unquote

from ..core.case import Tier
from ..core.errors import UsageError
from ..core.options import EndpointOptions, LlmOptions, LoginOptions, Options, User
from ..core.plan import Load, Stage
from ..core.settings import Settings
from ..core.target import HookFile, Transport
from ..rules.hook_file import load_hooks
from ..storage.text import read_text
from ..target.login.users_file import read_users
from .configure_load import Where, endpoint_name, with_load_settings

Command: TypeAlias = Literal["run", "fuzz", "capacity", "try", "replay", "cleanup"]

DEFAULT_REQUESTS = 100
DEFAULT_REQUESTS_EACH = 20
DEFAULT_SECONDS = 60.0  # the budget of `fuzz` and `capacity`
_CHAT = Path(__file__).parents[1] / "fuzzer/spec/chat-completions.yaml"  # --spec takes its name
_USERINFO = re.compile(r"^((?:https?://)?)([^/?#:]*)(?::([^/?#]*))?@", re.IGNORECASE)


def build_options(
    settings: Settings, command: Command, where: Where = lambda spot: f"the {spot[0]} option"
) -> Options:
    if settings.url is None:
        raise UsageError(
            "No URL was given.", "Name the API, such as http://localhost:8000, or set `url`."
        )
    url, login = _USERINFO.sub(r"\1", settings.url.strip()), _login(settings)
    if in_url := _USERINFO.match(settings.url.strip()):  # never left there: URLs are reported
        name, password = unquote(in_url[2]), unquote(in_url[3] or "")
        login = replace(login, username=name, password=password, auth="basic")
    users, is_chat = _users(settings, login), settings.spec == _CHAT.stem
    options = Options(
        url=url,
        spec=str(_CHAT) if is_chat else settings.spec and os.path.expanduser(settings.spec),
        allow_ref_origins=settings.allow_ref_origin,
        transport=_transport(settings),
        headers=settings.headers,
        login=users[0].login if users else login,
        users=users,
        include=settings.include or (("^POST ",) if is_chat else ()),
        exclude=settings.exclude,
        tags=settings.tag,
        exclude_tags=settings.exclude_tag,
        wait=settings.wait,
        examples=tuple(map(os.path.expanduser, settings.examples)),
        har=settings.har and os.path.expanduser(settings.har),
        tiers=settings.tier,
        seed=settings.seed,
        load=_load(settings) if command == "run" else _budget(settings, command),
        requests_each=DEFAULT_REQUESTS_EACH if command == "run" and not _ends(settings) else 0,
        workers=settings.workers,
        scheduler=settings.scheduler,
        max_rate=settings.max_rate,
        races=settings.races,
        p95_ms=settings.p95_threshold,
        error_rate=settings.error_rate,
        min_success=settings.min_success,
        min_reach=settings.min_reach,
        strict=settings.strict,
        values=settings.values,
        endpoints=_endpoints(settings, where),
        allow_destructive=settings.allow_destructive,
        reset_target=settings.reset_target,
        rules=tuple(map(os.path.expanduser, settings.rules)),
        allow_code=settings.allow_code,
        llm=build_llm_options(settings),
        diagnostics=settings.diagnostics,
        otlp=settings.otlp,
        prometheus=settings.prometheus,
    )
    if command not in ("run", "capacity", "try"):
        return options
    options = with_load_settings(options, settings, where)
    if command == "try":
        return replace(options, journeys=())
    if options.load.think[1] and options.load.paced and not options.journeys:
        raise UsageError(
            "--think and a rate both say when the next request leaves.",
            "Give only one of them. Only journeys take both.",
        )
    if options.journeys and options.tiers != (Tier.HAPPY,):
        raise UsageError(
            "Journeys send valid requests alone, and --tier asks for others.",
            "Leave --tier out, or add --journey none.",
        )
    return options


def build_llm_options(settings: Settings) -> LlmOptions:
    if settings.provider == "none":
        return LlmOptions()
    own: dict[str, Any] = {
        name: getattr(settings, f"{settings.provider}_{name}")
        for name in ("model", "base_url", "api_key")
    }
    cache = settings.llm_cache_dir
    return LlmOptions(
        settings.provider,
        token_budget=settings.llm_token_budget,
        timeout=settings.llm_timeout,
        cache_dir=None if cache in (None, "none") else os.path.expanduser(str(cache)),
        **own,
    )


def _login(settings: Settings) -> LoginOptions:
    names = {field.name for field in fields(LoginOptions)} & Settings.model_fields.keys()
    return LoginOptions(**{name: getattr(settings, name) for name in names})


def _users(settings: Settings, shared: LoginOptions) -> tuple[User, ...]:
    """Each logs in the way that the settings say, and with nothing of another's."""
    if settings.users is None:
        return ()
    headers = {name.lower() for name, _ in settings.headers}
    rivals = {
        "--token": shared.token,
        "--username": shared.username,
        "--cookie": shared.cookies or "cookie" in headers,
        "-H Authorization": "authorization" in headers,
    }
    for flag in (flag for flag, given in rivals.items() if given):
        raise UsageError(
            f"--users and {flag} both say who the user is.",
            "Put that login on the first line of the users file.",
        )
    return read_users(os.path.expanduser(settings.users), shared)


def _endpoints(settings: Settings, where: Where) -> dict[str, EndpointOptions]:
    endpoints = {}
    for name, own in settings.endpoints.items():
        source = where(("endpoints", name))
        endpoints[endpoint_name(name, source)] = EndpointOptions(
            p95_ms=own.p95_threshold,
            error_rate=own.error_rate,
            min_success=own.min_success,
            weight=own.weight,
            params=own.params,
            body=own.body,
            access={role.strip().lower(): right for role, right in own.access.items()},
            source=source,
        )
    return endpoints


def _transport(settings: Settings) -> Transport:
    if settings.client_key and not settings.client_cert:
        raise UsageError("--client-key has no certificate.", "Add --client-cert FILE.")
    if settings.trace and any(name.lower() == "traceparent" for name, _ in settings.headers):
        raise UsageError("--trace and -H both give a traceparent.", "Give only one of them.")
    proxy = settings.proxy
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    return Transport(
        timeout=settings.timeout,
        allow_self_signed=settings.allow_self_signed,
        ca_file=_pem_file("--ca-file", settings.ca_file),
        client_cert=_pem_file("--client-cert", settings.client_cert),
        client_key=_pem_file("--client-key", settings.client_key),
        http2=settings.http2,
        proxy=proxy,
        resolve=settings.resolve,
        stream_seconds=settings.stream_time,
        trace=settings.trace,
        hooks=_hook_file(settings.hooks) if settings.hooks else None,
    )


def _hook_file(path: str) -> HookFile:
    file = HookFile(os.path.expanduser(path), read_text(os.path.expanduser(path)))
    load_hooks(file)
    return file


def _pem_file(flag: str, path: str | None) -> str | None:
    if path is not None and not os.path.isfile(path := os.path.expanduser(path)):
        raise UsageError(f"{flag}: there is no file {path}.", "Give the path of a PEM file.")
    return path


def _budget(settings: Settings, command: Command) -> Load:
    return Load(
        requests=settings.requests if command == "fuzz" else None,
        duration=settings.duration or DEFAULT_SECONDS,
        concurrency=settings.concurrency,
        arrival=settings.arrival,
        warmup=settings.warmup,
    )


def _ends(settings: Settings) -> list[str]:
    """The flags that were given to say when the run ends."""
    ends = {"--requests": settings.requests, "--duration": settings.duration}
    return [flag for flag, value in (ends | {"--stage": settings.stages}).items() if value]


def _load(settings: Settings) -> Load:
    given = _ends(settings)
    if len(given) > 1:
        raise UsageError(
            f"{given[0]} and {given[1]} both say when the run ends.", "Give only one of them."
        )
    load = Load(
        requests=settings.requests if given else DEFAULT_REQUESTS,
        duration=settings.duration,
        concurrency=settings.concurrency,
        rate=settings.rate,
        arrival=settings.arrival,
        warmup=settings.warmup,
        stop_on_breach=settings.stop_on_breach,
        think=settings.think,
    )
    if settings.ramp:
        load = _ramped(load, settings.ramp)
    elif settings.stages:
        load = _staged(load, settings)
    if load.arrival == "poisson" and not (load.rate or (load.stages and load.staged == "rate")):
        raise UsageError("--arrival poisson needs a rate.", "Add --rate N.")
    return load


def _ramped(load: Load, ramp: float) -> Load:
    if load.duration is None or load.duration < ramp:
        raise UsageError(
            "--ramp is the first part of --duration.", f"Give a --duration of {ramp:g}s or more."
        )
    level = load.rate or load.concurrency
    return replace(
        load,
        duration=None,
        rate=None,
        stages=(Stage(ramp, level), Stage(load.duration - ramp, level)),
        staged="rate" if load.rate else "concurrency",
    )


def _staged(load: Load, settings: Settings) -> Load:
    if load.rate:
        raise UsageError("--rate and --stage both set the load.", "Give only one of them.")
    peak = math.ceil(max(stage.level for stage in settings.stages))
    if not peak or not sum(stage.seconds for stage in settings.stages):
        raise UsageError("These stages send nothing.", "Give a time and a level, such as 30s:100.")
    load = replace(load, stages=settings.stages, staged=settings.stage_level)
    if load.staged == "rate":
        return load
    if "concurrency" in settings.model_fields_set and peak > load.concurrency:
        raise UsageError(
            f"A stage asks for {peak} requests in flight, but --concurrency is {load.concurrency}.",
            "Raise --concurrency, or leave it out.",
        )
    return replace(load, concurrency=peak)
