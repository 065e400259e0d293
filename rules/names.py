"""The names that expressions see. Each value is worked out when it is first asked for.

A name that has no value gives ABSENT. That a field is absent is known only of what could be read,
so `Names.unreadable` says when it may be there after all.
"""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from email.message import Message
from functools import lru_cache
from typing import Any, ClassVar, NoReturn
from urllib.parse import parse_qsl

import orjson
import webencodings

from ..core.case import ABSENT
from ..core.exchange import Request
from ..core.operation import Json
from ..core.rule_tally import Response

HEADING_NAMES = tuple(f"h{level}_count" for level in range(1, 7))
TEXT_NAMES = ("text", "words", "chars", *HEADING_NAMES)
RESPONSE_NAMES = ("status", "headers", "body", "latency_ms", "tier", "request", *TEXT_NAMES)
REQUEST_FIELDS = ("method", "path", "params", "body")

_FRONT_MATTER = re.compile(r"\A---\r?\n.*?\n---\r?\n", re.DOTALL)
_HTML_HEADING = re.compile(r"<(h[1-6])[\s>]")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[ \t]*+(?:[A-Za-z][\w+-]*+(?=[\s{\[]))?")
_JSON_TYPE = re.compile(r"[^;]*[/+]json\s*(?:;|$)", re.IGNORECASE)


def parse_json(text: str | bytes) -> Json:
    """The value, or ABSENT when the text is not JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return ABSENT


def json_text(value: object) -> str:
    """An object as the rules see it. Raises ValueError for one that JSON cannot hold."""
    try:
        json.dumps(value, allow_nan=False, default=_loosely, skipkeys=True)  # orjson: NaN is null
        return orjson.dumps(value, default=_exactly).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"it cannot be written as JSON: {error}") from None


def values_text(value: Json) -> str:
    """What an object says, for the checks of words: its values, without its keys or escapes."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return "\n\n".join(values_text(it) for it in items if it is not None)
    return value if isinstance(value, str) else json.dumps(value)


def _loosely(value: Any) -> object:
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def _exactly(value: Any) -> object:
    if isinstance(value, Decimal) and value.is_finite():
        return orjson.Fragment(str(value))
    if hasattr(value, "model_dump"):
        # Pydantic knows its own types, such as a URL or a set, but would make text of a Decimal.
        return _with_decimals(value.model_dump(mode="json"), value.model_dump())
    raise TypeError


def _with_decimals(written: Any, typed: Any) -> Any:
    if isinstance(typed, Decimal):
        return typed
    if isinstance(written, dict) and isinstance(typed, dict):
        return {key: _with_decimals(it, typed.get(key)) for key, it in written.items()}
    if isinstance(written, list) and isinstance(typed, list | tuple):
        return list(map(_with_decimals, written, typed))
    return written


def text_of(body: bytes, headers: Mapping[str, str]) -> str:
    """As a browser reads it."""
    return str(webencodings.decode(body, _charset(headers.get("content-type", "")))[0])


@lru_cache(maxsize=64)
def _charset(content_type: str) -> webencodings.Encoding:
    header = Message()
    header["content-type"] = content_type
    return webencodings.lookup(header.get_content_charset("utf-8")) or webencodings.UTF8


def unfenced(text: str) -> str:
    """What is inside a Markdown code fence, if that is the whole text. Otherwise the text."""
    stripped = text.strip()
    opening = _FENCE.match(stripped)
    if opening is None or not stripped.endswith(opening[1]):
        return text
    return stripped[opening.end() :].rstrip(opening[1][0])


class Names(dict[str, Any]):
    __slots__ = ()
    # Comparing one of these with null asks what the subject is, and so always has an answer.
    kinds: ClassVar[tuple[str, ...]] = ()

    def get(self, name: str, default: Any = None) -> Any:
        value = self[name]
        return default if value is ABSENT else value

    def unreadable(self, root: str, keys: tuple[Any, ...], asserted: bool) -> str:
        """Why it cannot be told whether this path, which has no value, is there. Or nothing."""
        return ""

    def _measure(self, name: str) -> int:
        text = self["text"]
        if name in HEADING_NAMES:
            counts = _headings(text)
            self.update({heading: counts[heading[:2]] for heading in HEADING_NAMES})
            return counts[name[:2]]
        return len(text.split() if name == "words" else text)


class OutputNames(Names):
    """Measures of the text and the caller's data come first, so that no output can fake them."""

    __slots__ = ("parsed",)
    kinds = ("json", "headers")  # is it JSON, and is it a response?

    def __init__(self, text: str, data: Any = None) -> None:
        self["text"] = text
        if hasattr(data, "model_dump"):  # as a gate's `context_model` gives
            data = data.model_dump()
        self["context"] = ABSENT if data is None else data
        self["json"] = self.parsed = parse_json(unfenced(text))

    def __missing__(self, name: str) -> Any:
        if name in TEXT_NAMES:
            return self._measure(name)
        return self.parsed.get(name, ABSENT) if isinstance(self.parsed, dict) else ABSENT

    def unreadable(self, root: str, keys: tuple[Any, ...], asserted: bool) -> str:
        if root == "context" or root in TEXT_NAMES:
            return ""
        if self.parsed is ABSENT:
            return "the output is not JSON"
        value, holder = self.parsed, "the output"
        if root != "json" and not isinstance(value, dict):
            return "the output is not a JSON object"
        for key in keys if root == "json" else (root, *keys):
            # The field may well be inside: in an item of the list, or in JSON written as a string.
            if type(key) is str and key != "length" and _wraps_fields(value):
                return f"{holder} is not a JSON object"
            try:
                value, holder = value[key], key if type(key) is str else f"an item of {holder}"
            except (LookupError, TypeError):
                break
        return ""


def _wraps_fields(value: Json) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, str) and "{" in value


class ResponseNames(Names):
    __slots__ = ("params", "response", "tier")
    kinds = ("body",)

    def __init__(self, response: Response, tier: str, params: Mapping[str, Json]) -> None:
        self.response = response
        self.tier = tier
        self.params = params
        self["status"] = response.status

    def __missing__(self, name: str) -> Any:
        response = self.response
        if name == "body":
            value = ABSENT if response.cut else _received_body(response.body)
        elif name == "text":
            value = text_of(response.body, response.headers)
        elif name == "request":
            value = request_names(response.request, self.params)
        elif name == "headers":
            value = dict(response.headers)
        elif name == "latency_ms":
            value = response.latency_ms
        elif name == "tier":
            value = str(self.tier)
        else:
            value = self._measure(name) if name in TEXT_NAMES else ABSENT
        self[name] = value
        return value

    def unreadable(self, root: str, keys: tuple[Any, ...], asserted: bool) -> str:
        """A page or an image has no fields. A body that is meant as JSON may have any."""
        body = self.response.body
        if root != "body" or self["body"] is not ABSENT or not body.strip():
            return ""
        kind = self["headers"].get("content-type")
        opens, cut = body.lstrip().startswith((b"{", b"[")), self.response.cut
        is_json = _JSON_TYPE.match(kind) if kind else opens
        if is_json or (asserted and opens and cut):
            return "the body is too large to read" if cut else "the body is broken JSON"
        # As in JSON Lines, or a stream of events.
        if asserted and keys and re.search(rf'"{re.escape(str(keys[-1]))}"\s*:', self["text"]):
            return f"the body is not one JSON value, and has a field {keys[-1]}"
        return ""


def _received_body(received: bytes) -> Json:
    """orjson refuses a byte order mark, and the lone surrogate that a server echoes to a fuzzer."""
    body = parse_json(received)
    if body is ABSENT:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(received, parse_constant=_refuse_constant)
    return body


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def request_names(request: Request, params: Mapping[str, Json]) -> dict[str, Json]:
    seen: dict[str, Json] = {
        "method": request.method,
        "path": request.target.partition("?")[0],
        "params": dict(params),
    }
    if request.body is not None:
        seen["body"] = _sent_body(request.body, request)
    return seen


def _sent_body(sent: bytes, request: Request) -> Json:
    """A fuzzed body, such as one in UTF-16, is read as a lenient server would read it."""
    if (body := parse_json(sent)) is not ABSENT:
        return body
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(sent)
    text = sent.decode(errors="replace")
    is_form = any("x-www-form-urlencoded" in value for _, value in request.headers)
    return dict(parse_qsl(text, keep_blank_values=True)) if is_form else text


def _headings(text: str) -> Counter[str]:
    """Headings as Markdown reads them, so a comment in a code block is not one."""
    from markdown_it import MarkdownIt

    counts: Counter[str] = Counter()
    for token in MarkdownIt().disable("inline").parse(_FRONT_MATTER.sub("", text)):
        if token.type == "heading_open":
            counts[token.tag] += 1
        elif token.type == "html_block":
            counts.update(_HTML_HEADING.findall(token.content.lower()))
    return counts
