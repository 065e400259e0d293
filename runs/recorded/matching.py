"""Finds each recorded request's operation, and takes the credentials out of it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from ...core.case import UNSET, Inputs, Spot
from ...core.errors import UsageError
from ...core.exchange import Request
from ...core.operation import Api, Body, Operation
from ...core.redaction import Redactor
from ...core.routes import Routes
from ...core.secret_shapes import CREDENTIAL_NAME, is_secret_name, mask_shapes
from ...core.text import counted, some
from ...fuzzer.wire.media import essence
from ...fuzzer.wire.parsing import OtherOperationError, read_request
from ...fuzzer.wire.request import declared
from .recording import Recording

_MOST_EACH = 20
_TOKEN_FIELD = re.compile(r"token$|srf", re.IGNORECASE)
# What a browser, a tool or a proxy adds. It is left out like any other, but is not worth a word.
_EXPECTED = re.compile(
    r"^(:|sec-|accept|content-|if-|cache-|proxy-|postman-|x-forwarded|cf-|upgrade)"
    r"|^(host|origin|referer|user-agent|connection|pragma|priority|dnt|te|baggage|expect)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Examples:
    api: Api  # with a body for each operation that was recorded with one
    inputs: dict[str, tuple[Inputs, ...]]
    notes: list[str]


def match_examples(recordings: Sequence[Recording], api: Api, redactor: Redactor) -> Examples:
    """Raises UsageError for a file that matches no operation."""
    if not recordings:
        return Examples(api, {}, [])
    routes, operations = Routes(api.operations), {it.endpoint: it for it in api.operations}
    inputs: dict[str, list[Inputs]] = defaultdict(list)
    matched: dict[str, list[str]] = {it.file: [] for it in recordings}
    unread: dict[str, str] = {}
    left_out: dict[str, None] = {}
    strangers: dict[str, Request] = {}  # the first of each file that matched nothing
    for recording in recordings:
        request = recording.request
        if not (endpoint := routes.endpoint_of(request.method, request.target, any_base=True)):
            strangers.setdefault(recording.file, request)
            continue
        operation = operations[endpoint] = _with_body(operations[endpoint], request)
        found = _inputs(operation, request, api, left_out)
        if found is None:
            unread.setdefault(recording.file, endpoint)
        else:
            matched[recording.file].append(endpoint)
            if found not in inputs[endpoint] and len(inputs[endpoint]) < _MOST_EACH:
                inputs[endpoint].append(found)
    notes = [f"{file}: a body for {name} cannot be read" for file, name in unread.items()]
    for file, endpoints in matched.items():
        requests = [it.request for it in recordings if it.file == file]
        if not endpoints and file in unread:
            raise UsageError(f"{file}: its body for {unread[file]} is not valid JSON.", "Mend it.")
        if not endpoints:
            raise _no_match(file, requests, api, redactor)
        fit = f"{len(endpoints):,} of {counted(len(requests), 'request')}"
        odd = ""
        if file in strangers:
            odd = f". The first that did not is {_shown(_name(strangers[file]), redactor)}"
        notes.append(f"{file}: {fit} matched, for {counted(len(set(endpoints)), 'operation')}{odd}")
    if left_out:
        notes.append(
            f"Not in the document, and so left out of the examples: {some([*left_out], 6)}."
            " To send one, give -H or pin it"
        )
    api = replace(api, operations=tuple(operations.values()))
    return Examples(api, {name: tuple(found) for name, found in inputs.items()}, notes)


def _with_body(operation: Operation, request: Request) -> Operation:
    stated = next((text for name, text in request.headers if name.lower() == "content-type"), "")
    if request.body is None or operation.bodies:
        return operation
    return replace(operation, bodies=(Body(essence(stated) or "application/json", True),))


def _inputs(
    operation: Operation, request: Request, api: Api, left_out: dict[str, None]
) -> Inputs | None:
    path, mark, query = request.target.partition("?")
    has_slash = operation.path.partition("#")[0].partition("?")[0].endswith("/")
    target = path.removesuffix("/") + "/" * has_slash + mark + query
    try:
        inputs = read_request(operation, replace(request, target=target))
    except OtherOperationError:
        return None
    if inputs.damage == "unreadable":
        return None
    inputs = replace(inputs, cookie={}, damage="")
    for spot in list(_unwanted(operation, inputs, api, left_out)):
        inputs = inputs.without(spot)
    for spot, value in list(inputs.walk()):
        name = str(spot[-1])
        is_secret = is_secret_name(name) or _TOKEN_FIELD.search(name)
        if spot[0] == "body" and isinstance(value, str) and is_secret:
            inputs = inputs.with_value(spot, UNSET)
    return inputs


def _unwanted(
    operation: Operation, inputs: Inputs, api: Api, left_out: dict[str, None]
) -> Iterator[Spot]:
    """No name tells a credential, or an order such as `mode=replace`, from a harmless parameter.

    So only what the document declares, and the guard can therefore judge, is kept.
    """
    schemes = {(it.location, it.name.lower()) for it in api.security_schemes.values()}
    for part in ("header", "query"):
        for name, value in getattr(inputs, part).items():
            is_known = declared(operation, part, name) is not None
            is_credential = (
                (part, name.lower()) in schemes
                or is_secret_name(name)
                or mask_shapes(str(value)) != str(value)
                or (CREDENTIAL_NAME.search(name) and (part == "header" or not is_known))
            )
            if is_credential or not (is_known or (part, name.lower()) == ("header", "accept")):
                yield part, name
                if not is_credential and not (part == "header" and _EXPECTED.search(name)):
                    left_out[f"{part} {name[:40]}"] = None


def _name(request: Request) -> str:
    return f"{request.method} {request.target.partition('?')[0]}"


def _shown(name: str, redactor: Redactor) -> str:
    return redactor.secrets(name).replace(UNSET, "{…}")[:120]


def _no_match(file: str, requests: Sequence[Request], api: Api, redactor: Redactor) -> UsageError:
    sent = dict.fromkeys(map(_name, requests))
    sent_names = [_shown(name, redactor) for name in list(sent)[:50]]

    def nearness(endpoint: str) -> float:
        return max(SequenceMatcher(None, name, endpoint).ratio() for name in sent_names)

    endpoints = sorted((it.endpoint for it in api.operations), key=nearness, reverse=True)
    return UsageError(
        f"{file} matches no operation of the document. It has {some(sent_names, 3)}.",
        f"The nearest operations: {', '.join(endpoints[:3]) or 'none'}.",
    )
