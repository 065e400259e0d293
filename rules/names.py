"""The names that expressions see. Each value is worked out when it is first asked for.

A name that has no value gives ABSENT.
"""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import orjson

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


def parse_json(text: str | bytes) -> Json:
    """The value, or ABSENT when the text is not JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return ABSENT


class Names(dict[str, Any]):
    __slots__ = ()

    def get(self, name: str, default: Any = None) -> Any:
        value = self[name]
        return default if value is ABSENT else value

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

    def __init__(self, text: str, data: Any = None) -> None:
        self["text"] = text
        if data is not None:
            self["context"] = data
        self.parsed = parse_json(text)

    def __missing__(self, name: str) -> Any:
        if name in TEXT_NAMES:
            return self._measure(name)
        if isinstance(self.parsed, dict) and name in self.parsed:
            return self.parsed[name]
        return self.parsed if name == "json" else ABSENT


class ResponseNames(Names):
    __slots__ = ("params", "response", "tier")

    def __init__(self, response: Response, tier: str, params: Mapping[str, Json]) -> None:
        self.response = response
        self.tier = tier
        self.params = params
        self["status"] = response.status

    def __missing__(self, name: str) -> Any:
        response = self.response
        if name == "body":
            value = ABSENT if response.cut else parse_json(response.body)
        elif name == "text":
            value = response.body.decode(errors="replace")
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
