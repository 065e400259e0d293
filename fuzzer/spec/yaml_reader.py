"""YAML as OpenAPI means it: YAML 1.2 scalars, string keys, and bounded aliases.

Values are built from libyaml's events, because its own composer recurses in C and crashes the
interpreter on deep nesting. An alias shares its anchor's value, but is charged as a copy.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from ...core.operation import Json
from .limits import MAX_DEPTH, Allowance, too_deep

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **{
        sign + word: float(sign + "inf")
        for sign in ("", "+", "-")
        for word in (".inf", ".Inf", ".INF")
    },
}
# Digits after a leading zero stay text, as postal codes do, until a schema asks for a number.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,400})|0x[0-9a-fA-F]{1,300}|0o[0-7]{1,300}")
_DECIMAL = re.compile(r"-?(\.[0-9]+|(0|[1-9][0-9]{0,400})(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STRING_TAGS = ("!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:binary")


class SpelledNumber(float):
    """Remembers how it was written, for when `1.10` turns out to be a string."""

    text: str


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not been read yet."""

    value: Any
    anchor: str | None = None
    start: int = 0  # in the text with aliases expanded
    height: int = 0  # of its tallest member
    key: str | None = None
    merged: dict[str, Json] | None = None


def read_yaml(text: str, name: str, allowance: Allowance, warnings: list[str]) -> list[Json]:
    """Each YAML document in `text`. Raises `yaml.YAMLError`, or LimitError."""
    return _Builder(name, allowance, warnings).build(text)


class _Builder:
    def __init__(self, name: str, allowance: Allowance, warnings: list[str]) -> None:
        self._name = name
        self._allowance = allowance
        self._warnings = warnings
        self._stack = [_Open([])]
        self._anchors: dict[str, tuple[Json, int, int]] = {}  # value, size, height
        self._growth = 0

    def build(self, text: str) -> list[Json]:
        events: Any = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        for event in events:
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self._scalar(event)
            elif kind is yaml.MappingStartEvent:
                self._open({}, event)
            elif kind is yaml.SequenceStartEvent:
                self._open([], event)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close(event)
            elif kind is yaml.AliasEvent:
                self._alias(event)
        return list(self._stack[0].value)

    def _scalar(self, event: Any) -> None:
        top = self._stack[-1]
        is_key = top.key is None and type(top.value) is dict
        is_text = is_key or event.style or event.tag in _STRING_TAGS
        value = event.value if is_text else plain_scalar(event.value)
        if event.anchor:
            self._anchors[event.anchor] = (value, len(event.value) + 1, 0)
        self._add(value, 0, event)

    def _open(self, value: Json, event: Any) -> None:
        if len(self._stack) > MAX_DEPTH:
            raise too_deep(self._at(event))
        self._stack.append(_Open(value, event.anchor, event.start_mark.index + self._growth))

    def _close(self, event: Any) -> None:
        done = self._stack.pop()
        value = done.merged | done.value if done.merged else done.value
        if done.anchor:
            size = event.end_mark.index + self._growth - done.start
            self._anchors[done.anchor] = (value, size, done.height + 1)
        self._add(value, done.height + 1, event)

    def _alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            if any(parent.anchor == event.anchor for parent in self._stack):
                raise too_deep(f"{self._at(event)}, where *{event.anchor} contains itself,")
            raise _error(f"the alias *{event.anchor} has no anchor", event)
        value, size, height = self._anchors[event.anchor]
        self._growth += size
        self._allowance.spend(size, self._at(event))
        if len(self._stack) - 1 + height > MAX_DEPTH:
            raise too_deep(self._at(event))
        self._add(value, height, event)

    def _add(self, value: Json, height: int, event: Any) -> None:
        top = self._stack[-1]
        if height > top.height:
            top.height = height
        if type(top.value) is list:
            top.value.append(value)
        elif top.key is None:
            if height:
                raise _error("a key must be text, so put quotes around {{ or [", event)
            top.key = str(value)
            if top.key in top.value:
                self._warnings.append(f"{self._at(event)}: '{value}' is repeated; the last is used")
        else:
            if top.key == "<<":
                self._merge(top, value, event)
            else:
                top.value[top.key] = value
            top.key = None

    def _merge(self, top: _Open, value: Json, event: Any) -> None:
        top.merged = top.merged or {}
        for source in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise _error("<< merges mappings only", event)
            top.merged.update(source)

    def _at(self, event: Any) -> str:
        return f"{self._name}, line {event.start_mark.line + 1}"


def plain_scalar(text: str) -> Json:
    """What unquoted text stands for."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _DECIMAL.fullmatch(text):
        number = SpelledNumber(text)
        number.text = text
        return number
    return text


def _error(problem: str, event: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
