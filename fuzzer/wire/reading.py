"""What a server reads in values that travel as text.

Outside JSON, `5` and `"5"` are the same bytes, and an empty list is no bytes at all. A value is
therefore spelled first, then read in whichever way suits its schema. Where servers or the standard
allow more than one reading, the reader notes a doubt.
"""

import json
import re

from ...core.case import ABSENT, walk
from ...core.operation import Body, Json, Parameter, Schema
from ...core.template import as_text
from ..values import Shape, Shapes, type_of
from ..values.merge import as_list
from ..values.shapes import child
from .forms import styled, travels_as_json
from .media import Kind, kind_of
from .styles import escape_cookie, is_empty, separator

_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]{0,999})(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
# Spellings that some frameworks take for a number, a boolean or nothing, and others refuse.
_LENIENT = re.compile(
    r"(?i)\s*(|null|none|nil|undefined|t|f|y|n|yes|no|on|off|true|false|[+-]?(nan|inf(inity)?)"
    r"|0[xob][0-9a-f]+|[+-]?[\d_]+(\.\d*)?(e[+-]?\d+)?)\s*"
)
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_XML_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


class _Text(str):
    """Text whose type the server has to work out, as opposed to a string inside JSON."""


class Reader:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self.doubt = False

    def parameter(self, parameter: Parameter, schema: Schema, value: Json) -> Json:
        """The value that arrives, or ABSENT."""
        kind = parameter.media_type and kind_of(parameter.media_type)
        if kind == "json" or value is ABSENT:
            return value
        if kind and parameter.style != "querystring":
            return self._read(schema, _Text(as_text(value)))
        if is_empty(value):
            return ABSENT
        spelled = self._spelled(value)
        delimiter, keyed = separator(parameter), parameter.explode and isinstance(value, dict)
        if keyed and parameter.style == "form":
            # Its keys stand among the other parameters, where a stray one belongs to nobody.
            shape = self._shapes.select(schema, value)
            self.doubt |= any(child(shape, key) is False for key in value)
        for keys, part in walk(spelled):
            if isinstance(part, str):
                self.doubt |= bool(keys and delimiter and (delimiter in part or not part))
                self.doubt |= bool(delimiter) and "=" in part and keyed
                self.doubt |= _is_altered(parameter, part)
            elif keys:
                self.doubt |= parameter.style != "deepObject" or not part
        return self._read(schema, spelled, delimiter)

    def body(self, body: Body, kind: Kind, value: Json) -> Json:
        if kind == "json":
            return value
        self.doubt |= value == "" or value == []  # no bytes: an empty body, or none?
        if kind in ("form", "multipart"):
            return self._form(body, value)
        if kind == "xml":
            for keys, part in walk(value):
                self.doubt |= is_empty(part)
                self.doubt |= isinstance(part, str) and bool(_NOT_IN_XML.search(part))
                self.doubt |= any(not _XML_NAME.fullmatch(k) for k in keys if isinstance(k, str))
            self.doubt |= isinstance(value, str)
            return self._read(body.schema, self._spelled(value))
        if isinstance(value, list | dict):  # JSON text, under a media type that may not mean JSON
            self.doubt |= kind != "lines" or not self._shapes.accepts(body.schema, value)
            return value
        return self._read(body.schema, _Text(as_text(value)))

    def _form(self, body: Body, value: Json) -> Json:
        if not isinstance(value, dict):
            self.doubt = True
            return value
        shape, fields = self._shapes.select(body.schema, value), {}
        for name, item in value.items():
            if parameter := styled(body, name):
                fields[name] = self.parameter(parameter, child(shape, name), item)
            elif item != []:
                sent = [
                    each if travels_as_json(body, name, each) else self._spelled(each)
                    for each in as_list(item)
                ]
                fields[name] = self._read(
                    child(shape, name), sent if isinstance(item, list) else sent[0]
                )
        fields = {name: item for name, item in fields.items() if item is not ABSENT}
        self.doubt |= not fields and not shape.get("required") and body.required
        return fields

    def _spelled(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self._spelled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._spelled(item) for item in value]
        self.doubt |= value is None
        return _Text(as_text(value))

    def _read(self, schema: Schema, spelled: Json, delimiter: str = "") -> Json:
        """The first valid reading, or else the first of all."""
        readings = []
        for shape in self._shapes.branches(schema):
            reader = Reader(self._shapes)
            for value in reader._readings(shape, spelled, delimiter):
                if self._shapes.accepts(schema, value):
                    self.doubt |= reader.doubt and bool(type_of(shape))
                    return value
                readings.append((value, reader.doubt))
        self.doubt |= any(doubt for _, doubt in readings)
        return readings[0][0]

    def _readings(self, shape: Shape, spelled: Json, delimiter: str) -> list[Json]:
        kind = type_of(shape)
        if kind == "array" and not isinstance(spelled, list):
            self.doubt |= spelled == "" or isinstance(spelled, dict)
            split = delimiter and isinstance(spelled, _Text)
            spelled = list(map(_Text, spelled.split(delimiter))) if split else [spelled]
        if isinstance(spelled, list):
            self.doubt |= kind != "array"
            return [[self._read(child(shape, at), item) for at, item in enumerate(spelled)]]
        if isinstance(spelled, dict):
            self.doubt |= kind != "object"
            return [{key: self._read(child(shape, key), item) for key, item in spelled.items()}]
        if not isinstance(spelled, _Text):
            return [spelled]
        text = str(spelled)
        literal = [json.loads(text)] if _LITERAL.fullmatch(text) else []
        if kind in ("", "string"):
            return [text, *literal]
        exact = literal and isinstance(literal[0], bool) == (kind == "boolean")
        if kind == "integer" and exact and isinstance(literal[0], float):
            self.doubt |= literal[0].is_integer()  # `5.0` and `1e3`
        self.doubt |= kind == "object" or (not exact and _LENIENT.fullmatch(text) is not None)
        return [*literal, text]


def _is_altered(parameter: Parameter, text: str) -> bool:
    """Whether servers may read other text than was meant."""
    if parameter.location == "header":
        return not text.isascii() or text != text.strip()
    if parameter.location == "cookie":
        return escape_cookie(text) != text
    if parameter.location == "path":
        return "/" in text and parameter.style != "segments"
    return parameter.allow_reserved and "%" in text
