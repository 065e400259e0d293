"""Which encoding a media type calls for."""

import json
import re
from functools import lru_cache
from typing import Literal, TypeAlias

from ...core.case import Inputs
from ...core.operation import Body, Json, Operation

Kind: TypeAlias = Literal["json", "lines", "form", "multipart", "xml", "text", "binary"]

_KINDS: dict[Kind, str] = {
    "lines": r".*(ndjson|jsonl|json-?lines)",
    "json": r".*[/+-](json|yaml)(-[\d.]+)?",  # JSON is also YAML
    "form": r"application/x-www-form-urlencoded",
    "multipart": r"multipart/.*",
    "xml": r".*[/+]xml",
    "text": r"text/.*",
}
_FOR_RANGE = {
    "text": "plain",
    "image": "png",
    "multipart": "form-data",
    "audio": "wav",
    "video": "mp4",
}
_STRING_OR_INFINITY = re.compile(r'"(?:[^"\\]|\\.)*+"|Infinity')
_compact = json.JSONEncoder(separators=(",", ":")).encode


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=256)
def kind_of(media_type: str) -> Kind:
    name = essence(media_type)
    return next((kind for kind, form in _KINDS.items() if re.fullmatch(form, name)), "binary")


def concrete(media_type: str, is_file: bool) -> str:
    """One real media type from a list or a range such as `image/*`."""
    first = media_type.partition(",")[0].strip()
    if "*" not in first:
        return first
    main, _, sub = essence(first).partition("/")
    if main in _FOR_RANGE:
        return f"{main}/{_FOR_RANGE[main]}"
    if "+" in sub:
        return f"application/{sub.rpartition('+')[2]}"
    return "application/octet-stream" if is_file else "application/json"


def declared_body(operation: Operation, inputs: Inputs) -> Body | None:
    """The documented body that the inputs are meant as, if there is one."""
    wanted = inputs.media_type
    return next((body for body in operation.bodies if wanted in (None, body.media_type)), None)


def dump_json(value: Json) -> str:
    """Infinity is spelled as a number too large for a double, which is still valid JSON."""
    text = _compact(value)
    if "Infinity" in text:
        return _STRING_OR_INFINITY.sub(lambda m: m[0] if m[0][0] == '"' else "1e999", text)
    return text
