"""A whole request: its target, headers and body, with or without slots."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, unquote

from ...core.case import ABSENT, Inputs, Spot
from ...core.exchange import Request
from ...core.operation import Body, Location, Operation, Parameter
from ...core.template import Escape, Pieces, Slot, Template, as_text, utf8
from ..values import Shapes
from ..values.merge import as_list
from .damage import DAMAGES
from .forms import file_bytes, is_file, multipart, url_encoded
from .media import Kind, concrete, declared_body, dump_json, essence, kind_of
from .styles import Unsendable, cookie_pairs, header_line, header_text, path_text, query_pairs
from .xml import to_xml

# The sender writes these. A second copy would change where the request goes, or where it ends.
SENDERS_HEADERS = frozenset(
    {"host", "content-length", "transfer-encoding", "connection", "expect", "upgrade"}
)
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_IN_PATH = "/:@!$&'()*+,;=%"
_MARK = "RUBRIC{}SLOT{}X"  # letters and digits pass through every escaping unchanged


def declared(operation: Operation, location: str, name: str) -> Parameter | None:
    for parameter in operation.parameters:
        if parameter.location == location and (
            parameter.name == name
            or (location == "header" and parameter.name.lower() == name.lower())
        ):
            return parameter
    return None


def _parameter(operation: Operation, location: Location, name: str) -> Parameter:
    in_pairs = location in ("query", "cookie")
    return declared(operation, location, name) or Parameter(
        name, location, True, style="form" if in_pairs else "simple", explode=in_pairs
    )


def encode(operation: Operation, inputs: Inputs) -> Request:
    """Raises Unsendable for inputs that HTTP cannot carry, or that would reach another path."""
    media_type, body = _encode_body(operation, inputs) or ("", None)
    headers = _headers(operation, inputs, media_type)
    return Request(operation.method, _target(operation, inputs), headers, body)


def _target(operation: Operation, inputs: Inputs) -> str:
    # Authors tell operations on one path apart with `#name`, and pin a query with `?key=value`.
    path, _, pinned = operation.wire_path.partition("?")
    segments = [_segment(operation, inputs, segment) for segment in path.split("/")]
    pairs = [_segment(operation, inputs, pair) for pair in pinned.split("&") if pair]
    for name, value in inputs.query.items():
        pairs += query_pairs(_parameter(operation, "query", name), value)
    target = _literal(operation.base_path) + "/".join(segments)
    return f"{target}?{'&'.join(pairs)}" if pairs else target


@lru_cache(maxsize=4096)
def _literal(text: str) -> str:
    return quote(utf8(text), safe=_IN_PATH)


def _segment(operation: Operation, inputs: Inputs, segment: str) -> str:
    if "{" not in segment:
        return _literal(segment)
    pieces = _PLACEHOLDER.split(segment)
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            pieces[index] = _literal(piece)
        elif piece in inputs.path:
            pieces[index] = path_text(_parameter(operation, "path", piece), inputs.path[piece])
        else:
            raise Unsendable(f"path parameter {piece} has no value")
    text = "".join(pieces)
    if len(pieces) > 1:
        # Many servers decode before they route, so an escaped slash or dot climbs as well.
        steps = re.split(r"[/\\]", unquote(text))
        if not any(steps) or "." in steps or ".." in steps:
            raise Unsendable(f"the path segment {text} would name another resource")
    return text


def _headers(operation: Operation, inputs: Inputs, media_type: str) -> tuple[tuple[str, str], ...]:
    lines = {"accept": ("Accept", _accept(operation))}
    if media_type:
        lines["content-type"] = ("Content-Type", media_type)
    for name, value in inputs.header.items():
        text = header_text(_parameter(operation, "header", name), value)
        if text is not None and name.lower() not in SENDERS_HEADERS:
            lines[name.lower()] = (name, text)
    cookies = [lines["cookie"][1]] if "cookie" in lines else []
    for name, value in inputs.cookie.items():
        cookies += cookie_pairs(_parameter(operation, "cookie", name), value)
    if cookies:
        lines["cookie"] = ("Cookie", "; ".join(cookies))
    return tuple(header_line(name, text) for name, text in lines.values())


def _accept(operation: Operation) -> str:
    """JSON where it is on offer, because IDs are read from it."""
    offered = [
        media_type
        for status, response in operation.responses.items()
        if status[:1] == "2"
        for media_type in response.content
        if "/" in media_type and media_type.isprintable()
    ]
    jsons = [it for it in offered if kind_of(it) == "json" and "json" in it and "*" not in it]
    return ", ".join(jsons[:1] or dict.fromkeys(offered)) or "*/*"


def template(operation: Operation, inputs: Inputs, slots: Mapping[Spot, str]) -> Template:
    """The request with the whole value at each spot left open, as a slot of the given name."""
    taken = repr(inputs)
    series = next(n for n in range(len(taken)) if _MARK.format(n, "")[:-1] not in taken)
    names = {}
    for number, (spot, name) in enumerate(slots.items()):
        mark = _MARK.format(series, number)
        inputs, names[mark.encode()] = inputs.with_value(spot, mark), name
    request = encode(operation, inputs)
    _, kind = sent_as(Shapes(operation.defs), body_of(operation, inputs))
    in_body: Escape = "url" if kind == "form" else "xml" if kind == "xml" else "raw"
    headers = tuple(
        (name, _split(text.encode("latin-1"), names, "url" if name == "Cookie" else "header"))
        for name, text in request.headers
    )
    body = None if request.body is None else _split(request.body, names, in_body)
    spanning = {
        slots.get(("path", it.name)) for it in operation.parameters if it.style == "segments"
    }
    target = tuple(
        Slot(it.name, "segments") if isinstance(it, Slot) and it.name in spanning else it
        for it in _split(request.target.encode(), names, "url")
    )
    return Template(request.method, target, headers, body)


def _split(encoded: bytes, names: Mapping[bytes, str], escape: Escape) -> Pieces:
    """A mark in quotes stands inside JSON, where a slot's value brings its own quotes or none."""
    slots = {mark: Slot(name, escape) for mark, name in names.items()}
    if escape == "url":
        slots |= {b"%%22%s%%22" % mark: Slot(name, "json_url") for mark, name in names.items()}
    elif escape != "xml":
        slots |= {b'"%s"' % mark: Slot(name, "json") for mark, name in names.items()}
    pieces = re.split(b"(%s)" % b"|".join(slots), encoded) if slots else [encoded]
    return tuple(slots.get(piece, piece) for piece in pieces if piece)


