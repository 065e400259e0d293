"""A request's body, in the encoding that its media type calls for."""

from ...core.case import ABSENT, Inputs
from ...core.operation import Body, Operation
from ...core.template import as_text, utf8
from ..values import Shapes
from ..values.merge import as_list
from .damage import DAMAGES
from .forms import file_bytes, is_file, multipart, url_encoded
from .media import Kind, concrete, declared_body, dump_json, essence, kind_of
from .xml import to_xml


def body_of(operation: Operation, inputs: Inputs) -> Body:
    """The documented body, or a stand-in where the document has none like it."""
    return declared_body(operation, inputs) or Body(inputs.media_type or "application/json", True)


def sent_as(shapes: Shapes, body: Body) -> tuple[str, Kind]:
    """The media type that the request names, and how its content is encoded."""
    raw = is_file(shapes.flat(body.schema))
    media_type = concrete(body.media_type, raw)
    return media_type, "binary" if raw else kind_of(media_type)


def encode_body(operation: Operation, inputs: Inputs) -> tuple[str, bytes] | None:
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
