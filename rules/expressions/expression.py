"""A compiled expression, and the evidence for its result."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import cel

from ...core.case import ABSENT
from ..evidence import show
from ..names import REQUEST_FIELDS, RESPONSE_NAMES
from .errors import NOT_GIVEN, AbsentError, ExpressionError, UnreadableError
from .logic import evaluator, execute, has_logic, operands
from .rewrite import Path, Rewriter
from .shortcut import shortcut
from .syntax import parse

MAX_LENGTH = 10_000

# The library logs each error that it also raises, which would be a line for every response.
logging.getLogger("cel").setLevel(logging.CRITICAL)

_SYNTAX_ERROR = re.compile(r"<input>:(\d+):(\d+): ")
_SLIPS = {
    r"\b(and|or|not)\b": "Write &&, || and ! for and, or and not",
    r"(?<![=!<>])=(?!=)|===|!==": "Compare with == and !=",
    r"\\[^\\'\"abfnrtvuUx0-7]": "Write a pattern as a raw string: r'\\d+'",
    r"[‘’“”]": "Use straight quotes",
}


class Expression:
    def __init__(self, source: str, *, responses: bool = False, asserted: bool = False) -> None:
        """Raises ValueError for a mistake. With `responses`, so is a name that no response has."""
        self.source = source.strip()
        if len(source) > MAX_LENGTH:
            raise ValueError(f"the expression is longer than {MAX_LENGTH} characters")
        _check_syntax(self.source)
        rewriter = Rewriter(fold_headers=responses)
        try:
            plain = rewriter.emit(parse(self.source))
        except RecursionError:
            raise ValueError("the expression is nested too deeply") from None
        try:
            self._program = cel.compile(plain)
            tree = parse(plain)
            self._despite_errors = evaluator(tree) if has_logic(tree) else None
        except (ValueError, RecursionError):
            raise ValueError("the expression is nested too deeply") from None
        self._functions = rewriter.functions
        paths = {name: replace(it, asserted=asserted) for it, name in rewriter.variables.items()}
        self._variables = [(name, path.root, path.reader()) for name, path in paths.items()]
        self.shortcut = shortcut(tree, paths)
        self._operands = [(shortcut(it, paths), has_logic(it)) for it in operands(tree)]
        self.roots = {path.root for path in rewriter.variables}
        places = [Path(path.root, path.keys) for path in rewriter.variables]
        self._shown = {str(place): place.reader() for place in places}
        if responses:
            for path in rewriter.variables:
                _check_response_path(path)

    def value(self, names: Mapping[str, Any]) -> Any:
        """`names` gives ABSENT for a name that has no value."""
        scope: dict[str, Any] = self._functions.copy()
        for variable, root, read in self._variables:
            value = _read(read, names)
            if value is ABSENT:  # `describe` says which
                value = ExpressionError(NOT_GIVEN) if root == "context" else AbsentError()
            scope[variable] = value
        try:
            return execute(self._program, scope)
        except ExpressionError:
            if self._despite_errors is None or self._has_one_cause(names):
                raise
        return self._despite_errors(scope)

    def _has_one_cause(self, names: Mapping[str, Any]) -> bool:
        """Whether one plain operand alone can have failed, as where a `when` meets an absent field.

        That may be so for every response of a run, and a second look would cost four times as much.
        """
        return [logic for answer, logic in self._operands if answer(names) is None] == [False]

    def holds(self, names: Mapping[str, Any]) -> bool:
        value = self.shortcut(names)
        if value is None:
            value = self.value(names)
        if value is True or value is False:
            return value
        raise ExpressionError("it is neither true nor false")

    def describe(self, names: Mapping[str, Any]) -> str:
        """The values that the expression reads."""
        values = ((name, _read(read, names)) for name, read in self._shown.items())
        return ", ".join(
            f"{name} is absent" if value is ABSENT else f"{name} = {show(value)}"
            for name, value in values
            if not isinstance(value, UnreadableError)
        )


def _read(read: Callable[[Mapping[str, Any]], Any], names: Mapping[str, Any]) -> Any:
    try:
        return read(names)
    except UnreadableError as error:
        return error


def _check_syntax(source: str) -> None:
    try:
        cel.compile(source)
    except ValueError as error:
        place = _SYNTAX_ERROR.search(str(error))
        lines = source.splitlines() or [""]
        rest = lines[min(int(place[1]), len(lines)) - 1][int(place[2]) - 1 :] if place else source
        reason = f"cannot be read from {rest[:40]!r}" if rest else "stops short"
        advice = next((f". {text}" for slip, text in _SLIPS.items() if re.search(slip, source)), "")
        raise ValueError(f"the expression {reason}{advice}") from None


def _check_response_path(path: Path) -> None:
    if path.root not in RESPONSE_NAMES:
        close = get_close_matches(path.root, RESPONSE_NAMES, n=1, cutoff=0.75)
        advice = (
            f"Did you mean {close[0]}?"
            if close
            else f"Write body.{path.root} for a field, and headers['content-type'] for a header"
        )
        raise ValueError(f"a response has no {path.root!r}. {advice}")
    if path.root == "request" and path.keys and path.keys[0] not in REQUEST_FIELDS:
        raise ValueError(f"there is no {path}. A request has {', '.join(REQUEST_FIELDS)}")