def body_of(operation: Operation, inputs: Inputs) -> Body:
    """The documented body, or a stand-in where the document has none like it."""
    return declared_body(operation, inputs) or Body(inputs.media_type or "application/json", True)


def sent_as(shapes: Shapes, body: Body) -> tuple[str, Kind]:
    """The media type that the request names, and how its content is encoded."""
    raw = is_file(shapes.flat(body.schema))
    media_type = concrete(body.media_type, raw)
    return media_type, "binary" if raw else kind_of(media_type)


def _encode_body(operation: Operation, inputs: Inputs) -> tuple[str, bytes] | None:
    if inputs.body is ABSENT:
        return None
    shapes, body, value = Shapes(operation.defs), body_of(operation, inputs), inputs.body
    media_type, kind = sent_as(shapes, body)
    if kind == "json":
        content = dump_json(value).encode()
    elif kind == "lines" and not isinstance(value, str):
        content = "".join(f"{dump_json(item)}\n" for item in as_list(value)).encode()
    elif kind == "form" and isinstance(value, dict):
        content = url_encoded(body, value)
    elif kind == "multipart":
        fields = value if isinstance(value, dict) else {"file": value}
        boundary, content = multipart(shapes, body, fields)
        media_type = f"{essence(media_type)}; boundary={boundary}"
    elif kind == "xml" and not (isinstance(value, str) and value.startswith("<")):
        content = to_xml(shapes, body.schema, value)
    else:
        content = file_bytes(value) if kind == "binary" else utf8(as_text(value))
    if damage := DAMAGES.get(inputs.damage):
        return damage.media_type(media_type), damage.body(content)
    return media_type, content
