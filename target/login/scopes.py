"""Which OAuth2 scopes a run needs, and how to get the most of them from a server."""

import re
from collections.abc import Awaitable, Callable, Sequence

from ...core.operation import Api, Operation
from ...core.options import Options
from ...core.selection import is_excluded, select
from ...fuzzer.graph import build_graph
from .response import LoginResponse

Ask = Callable[[Sequence[str]], Awaitable[LoginResponse]]

_MOST_TRIED_ALONE = 25
_SCOPE = re.compile(r"[!#-\[\]-~]+")  # RFC 6749, section 3.3
_MAY_BE_THE_SCOPE = re.compile(r"scope|invalid_request|access_denied|unauthorized_client", re.I)


def needed_scopes(options: Options, api: Api) -> list[str]:
    """Of each operation's alternatives, the first that the chosen flow can satisfy."""
    flow = "password" if options.login.username else "clientCredentials"
    oauth2 = {name: s for name, s in api.security_schemes.items() if s.kind == "oauth2"}
    usable = {name for name, s in oauth2.items() if flow in s.token_urls or s.discovery_url}
    usable = usable or set(oauth2)
    needed: list[str] = []
    for operation in _operations_sent(options, api) if usable else ():
        choice = next((choice for choice in operation.scopes if usable & choice.keys()), {})
        needed += [scope for name in choice if name in usable for scope in choice[name]]
    return [scope for scope in dict.fromkeys(needed) if _SCOPE.fullmatch(scope)]


async def negotiate(ask: Ask, scopes: list[str]) -> tuple[LoginResponse, list[str]]:
    """The answer to the largest request that the server takes, and that request's scopes."""
    answer = await ask(scopes)
    while scopes and _refuses_scope(answer):
        named = set(re.findall(r"[^\s\"'`,\[\]()]*[^\s\"'`,\[\]().]", _description(answer)))
        rest = [scope for scope in scopes if scope not in named]
        if not rest or rest == scopes:
            return await _one_by_one(ask, scopes)
        scopes = rest
        answer = await ask(scopes)
    return answer, scopes


def granted_scopes(answer: LoginResponse, asked: list[str]) -> list[str]:
    """A server may grant less than it was asked for, and must then say so."""
    said = answer.data.get("scope") if isinstance(answer.data, dict) else None
    return re.split(r"[\s,]+", said) if isinstance(said, str) else asked


async def _one_by_one(ask: Ask, scopes: list[str]) -> tuple[LoginResponse, list[str]]:
    """For a refusal that does not say which scope it means."""
    taken: list[str] = []
    best = None
    for scope in scopes[:_MOST_TRIED_ALONE] if len(scopes) > 1 else ():
        answer = await ask([*taken, scope])
        if answer.status < 300:
            taken, best = [*taken, scope], answer
        elif not _refuses_scope(answer):
            break
    return best or await ask([]), taken


def _refuses_scope(answer: LoginResponse) -> bool:
    return answer.status in (400, 401, 403) and bool(_MAY_BE_THE_SCOPE.search(answer.text))


def _description(answer: LoginResponse) -> str:
    data = answer.data if isinstance(answer.data, dict) else {}
    return str(data.get("error_description", ""))


def _operations_sent(options: Options, api: Api) -> list[Operation]:
    """The selected ones, and those that set-up and clean-up send for them."""
    chosen = select(api, options)
    if not (options.include or options.tags) or not chosen:
        return chosen
    graph = build_graph(api)
    allowed = {
        operation.endpoint for operation in api.operations if not is_excluded(operation, options)
    }
    nodes = [graph.nodes[operation.endpoint] for operation in chosen]
    if not any(node.writes for node in nodes):
        allowed = {endpoint for endpoint in allowed if not graph.nodes[endpoint].writes}
    allowed -= {node.endpoint for node in nodes}
    for node in nodes:  # it grows
        needed = [name for need in graph.required_needs(node).values() for name in need.kinds[:2]]
        for name in filter(None, [*needed, node.makes]):
            kind = graph.kinds[name]
            for endpoint in (*kind.makers, *kind.listers, *kind.readers, *kind.deleters):
                if endpoint in allowed:
                    allowed.remove(endpoint)
                    nodes.append(graph.nodes[endpoint])
    return [node.operation for node in nodes]
