"""The flags that commands share. Each is the setting of its name, which also checks its value."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])


class Flag(NamedTuple):
    value: str  # what follows the flag; empty for a switch, and ends in "..." if it repeats
    help: str
    default: str = ""  # only shown: a flag that is left out must yield to the other sources


# fmt: off
PANELS = {
    "What to test": {
        "spec": Flag("FILE|URL", "An OpenAPI document, or chat-completions.", "found from the URL"),
        "include": Flag("REGEX...", "Only operations whose 'METHOD /path' matches."),
        "exclude": Flag("REGEX...", "Leave out operations that match."),
        "tag": Flag("NAME...", "Only operations with this tag."),
        "exclude_tag": Flag("NAME...", "Leave out operations with this tag."),
        "examples": Flag("FILE...", "Start from a HAR, a Postman collection or curl commands."),
        "journey": Flag("NAME...", "Send this journey of rubric.toml, or none.", "all of them"),
        "tier": Flag("TIER", "happy_path, edge_cases, malformed or all.", "happy_path"),
        "seed": Flag("N", "The same seed and document give the same cases.", "random"),
        "allow_ref_origin": Flag("ORIGIN...", "Follow the document's $refs to this origin."),
        "allow_destructive": Flag("", "Lift the guards on data that this run did not create."),
        "reset_target": Flag("", "Send POST /reset once before the run."),
    },
    "Load": {
        "requests": Flag("N", "Measured requests in all.", "20 an operation, and at least 100"),
        "duration": Flag("TIME", "Run for a time, such as 30s, instead of a count."),
        "concurrency": Flag("N", "Connections, each a user with one request in flight.", "20"),
        "rate": Flag("N", "Start N requests, or journeys, a second, whatever the server does."),
        "arrival": Flag("KIND", "Spacing at a rate: constant or poisson.", "constant"),
        "ramp": Flag("TIME", "Rise to the rate or concurrency over this part of --duration."),
        "stages": Flag("TIME:LEVEL...", "Move to a level over a time, such as 30s:100."),
        "stage_level": Flag("KIND", "What a stage's level is: rate or concurrency.", "rate"),
        "warmup": Flag("TIME", "Send for this long before measuring."),
        "think": Flag("TIME", "Each user's pause after an answer, such as 200ms or 1s-3s."),
        "stop_on_breach": Flag("", "End early once a threshold is clearly missed."),
        "stream_time": Flag("TIME", "Read an endless stream for this long.", "3s"),
        "prompt_tokens": Flag("N", "The length of each prompt for a language model.", "64"),
        "max_tokens": Flag("N", "The longest answer that it is asked for.", "64"),
        "max_rate": Flag("N", "Search no higher than this many requests a second."),
        "races": Flag("", "Look for races with simultaneous requests.", "races"),
        "workers": Flag("N", "Sending processes.", "automatic"),
        "scheduler": Flag("ADDRESS", "Send from a Dask cluster."),
    },
    "Gate": {
        "p95_threshold": Flag("MS", "Highest p95 latency, per endpoint.", "200"),
        "threshold": Flag("LIMIT...", "Such as 'p99<500', 'rps>200' or 'GET /users: max<900'."),
        "error_rate": Flag("SHARE", "Highest share of 5xx, timeouts and drops.", "0.01"),
        "min_success": Flag("SHARE", "Lowest share of valid requests that succeed.", "90%"),
        "min_reach": Flag("SHARE", "Lowest share of the operations that is tested.", "50%"),
        "strict": Flag("", "Warnings and UNREACHED endpoints fail the gate too."),
        "rules": Flag("FILE...", "A rubric or pack to run against responses."),
        "allow_code": Flag("", "Let rubrics run shell criteria and Python rules."),
        "baseline": Flag("FILE|ID", "Accept the findings of this baseline file or earlier run."),
        "tolerance": Flag("SHARE", "Slowdown allowed against a baseline run.", "0.1"),
        "write_baseline": Flag("FILE", "Add this run's findings to a baseline file."),
    },
    "Login": {
        "headers": Flag("'Name: value'...", "Send this header with every request."),
        "cookies": Flag("NAME=VALUE...", "Send this cookie with every request."),
        "token": Flag("TOKEN", "A bearer token. Prefer RUBRIC_AUTH_TOKEN."),
        "token_header": Flag("FORM", "Send the token as, say, 'Authorization: Token {token}'."),
        "api_key": Flag("KEY", "An API key. Prefer RUBRIC_AUTH_KEY."),
        "api_key_in": Flag("PLACE", "header:NAME, query:NAME or cookie:NAME.", "as documented"),
        "username": Flag("NAME", "Log in as this user, in the way that the document describes."),
        "password": Flag("TEXT", "Their password. Prefer RUBRIC_PASSWORD."),
        "users": Flag("FILE", "A CSV file of several users, to test who may do what."),
        "auth": Flag("KIND", "How to use them: auto, basic, request or oauth2.", "auto"),
        "login_url": Flag("PATH|URL", "Where the login request goes."),
        "login_body": Flag("JSON", "Its body, which may hold {username} and {password}."),
        "login_format": Flag("KIND", "json or form.", "as documented"),
        "token_field": Flag("FIELD", "Where its answer holds the token, such as data.jwt."),
        "csrf_url": Flag("PATH", "Where a CSRF token is fetched.", "found by itself"),
        "client_id": Flag("ID", "An OAuth2 client."),
        "client_secret": Flag("TEXT", "Its secret. Prefer RUBRIC_CLIENT_SECRET."),
        "token_url": Flag("PATH|URL", "The OAuth2 token or discovery URL; may be elsewhere."),
        "scope": Flag("SCOPES", "OAuth2 scopes, with spaces between them.", "as documented"),
        "audience": Flag("NAME", "The API that the OAuth2 token is for, if its server asks."),
    },
    "Connection": {
        "timeout": Flag("SECONDS", "For a whole exchange.", "10"),
        "wait": Flag("TIME", "Wait this long for a server that is starting."),
        "hooks": Flag("FILE.py", "Your functions, to log in, sign, supply values and check."),
        "allow_self_signed": Flag("", "Skip certificate checks, for the target alone."),
        "ca_file": Flag("FILE", "Trust the authorities in this PEM file."),
        "client_cert": Flag("FILE", "Present this PEM certificate."),
        "client_key": Flag("FILE", "Its private key, if that is in another file."),
        "http2": Flag("", "Use HTTP/2. Without TLS, the server must know it."),
        "proxy": Flag("URL", "Go through this proxy. Sends far less."),
        "resolve": Flag("HOST:PORT:ADDRESS...", "Connect to this address for that host."),
    },
    "LLM": {
        "provider": Flag("NAME", "groq, openai, anthropic or none.", "LLM_PROVIDER, or none"),
        "diagnostics": Flag("", "Let the LLM explain failures.", "diagnostics"),
    },
    "Live output": {
        "otlp": Flag("URL", "Push metrics to this OpenTelemetry collector, over HTTP."),
        "prometheus": Flag("PORT", "Serve metrics on this port, for Prometheus to scrape."),
        "trace": Flag("", "Send a traceparent, and name the slowest and the failed traces."),
    },
    "Reports": {
        "save": Flag("", "Write the JSON report and the history entry.", "save"),
        "output": Flag("FILE", "Where the JSON report goes."),
        "html": Flag("FILE", "Write an HTML report."),
        "junit": Flag("FILE", "Write a JUnit XML report."),
        "markdown": Flag("FILE", "Write a Markdown summary."),
        "har": Flag("FILE", "Write a redacted sample of the traffic, as HAR."),
    },
}
# fmt: on
_SINGULAR = {"headers": "header", "cookies": "cookie", "stages": "stage"}

ALL = tuple(key for panel in PANELS.values() for key in panel)
CONNECTION = (*PANELS["Login"], *PANELS["Connection"])
LOAD_SHAPE = ("requests", "rate", "ramp", "stages", "stage_level", "stop_on_breach")

Url = Annotated[
    str | None,
    typer.Argument(metavar="URL", help="The API. Left out, it is `url` in rubric.toml."),
]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Let shell criteria and Python rules run.")
]
ContextFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="JSON or YAML that rules see as `context`.")
]


def flag_name(key: str) -> str:
    return "URL" if key == "url" else "--" + _SINGULAR.get(key, key).replace("_", "-")


def all_but(*keys: str) -> tuple[str, ...]:
    return tuple(key for key in ALL if key not in keys)


def with_flags(keys: tuple[str, ...], **changed: Flag) -> Callable[[Command], Command]:
    """Give a command these flags, which it takes as `**flags`."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        parameters = [parameter for parameter in own if parameter.kind != parameter.VAR_KEYWORD]
        parameters += [
            _parameter(key, changed.get(key, flag), panel)
            for panel, flags in PANELS.items()
            for key, flag in flags.items()
            if key in keys
        ]
        command.__dict__["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _parameter(key: str, flag: Flag, panel: str) -> inspect.Parameter:
    name = flag_name(key)
    kind: Any = list[str] if flag.value.endswith("...") else str if flag.value else bool
    names = [f"{name}/--no-{name[2:]}" if kind is bool and flag.default else name]
    if key == "headers":
        names.append("-H")
    repeats = " Repeatable." if flag.value.endswith("...") else ""
    shown = f" [dim]Default: {flag.default}.[/]" if flag.default else ""
    option = typer.Option(
        None,
        *names,
        metavar=flag.value.removesuffix("...") or " ",  # Typer would show <bool> for a switch
        help=flag.help + repeats + shown,
        show_default=False,
        rich_help_panel=panel,
    )
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None
    )


def help_if_bare(ctx: typer.Context) -> None:
    """For a command that has commands. Typer's `no_args_is_help` raises the help as an error."""
    if ctx.invoked_subcommand is None:
        typer.echo(ctx.get_help())
