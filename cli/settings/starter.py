"""The rubric.toml that `rubric init` writes: valid as it is, and with any example switched on."""

import re

from ...core.operation import Api, Operation, Parameter
from ...core.text import cut, plain, some
from ...core.urls import is_public_parameter
from ...fuzzer.graph import build_graph
from ...fuzzer.values import flatten
from ...runs.loading.proposals import propose_journeys
from ...target.discover.address import names_file
from ...target.login.grants import find_login_operation
from ...target.login.login import wanted_fields
from .sources import VERSION

_SETTINGS = """
## Operations to leave out: regular expressions, searched in "METHOD /path".
# exclude = ["^DELETE ", "/admin/"]

## The gate, for each endpoint: p95 in milliseconds, and the share of 5xx, timeouts and drops.
# p95_threshold = 200
# error_rate = 0.01
# min_success = 0.9
# min_reach = 0.5
# threshold = ["p99<500"]

## Headers for every request. ${NAME} in any text is read from the environment or from .env.
# headers = ["Accept-Language: en"]
"""
_TABLES = """
## Keys below a [table] line belong to that table, so settings for every command go above here.
# [run]
# tier = "happy_path"  # or edge_cases, malformed, all
# requests = 100  # or a duration, such as "30s"
# concurrency = 20

# [fuzz]
# duration = "60s"

## A value pinned here is used for every parameter or field of that name.
# [values]
# country = "DE"

## One endpoint can have its own p95_threshold, error_rate, min_success, weight, params and body."""
_LOGINS = {
    "username": "Set RUBRIC_USERNAME and RUBRIC_PASSWORD",
    "client_id": "Set RUBRIC_CLIENT_ID and RUBRIC_CLIENT_SECRET",
    "token": "Set RUBRIC_AUTH_TOKEN",
}


def starter_file(api: Api, url: str | None, spec: str | None) -> str:
    lines = [
        f"## Rubric's settings for {cut(plain(api.title), 60) or 'this API'}.",
        "## Each key is a flag's name, and flags win. Remove a single # to switch a line on.",
        f"version = {VERSION}",
        "",
        f"url = {_address(url, 'URL')}" if url else '# url = "http://localhost:8000"',
        *([f"spec = {_address(spec, 'SPEC')}"] if spec else []),
        _SETTINGS + _login_advice(api) + _TABLES,
    ]
    for operation in api.operations:
        lines += _endpoint_table(operation, api)
    return "\n".join([*lines, *_journeys(api)]).rstrip() + "\n"


def _journeys(api: Api) -> list[str]:
    lines = []
    for journey in propose_journeys(build_graph(api)):
        lines += ["# [[journeys]]", f"# name = {_quoted(journey.name)}", '# think = "200ms-1s"']
        lines += ["# steps = [", *(f"#   {_quoted(step)}," for step in journey.steps), "# ]"]
        if journey.actions:
            lines.append(f"## To add, in an order that works: {plain(some(journey.actions, 6))}")
        lines.append("")
    return (
        ["## With any journey switched on, `rubric run` sends the journeys alone.", *lines]
        if lines
        else []
    )


def _address(text: str, setting: str) -> str:
    """A quoted URL or file name, with a variable for each query value that could be a key."""
    if names_file(text):
        return _quoted(text)
    place, _, query = text.partition("#")[0].partition("?")
    pairs = []
    for pair in filter(None, query.split("&")):
        name, equals, _ = pair.partition("=")
        if is_public_parameter(name):
            pairs.append(_quoted(pair)[1:-1])
        elif equals:
            variable = re.sub(r"[^A-Z0-9]+", "_", f"RUBRIC_{setting}_{name}".upper())
            pairs.append(f"{_quoted(name)[1:-1]}=${{{variable}}}")
    return f'{_quoted(place)[:-1]}?{"&".join(pairs)}"' if pairs else _quoted(place)


def _login_advice(api: Api) -> str:
    guarded = sum(operation.needs_login for operation in api.operations)
    login = find_login_operation(api)
    if not (guarded or login):
        return ""
    lines = [f"## Operations that need a login: {guarded}."] if guarded else []
    lines.append(f"## {_LOGINS[wanted_fields(api)[0]]} in the environment or in .env to log in.")
    if login:
        lines.append(f"## Rubric found the login at {plain(login.endpoint)}. To name another:")
        lines.append(f"# login_url = {_quoted(login.path)}")
    return "\n" + "\n".join(lines) + "\n"


def _endpoint_table(operation: Operation, api: Api) -> list[str]:
    lines = [f"# [endpoints.{_quoted(operation.endpoint, expanded=False)}]", "# weight = 1"]
    required = {
        parameter.name: parameter for parameter in operation.parameters if parameter.required
    }
    if required:
        pins = (
            f"{_quoted(p.name, expanded=False)} = {_example(p, api)}" for p in required.values()
        )
        lines.append(f"# params = {{ {', '.join(pins)} }}")
    return [*lines, ""]


def _example(parameter: Parameter, api: Api) -> str:
    schema = flatten(parameter.schema, api.defs)
    for value in (*parameter.examples, schema.get("default"), *schema.get("enum", ())):
        if isinstance(value, str | int):
            return _quoted(value) if isinstance(value, str) else str(value).lower()
    return "1" if schema.get("type") in ("integer", "number") else '"value"'


def _quoted(text: str, *, expanded: bool = True) -> str:
    """A TOML string. Values are expanded on reading, so a document must not name a variable."""
    text = text.encode(errors="replace").decode().replace("\\", "\\\\").replace('"', '\\"')
    text = text.replace("${", "$${") if expanded else text
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text) + '"'
