"""A YAML or JSON file that remembers its lines, so that a mistake can be shown where it stands."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeAlias, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from yaml.composer import Composer

from ..core.errors import UsageError

Keys: TypeAlias = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

MAX_VALUES = 200_000  # with aliases expanded

# YAML 1.2. PyYAML's own rules would read `NO`, `12:30` and dates as something other than text.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+\.?[0-9]*)(?:[eE][-+]?[0-9]+)?")
_ODD_SPACE = re.compile(r"[ -]*(?:\w+:)?\xa0")
_QUOTE_IT = "Indent with spaces, and put a pattern or an expression in single quotes."
_STRICT_JSON = "JSON is one value, with no comment, code fence or comma before a closing bracket."


@dataclass(frozen=True)
class Mistake:
    keys: Keys
    problem: str


class _Composer(Composer, yaml.CBaseLoader):
    """libyaml's parser, under the Python composer: the C one overflows the stack on deep input."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)

    def compose_node(self, parent: Any, index: Any) -> Any:
        # YAML would drop the `!` of `! (a && b)` without a word, and turn the rule around.
        event: Any = self.peek_event()
        if (getattr(event, "tag", None) or "").startswith("!"):
            problem = "a value that starts with ! is read as a tag"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        return super().compose_node(parent, index)


class Located:
    def __init__(self, text: str, source: str) -> None:
        """`source` names the file in messages. Raises UsageError when it cannot be parsed."""
        self.source = source
        self._lines: dict[Keys, int] = {}
        self._spellings: dict[Keys, str] = {}
        too_deep = UsageError(f"{source} is nested too deeply, or holds itself.")
        try:
            if source.lower().endswith(".json"):
                json.loads(text)
                # libyaml refuses JSON's paired escapes, and the Python parser its tabs.
                root = yaml.compose(text.replace("\t", " "), yaml.BaseLoader)
            else:
                root = _Composer(text).get_single_node()
            self.data: Any = None if root is None else self._read(root, ())
        except json.JSONDecodeError as error:
            problem = f"line {error.lineno}: not JSON: {error.msg}{_quoted(text, error.lineno)}"
            raise UsageError(f"{source}, {problem}", _STRICT_JSON) from None
        except yaml.MarkedYAMLError as error:
            if "nesting depth" in str(error.problem):  # newer parsers have a limit of their own
                raise too_deep from None
            raise UsageError(f"{source}, {_syntax_problem(error, text)}", _QUOTE_IT) from None
        except (yaml.YAMLError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise UsageError(f"{source}: {reason}", "Save it as UTF-8 text.") from None
        except RecursionError:
            raise too_deep from None

    def line(self, keys: Keys) -> int:
        """The line of the value under `keys`, or of the nearest one that holds it."""
        while keys and keys not in self._lines:
            keys = keys[:-1]
        return self._lines.get(keys, 1)

    def error(self, keys: Keys, problem: str, hint: str = "") -> UsageError:
        return UsageError(f"{self.source}, line {self.line(keys)}: {problem}", hint)

    def fit(self, model: type[Model], keys: Keys = ()) -> Model | Mistake:
        """The value under `keys` as a model, or the first thing wrong with it."""
        while True:
            try:
                return model.model_validate(self.get(keys))
            except ValidationError as error:
                # A misspelt key explains the missing one, so it is the one to name.
                first = min(error.errors(), key=lambda it: it["type"] != "extra_forbidden")
            where = (*keys, *first["loc"])
            if first["type"] != "string_type" or where not in self._spellings:
                known = [it.alias or name for name, it in model.model_fields.items()]
                return Mistake(where, _problem(first, known if len(first["loc"]) == 1 else []))
            # Text is wanted, so `pattern: 1.10` means just those characters.
            self.get(where[:-1])[where[-1]] = self._spellings.pop(where)

    def validate(self, model: type[Model], keys: Keys = ()) -> Model:
        """`fit`, raising UsageError for a mistake."""
        fitted = self.fit(model, keys)
        if isinstance(fitted, Mistake):
            raise self.error(fitted.keys, fitted.problem)
        return fitted

    def get(self, keys: Keys) -> Any:
        value = self.data
        for key in keys:
            value = value[key]
        return value

    def _read(self, node: yaml.Node, keys: Keys) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        if len(self._lines) > MAX_VALUES:
            raise self.error((), f"more than {MAX_VALUES} values, with aliases expanded")
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, keys)
        # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
        text = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        value = text if getattr(node, "style", None) else _scalar(text)
        if value is not None and not isinstance(value, str):
            self._spellings[keys] = text
        return value

    def _read_mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(keys, "a key must be plain text", _QUOTE_IT)
            self._lines[(*keys, key.value)] = key.start_mark.line + 1
            if key.value in fields:
                raise self.error((*keys, key.value), f"{key.value!r} is given twice")
            fields[key.value] = self._read(value, (*keys, key.value))
        merged = fields.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self.error((*keys, "<<"), "only mappings can be merged with <<")
            fields = defaults | fields
        return fields


def suggest(word: str, known: Sequence[str]) -> str:
    """A sentence to follow the report of an unknown word."""
    close = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known)}."


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    began = error.context_mark.line + 1 if error.context_mark else line
    for at, written in enumerate(text.split("\n")[:line], 1):
        if _ODD_SPACE.match(written):  # YAML takes it for text, and stumbles only further on
            return f"line {at}: a no-break space stands for a plain one{_quoted(text, at)}"
    return f"line {line}: not YAML: {error.problem}{_quoted(text, *sorted({began, line}))}"


def _quoted(text: str, *numbers: int) -> str:
    """As Python spells them, so that a tab or a no-break space can be seen."""
    lines = [*text.split("\n"), ""]
    return "".join(f"\n  {at}: {lines[at - 1][:100]!r}" for at in numbers)


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


def _problem(error: Any, known: Sequence[str]) -> str:
    name = next((key for key in reversed(error["loc"]) if isinstance(key, str)), "")
    if error["type"] == "extra_forbidden":
        return f"unknown key {name!r}. {suggest(name, known) if known else ''}".strip()
    if error["type"] == "missing":
        return f"{name!r} is missing"
    if error["type"] == "model_type":
        return f"expected keys and values{f' under {name!r}' if name else ''}"
    if error["input"] is None or error["type"] in ("too_short", "string_too_short"):
        return f"{name!r} is empty"
    reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(error["input"], dict | list):
        quote = ". Put it in quotes" if error["type"] == "string_type" else ""
        return f"{name!r} {reason}{quote}" if name else reason
    return f"{name!r} {reason.split(', unable')[0]}, not {error['input']!r}"
