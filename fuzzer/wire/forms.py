"""URL-encoded and multipart bodies. Each item of a list is a field or part of its own."""

import mimetypes
from collections.abc import Iterator, Mapping

from ...core.operation import Body, Encoding, Json, Parameter
from ...core.template import as_text, utf8
from ..values import Shape, Shapes
from ..values.merge import as_list
from ..values.shapes import child
from .media import concrete, dump_json, essence, kind_of
from .styles import DELIMITERS, escape, query_pairs

_BOUNDARY = "rubric-7d1f3a9c5e"
_PLAIN = Encoding()
# Python's own table, not the system's, so that every machine names a file alike.
_EXTENSIONS = mimetypes.MimeTypes()
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})  # as browsers do


def is_file(shape: Shape) -> bool:
    typed = "contentMediaType" in shape and "contentEncoding" not in shape
    return typed or shape.get("format") == "binary"


def file_bytes(value: Json) -> bytes:
    """Binary content is held as Latin-1 text, one character a byte."""
    text = as_text(value)
    return text.encode("latin-1") if max(text, default="") <= "\xff" else utf8(text)


def styled(body: Body, name: str) -> Parameter | None:
    """A field whose encoding names a style travels as a query parameter would."""
    encoding = body.encoding.get(name, _PLAIN)
    if encoding.style is None and encoding.explode is None and not encoding.allow_reserved:
        return None
    style = encoding.style or "form"
    explode = style == "form" if encoding.explode is None else encoding.explode
    return Parameter(name, "query", True, False, style, explode, encoding.allow_reserved)


def travels_as_json(body: Body, name: str, item: Json) -> bool:
    stated = body.encoding.get(name, _PLAIN).content_type
    return isinstance(item, list | dict) or kind_of(concrete(stated or "", True)) == "json"


def url_encoded(body: Body, fields: Mapping[str, Json]) -> bytes:
    pairs = []
    for name, value in fields.items():
        if parameter := styled(body, name):
            pairs += query_pairs(parameter, value)
            continue
        for item in as_list(value):
            text = dump_json(item) if travels_as_json(body, name, item) else as_text(item)
            pairs.append(f"{escape(name)}={escape(text)}")
    return "&".join(pairs).encode()


def multipart(shapes: Shapes, body: Body, fields: Mapping[str, Json]) -> tuple[str, bytes]:
    """The boundary, and the parts that it separates."""
    shape = shapes.select(body.schema, fields)
    parts = []
    for name, value in fields.items():
        field = shapes.select(child(shape, name), value)
        if "items" in field:
            field = shapes.flat(field["items"])
        parts += [_part(body, field, *pair) for pair in _split(body, name, value)]
    boundary = _BOUNDARY
    while any(boundary.encode() in part for part in parts):
        boundary += f"{len(boundary):x}"
    line = f"--{boundary}".encode()
    return boundary, b"".join(b"%s\r\n%s\r\n" % (line, part) for part in parts) + line + b"--\r\n"


def _split(body: Body, name: str, value: Json) -> Iterator[tuple[str, Json]]:
    parameter = styled(body, name)
    if parameter is None or not isinstance(value, list | dict) or not value:
        yield from ((name, item) for item in as_list(value))
    elif isinstance(value, dict) and parameter.style == "deepObject":
        yield from ((f"{name}[{key}]", item) for key, item in value.items())
    elif parameter.explode:
        yield from value.items() if isinstance(value, dict) else ((name, it) for it in value)
    else:
        items = [it for pair in value.items() for it in pair] if isinstance(value, dict) else value
        yield name, DELIMITERS.get(parameter.style, ",").join(map(as_text, items))


def _part(body: Body, field: Shape, name: str, item: Json) -> bytes:
    stated = body.encoding.get(name, _PLAIN).content_type or field.get("contentMediaType")
    media_type = concrete(stated, is_file=True) if stated else ""
    head = f'Content-Disposition: form-data; name="{name.translate(_IN_QUOTES)}"'
    untyped_file = "type" not in field and bool(media_type) and kind_of(media_type) == "binary"
    if isinstance(item, str) and (is_file(field) or untyped_file):
        content = file_bytes(item)
        sniffed = "image/png" if content.startswith(b"\x89PNG") else ""
        media_type = media_type or sniffed or "application/octet-stream"
        extension = _EXTENSIONS.guess_extension(essence(media_type))
        head += f'; filename="upload{".txt" if extension in (None, ".bin") else extension}"'
    elif travels_as_json(body, name, item):
        content = dump_json(item).encode()
        media_type = media_type if kind_of(media_type) == "json" else "application/json"
    else:
        content = utf8(as_text(item))
    if media_type:
        head += f"\r\nContent-Type: {media_type.translate(_IN_QUOTES)}"
    return utf8(head) + b"\r\n\r\n" + content
