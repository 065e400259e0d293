"""Reads a stored or recorded request back into values, as a lenient server would."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, unquote

from ...core.case import ABSENT, Inputs, Spot
from ...core.exchange import Request
from ...core.operation import Body, Json, Location, Operation
from ...core.recipe import StoredTemplate
from ..values import Shapes
from .media import essence, kind_of
from .reading import Reader
from .request import declared

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_OWN_HEADERS = ("accept", "content-type", "cookie")
_SCALAR = r'"(?:[^"\\]|\\.)*+"|-?\d{1,400}(?=[\s,\]}])|true'
_JSON_PAIR = re.compile(rf'"([^"\\]{{1,100}})"\s*:\s*({_SCALAR}|\[[^\[\]{{}}]*+)')
_XML_PAIR = re.compile(r'<([\w.:-]+)[^<>]*+>([^<]++)(?=</)|\s([\w.:-]+)="([^"]*+)"')
_PART = re.compile(r'; name="([^"]*)"(.*?)\r\n\r\n(.*?)(?=\r\n--|\Z)', re.DOTALL)
_DEEPEST = 400  # brackets; the guard walks a value by recursion


class OtherOperationError(Exception):
    def __init__(self, operation: Operation) -> None:
        super().__init__(f"its stored request is not one to {operation.endpoint}")


def stand_ins(request: StoredTemplate) -> dict[str, str]:
    """A value for each slot that no escaping changes, and that nothing else holds."""
    return {name: f"RUBRICSLOT{index}X" for index, name in enumerate(sorted(request.slots))}


def slot_spots(operation: Operation, request: StoredTemplate) -> dict[Spot, str]:
    """Where each slot stands. An equal value elsewhere in the request is not that slot's."""
    values = stand_ins(request)
    names = {value: name for name, value in values.items()}
    inputs = read_request(operation, request.load().fill(values))
    return {at: names[v] for at, v in inputs.walk() if isinstance(v, str) and v in names}


def split_path(operation: Operation, target: str) -> tuple[str, dict[str, str]]:
    """The base path of a request to this operation, and its path parameters."""
    pieces = _PLACEHOLDER.split(re.split(r"[?#]", operation.path)[0])
    names, path = pieces[1::2], target.partition("?")[0]
    # Decoded piece by piece, so that an escaped slash stays within its segment.
    path = "/".join(_decoded(segment).replace("/", "\ue000") for segment in path.split("/"))
    spanning = any(parameter.style == "segments" for parameter in operation.parameters)
    for value in ("(.+)",) if spanning else ("([^/]+)", "(.+)"):
        pattern = value.join(re.escape(unquote(literal)) for literal in pieces[::2])
        for base in (re.escape(operation.base_path), "(?:/.*?)??"):
            if found := re.fullmatch(f"({base}){pattern}", path, re.DOTALL):
                values = (text.replace("\ue000", "/") for text in found.groups()[1:])
                return found[1], dict(zip(names, values, strict=True))
    raise OtherOperationError(operation)


def read_request(operation: Operation, request: Request) -> Inputs:
    if request.method != operation.method:
        raise OtherOperationError(operation)
    headers = {name.lower(): value for name, value in request.headers}
    pinned = _pairs(operation.path.partition("#")[0].partition("?")[2])
    path = split_path(operation, request.target)[1]
    query = []
    for name, value in _pairs(request.target.partition("?")[2]):
        slot = _PLACEHOLDER.fullmatch(dict(pinned).get(name, ""))
        if slot:
            path[slot[1]] = value
        elif (name, value) not in pinned:
            query.append((name, value))
    own = [(name, value) for name, value in request.headers if name.lower() not in _OWN_HEADERS]
    cookies = _pairs(headers.get("cookie", "").replace("; ", "&"))
    body, media_type, damage = _body(operation, request.body, headers.get("content-type", ""))
    return Inputs(
        path=_typed(operation, "path", path.items()),
        query=_typed(operation, "query", query),
        header=_typed(operation, "header", own),
        cookie=_typed(operation, "cookie", cookies),
        body=body,
        media_type=media_type,
        damage=damage,
    )


def _decoded(text: str) -> str:
    try:
        return unquote(text, errors="surrogatepass")
    except UnicodeDecodeError:
        return unquote(text)


def _pairs(text: str) -> list[tuple[str, str]]:
    return parse_qsl(text, keep_blank_values=True)


def _grouped(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """A name that comes again keeps all its values, since servers differ in which they take."""
    lists: dict[str, list[Json]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}


def _typed(
    operation: Operation, location: Location, pairs: Iterable[tuple[str, str]]
) -> dict[str, Json]:
    values, reader = _grouped(pairs), Reader(Shapes(operation.defs))
    for name, text in values.items():
        parameter = declared(operation, location, name)
        if parameter and parameter.media_type and isinstance(text, str):
            values[name] = text if (value := _json(text)) is ABSENT else value
        elif parameter:
            values[name] = reader.parameter(parameter, parameter.schema, text)
    return values


def _body(operation: Operation, data: bytes | None, stated: str) -> tuple[Json, str | None, str]:
    """The value, the documented media type, and what is wrong with how it travels."""
    if data is None:
        return ABSENT, None, ""
    alike = (body for body in operation.bodies if essence(body.media_type) == essence(stated))
    body = next(alike, None) or next(iter(operation.bodies), Body(stated, True))
    value = _content(operation, body, data)
    if value is ABSENT:
        return _grouped(_scanned(_text(data))), body.media_type, "unreadable"
    labelled = "*" in body.media_type or essence(body.media_type) == essence(stated)
    return value, body.media_type, "" if labelled else "mislabelled"


def _content(operation: Operation, body: Body, data: bytes) -> Json:
    """By what the bytes are, whatever they are labelled as. ABSENT for broken JSON."""
    text, kind = _text(data), kind_of(body.media_type)
    if (value := _json(text)) is not ABSENT and (kind == "json" or isinstance(value, dict | list)):
        return value
    if kind == "lines":
        lines = [_json(line) for line in text.splitlines()]
        return ABSENT if ABSENT in lines else lines
    if kind == "json" or text.lstrip()[:1] in ("{", "["):
        return ABSENT
    if text.startswith("--") and _PART.search(text):
        fields = _grouped(_parts(text))
    elif kind == "form":
        fields = _grouped(_pairs(text))
    elif text.startswith("<"):
        found = _XML_PAIR.finditer(re.sub(r"^<\?.*?\?>", "", text))
        fields = _grouped((it[1] or it[3], it[2] or it[4]) for it in found)
    else:
        return text
    return Reader(Shapes(operation.defs)).body(body, "form", fields)


def _text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), errors="replace")


def _json(text: str) -> Json:
    if "[" * _DEEPEST not in text:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text)
    return ABSENT


def _parts(text: str) -> Iterator[tuple[str, Json]]:
    for name, head, content in _PART.findall(text):
        value = _json(content) if "json" in head else ABSENT
        yield name, content if value is ABSENT else value


def _scanned(text: str) -> Iterator[tuple[str, Json]]:
    """The fields that a server could still make out in broken JSON."""
    for name, spelled in _JSON_PAIR.findall(text):
        values = [_json(it) for it in re.findall(_SCALAR, f"{spelled},")]
        values = [value for value in values if value is not ABSENT]
        if spelled.startswith("["):
            yield name, values
        elif values:
            yield name, values[0]
