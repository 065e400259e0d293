"""Parameters in each `style`, after RFC 6570 and the style table of OpenAPI 3.1.1.

An empty list or object has no spelling, so it is left out. Lists and objects inside others have
none either: they travel as JSON text, except in `deepObject`, which nests its brackets, and
for a list in an exploded object, which repeats its key as a form does.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import quote

from ...core.case import walk
from ...core.operation import Json, Parameter
from ...core.template import as_text, utf8
from ..values.merge import as_list
from ..values.shapes import matches
from .media import dump_json, kind_of

Escape = Callable[[str], str]

DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_COOKIE_SAFE = "!#$&'()*+/:<=>?@[]^`{|}"


class Unsendable(Exception):
    """The inputs cannot travel as a request to their operation."""


def escape(text: str) -> str:
    return quote(utf8(text), safe="")


def _escape_unreserved(text: str) -> str:
    """For `allowReserved`. What would end the query or split its pairs is escaped even so."""
    return re.sub(r"%25(?=[0-9A-Fa-f]{2})", "%", quote(utf8(text), safe=":/?@!$'()*,;"))


def escape_cookie(text: str) -> str:
    return quote(utf8(text), safe=_COOKIE_SAFE)


def is_empty(value: Json) -> bool:
    return isinstance(value, list | dict) and not value


def _content(parameter: Parameter, value: Json) -> Json:
    if parameter.media_type is None:
        return value
    return dump_json(value) if kind_of(parameter.media_type) == "json" else as_text(value)


def _pieces(value: Json, explode: bool, clean: Escape) -> list[str]:
    if isinstance(value, dict):
        pairs = [(clean(key), clean(as_text(item))) for key, item in value.items()]
        return [f"{k}={v}" for k, v in pairs] if explode else [it for pair in pairs for it in pair]
    return [clean(as_text(item)) for item in (value if isinstance(value, list) else [value])]


def _delimiter(parameter: Parameter, clean: Escape) -> str:
    return clean(DELIMITERS[parameter.style]) if parameter.style in DELIMITERS else ","


def separator(parameter: Parameter) -> str:
    """What a server splits the parameter's text at. Nothing, where each item is a pair."""
    if parameter.explode and parameter.location in ("query", "cookie"):
        return ""
    if parameter.explode and parameter.style in ("label", "matrix"):
        return "." if parameter.style == "label" else ";"
    return DELIMITERS.get(parameter.style, ",")


def in_segments(parameter: Parameter, value: Json) -> bool:
    """A resource name keeps its slashes, but only while they lead to its own operation."""
    if parameter.style != "segments" or not isinstance(value, str):
        return False
    return isinstance(parameter.schema, dict) and matches(parameter.schema["pattern"], value)


def path_text(parameter: Parameter, value: Json) -> str:
    value = _content(parameter, value)
    pieces = _pieces(value, parameter.explode, escape)
    if not any(pieces):
        raise Unsendable(f"path parameter {parameter.name} is empty")
    if in_segments(parameter, value):
        return "/".join(map(escape, value.split("/")))
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(pieces)
    if parameter.style == "matrix":
        return "".join(f";{pair}" for pair in _pairs(parameter, value, escape))
    return _delimiter(parameter, escape).join(pieces)


def query_pairs(parameter: Parameter, value: Json) -> list[str]:
    if parameter.style == "querystring":  # the value is the whole query
        if isinstance(value, dict) and kind_of(parameter.media_type or "") == "form":
            return list(_pairs(replace(parameter, explode=True), value, escape))
        return [escape(as_text(_content(parameter, value)))]
    clean = _escape_unreserved if parameter.allow_reserved else escape
    return list(_pairs(parameter, _content(parameter, value), clean))


def cookie_pairs(parameter: Parameter, value: Json) -> list[str]:
    clean = str if parameter.style == "cookie" else escape_cookie
    return list(_pairs(parameter, _content(parameter, value), clean, escape_cookie))


def _pairs(
    parameter: Parameter, value: Json, clean: Escape, clean_name: Escape = escape
) -> Iterator[str]:
    name = clean_name(parameter.name)
    if is_empty(value):
        return
    if parameter.style == "deepObject":
        for keys, leaf in walk(value):
            if not isinstance(leaf, list | dict):
                brackets = "".join(f"[{key}]" for key in keys)
                yield f"{name}{escape(brackets)}={clean(as_text(leaf))}"
    elif not parameter.explode:
        yield f"{name}={_delimiter(parameter, escape).join(_pieces(value, False, clean))}"
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from (f"{clean(key)}={clean(as_text(each))}" for each in as_list(item))
    else:
        yield from (f"{name}={piece}" for piece in _pieces(value, True, clean))


def header_text(parameter: Parameter, value: Json) -> str | None:
    value = _content(parameter, value)
    if is_empty(value):
        return None
    return _delimiter(parameter, str).join(_pieces(value, parameter.explode, str))


def header_line(name: str, text: str) -> tuple[str, str]:
    """Text beyond ASCII travels as UTF-8 bytes, which a request holds as Latin-1."""
    if not _TOKEN.fullmatch(name) or _CONTROL.search(text):
        raise Unsendable(f"header {name!a} holds a character that HTTP does not allow there")
    return name, utf8(text.strip(" \t")).decode("latin-1")
