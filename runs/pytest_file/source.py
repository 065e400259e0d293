"""Python source for a recipe's values and requests. Foreign text enters only through `ascii`."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from ...core.capture import Source
from ...core.operation import Json
from ...core.recipe import StoredTemplate
from ...core.template import Escape, Slot
from ...core.unique import Unique

Names: TypeAlias = Callable[[str], str]  # the expression for each slot

_WIDTH = 96
_LONG_RUN = re.compile(r"(.{1,8}?)\1{79,}", re.DOTALL)
_LETTERS = {"hex": "abcdef", "digits": "123456789", "upper": "ABCDEFGHIJKMNPQR", "lower": ""}
_ESCAPED: Mapping[Escape, str] = {
    "url": "in_url({})",
    "segments": "in_url({}, '/')",
    "json": "json.dumps({})",
    "json_url": "in_url(json.dumps({}))",
    "xml": "in_xml({})",
    "header": "str({})",
    "raw": "str({})",
}
_STAND_IN = "\ue000"


class UnwritableError(Exception):
    """Why a finding cannot be a test."""


class Code(str):
    """An expression, among values that are to be spelled as literals."""


def name_of(slot: str) -> str:
    """A report may have come from anywhere."""
    if not re.fullmatch(r"(id|unique|token|supplied|edit)\d{1,4}", slot):
        raise UnwritableError("its steps are damaged")
    return slot


def literal(value: Json, indent: int = 0) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, dict):
        pairs = [f"{_text(str(at))}: {literal(it, indent + 4)}" for at, it in value.items()]
        return wrapped("{", pairs, "}", indent)
    if isinstance(value, list | tuple):
        return wrapped("[", [literal(it, indent + 4) for it in value], "]", indent)
    return f"float('{value}')" if isinstance(value, float) and value - value != 0 else ascii(value)


def wrapped(start: str, parts: Sequence[str], end: str, indent: int) -> str:
    whole = start + ", ".join(parts) + end
    if len(whole) + indent + 12 <= _WIDTH and "\n" not in whole:
        return whole
    lines = "".join(f"{' ' * (indent + 4)}{part},\n" for part in parts)
    return f"{start}\n{lines}{' ' * indent}{end}"


def _text(text: str) -> str:
    """A long run of one piece is written as a product."""
    parts, done = [], 0
    for run in _LONG_RUN.finditer(text):
        parts += [_quoted(text[done : run.start()])] if run.start() > done else []
        parts.append(f"{_quoted(run[1])} * {len(run[0]) // len(run[1])}")
        done = run.end()
    return " + ".join(parts + ([_quoted(text[done:])] if text[done:] or not parts else []))


def _quoted(text: str) -> str:
    spelled = ascii(text)
    return spelled if '"' in text or "'" in text else f'"{spelled[1:-1]}"'


def joined(pieces: Sequence[str | Slot], names: Names) -> str:
    parts = [
        _ESCAPED[piece.escape].format(names(piece.name))
        if isinstance(piece, Slot)
        else _text(piece)
        for piece in pieces
    ]
    return " + ".join(parts) or '""'


def arguments(request: StoredTemplate, names: Names, indent: int) -> list[str]:
    """Those of a `Call`."""
    headers = {name: Code(joined(pieces, names)) for name, pieces in request.headers.items()}
    body, given = as_json(request, names), [_text(request.method), joined(request.target, names)]
    usual = {"Accept": ('"*/*"', '"application/json"'), "Content-Type": ('"application/json"',)}
    headers = {
        name: text
        for name, text in headers.items()
        if text not in usual.get(name, ()) or (name == "Content-Type" and body is None)
    }
    given += [f"headers={literal(headers, indent + 4)}"] if headers else []
    if body is not None:
        given.append(f"json={literal(body, indent + 4)}")
    elif request.body is not None:
        given.append(f'content=({joined(request.body, names)}).encode("latin-1")')
    return given


def as_json(request: StoredTemplate, names: Names) -> Json:
    """The body as values, if `json.dumps` gives its very bytes again. Otherwise None."""
    slots = [piece for piece in request.body or () if isinstance(piece, Slot)]
    if request.body is None or any(slot.escape != "json" for slot in slots):
        return None
    if "json" not in "".join(map(str, request.headers.get("Content-Type", ()))):
        return None
    text = "".join(
        json.dumps(_STAND_IN + piece.name) if isinstance(piece, Slot) else piece
        for piece in request.body
    )
    marks = {_STAND_IN + slot.name: Code(names(slot.name)) for slot in slots}
    try:
        value = json.loads(text)
        is_exact = json.dumps(value, separators=(",", ":")) == text
        return _with_code(value, marks, 0) if is_exact else None
    except (ValueError, RecursionError):
        return None


def _with_code(value: Json, marks: Mapping[str, Code], depth: int) -> Json:
    if depth > 12 or (isinstance(value, list | dict) and len(value) > 50):
        raise ValueError("shorter as text")
    if isinstance(value, dict):
        return {name: _with_code(it, marks, depth + 1) for name, it in value.items()}
    if isinstance(value, list):
        return [_with_code(it, marks, depth + 1) for it in value]
    return marks.get(value, value) if isinstance(value, str) else value


def fresh(unique: Unique) -> str:
    if unique.style == "integer":
        return f"api.unique_number({unique.low:_}, {unique.span:_})"
    if unique.style == "uuid":
        return 'api.unique("00000000-7ab1-4c0d-9e57-", letters="0123456789abcdef", size=12)'
    given = {"before": unique.prefix, "after": unique.suffix, "letters": _LETTERS[unique.style]}
    parts = [f"{name}={_text(text)}" for name, text in given.items() if text]
    parts += [f"size={unique.width}"] if unique.width != 10 else []
    return f"api.unique({', '.join(parts)})"


def taken(source: Source, answer: str, names: Names) -> str:
    """A key or an edit token, from an answer."""
    in_json = f"{answer}.json()" + "".join(f"[{literal(it)}]" for it in source.keys)
    if source.kind == "slot":
        return names(source.value)
    if source.kind == "constant":
        return f"key({literal(source.value)})"
    if source.kind == "location":
        header = f"{answer}.headers[{literal(source.value or 'location')}]"
        return f"key(last_segment({in_json if source.keys else header}))"
    if source.kind == "header":
        return f"{answer}.headers[{literal(source.value)}]"
    return f"key({answer}.text.strip())" if source.kind == "text" else f"key({in_json})"
