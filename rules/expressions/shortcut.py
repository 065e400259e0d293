"""Answers the commonest conditions without a call to the library, which a load test would feel.

It reads the rewritten expression, and knows only comparisons of numbers, strings and nulls, joined
by `&&`, `||` and `!`. For anything else, an error included, it gives None, and the library decides.
A property test holds the two to the same answers.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import cel

from ...core.case import ABSENT
from .syntax import Node

Read: TypeAlias = Callable[[Mapping[str, Any]], Any]
Shortcut: TypeAlias = Callable[[Mapping[str, Any]], bool | None]

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMBERS = (int, float)
_EXACT = 2**53  # beyond this, the library's integers and decimals are not Python's


def shortcut(node: Node, variables: Mapping[str, Read]) -> Shortcut:
    if node.kind == "binary" and node.text in ("&&", "||"):
        return _junction([shortcut(part, variables) for part in node.parts], node.text == "&&")
    if (node.kind, node.text) == ("unary", "!"):
        inner = shortcut(node.parts[0], variables)
        return lambda names: None if (answer := inner(names)) is None else not answer
    if node.kind != "binary":
        read = _operand(node, variables)
        return lambda names: value if type(value := read(names)) is bool else None
    left, right = node.parts
    if node.text == "in":
        return _membership(_operand(left, variables), right)
    return _comparison(node.text, _operand(left, variables), _operand(right, variables))


def _operand(node: Node, variables: Mapping[str, Read]) -> Read:
    if node.kind == "name" and node.text in variables:
        return variables[node.text]
    value = _constant(node)
    return lambda names: value


def _constant(node: Node) -> Any:
    return cel.evaluate(node.text) if node.kind == "literal" else ABSENT


def _junction(parts: Sequence[Shortcut], carry_on: bool) -> Shortcut:
    def answer(names: Mapping[str, Any]) -> bool | None:
        for part in parts:
            result = part(names)
            if result is not carry_on:
                return result
        return carry_on

    return answer


def _comparison(symbol: str, read_left: Read, read_right: Read) -> Shortcut:
    compare = _COMPARISONS[symbol]
    equality = symbol in ("==", "!=")

    def answer(names: Mapping[str, Any]) -> bool | None:
        left, right = read_left(names), read_right(names)
        if type(left) in _NUMBERS and type(right) in _NUMBERS:
            known = -_EXACT < left < _EXACT and -_EXACT < right < _EXACT
        elif left is None or right is None:
            known = equality and left is not ABSENT and right is not ABSENT
        else:
            known = equality and type(left) is type(right) and type(left) in (str, bool)
        result: bool | None = compare(left, right) if known else None
        return result

    return answer


def _membership(read: Read, choices: Node) -> Shortcut:
    values = [_constant(part) for part in choices.parts] if choices.kind == "list" else []
    kinds = {type(value) for value in values}
    if kinds not in ({str}, {int}):
        return lambda names: None
    members = frozenset(values)
    return lambda names: value in members if type(value := read(names)) in kinds else None
