"""`&&`, `||` and the macros, for an expression in which the library met an error.

CEL's `all` and `exists` combine their items as `&&` and `||` do: one that decides the result hides
the errors of the others, wherever it stands. The library stops at the first error instead. Of
several errors it also reports whichever came last, and a `when` must tell an absent field from a
wrong value whatever their order. So here the library evaluates only the parts in between.

A value that the library does give needs no second look: turning an error into a value never
changes a result that was reached in spite of it.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import cel

from .errors import WRONG_TYPE, AbsentError, ExpressionError, translate
from .functions import MACROS
from .syntax import SyntaxNode, spell

# Values and functions by name. A name that has no value holds the error that using it gives.
Scope: TypeAlias = Mapping[str, Any]
Evaluator: TypeAlias = Callable[[Scope], Any]

_UNBOUND = re.compile(r"Undefined variable or function: '(\w+)'")


def execute(program: Any, scope: Scope) -> Any:
    """Runs a compiled program. A name that holds an error raises it only if it is reached."""
    bound = {name: it for name, it in scope.items() if not isinstance(it, ExpressionError)}
    try:
        return program.execute(bound)
    except Exception as error:
        unbound = _UNBOUND.search(str(error))
        cause = scope.get(unbound[1]) if unbound else None
        raise (cause if isinstance(cause, ExpressionError) else translate(error)) from None


def operands(node: SyntaxNode) -> tuple[SyntaxNode, ...]:
    """What `&&` or `||` joins at the top of an expression, or else all of it."""
    return node.parts if _is_junction(node) else (node,)


def has_logic(node: SyntaxNode) -> bool:
    return _is_junction(node) or _is_macro(node) or any(map(has_logic, node.parts))


def evaluator(node: SyntaxNode) -> Evaluator:
    """`node` is plain CEL, as the rewriter gives it."""
    if _is_junction(node):
        operands = [evaluator(part) for part in node.parts]
        decisive = node.text == "||"
        return lambda scope: _combine(decisive, (_attempt(it, scope) for it in operands))
    if _is_macro(node):
        return _Macro(node)
    return _Between(node)


def _is_junction(node: SyntaxNode) -> bool:
    return node.kind == "binary" and node.text in ("&&", "||")


def _is_macro(node: SyntaxNode) -> bool:
    return node.kind == "method" and node.text in MACROS


def _attempt(evaluate: Evaluator, scope: Scope) -> Any:
    try:
        return evaluate(scope)
    except ExpressionError as error:
        return error


def _combine(decisive: bool, results: Iterable[Any]) -> bool:
    errors = []
    for result in results:
        if not isinstance(result, bool):
            errors.append(result if isinstance(result, Exception) else ExpressionError(WRONG_TYPE))
        elif result == decisive:
            return decisive
    _raise_gravest(errors)
    return not decisive


def _raise_gravest(results: Iterable[Any]) -> None:
    """An absent field comes last, since it makes a rule not apply."""
    errors = [it for it in results if isinstance(it, ExpressionError)]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, AbsentError))


def _raise_unless_whole(results: list[Any]) -> None:
    """One item without the field must not make a rule pass over the items that have it."""
    try:
        _raise_gravest(results)
    except AbsentError as error:
        if all(it is False or isinstance(it, AbsentError) for it in results):
            raise
        reason = str(error) or "a field is absent"
        raise ExpressionError(f"for one of the items {reason}") from None


class _Macro:
    def __init__(self, node: SyntaxNode) -> None:
        receiver, variable, *steps = node.parts
        self._name, self._variable = node.text, variable.text
        self._items = evaluator(receiver)
        self._steps = [evaluator(step) for step in steps]

    def __call__(self, scope: Scope) -> Any:
        items = self._items(scope)
        if not isinstance(items, list | dict):
            raise ExpressionError(WRONG_TYPE)
        if self._name in ("all", "exists"):
            return _combine(self._name == "exists", self._each(self._steps[0], items, scope))
        if self._name != "map" or len(self._steps) == 2:
            items = self._filtered(list(items), scope)
        if self._name == "map":
            mapped = list(self._each(self._steps[-1], items, scope))
            _raise_unless_whole(mapped)
            return mapped
        return items if self._name == "filter" else len(items) == 1

    def _each(self, step: Evaluator, items: Iterable[Any], scope: Scope) -> Iterable[Any]:
        return (_attempt(step, {**scope, self._variable: item}) for item in items)

    def _filtered(self, items: list[Any], scope: Scope) -> list[Any]:
        tests = list(self._each(self._steps[0], items, scope))
        if not all(isinstance(test, bool | ExpressionError) for test in tests):
            raise ExpressionError(WRONG_TYPE)
        _raise_unless_whole(tests)
        return [item for item, kept in zip(items, tests, strict=True) if kept]


class _Between:
    """A program for the library, in which each junction and macro has become a variable."""

    def __init__(self, node: SyntaxNode) -> None:
        self._inner: dict[str, Evaluator] = {}
        self._names: set[str] = set()  # binding the rest, for each item, would be quadratic
        self._program = cel.compile(self._source(node))

    def _source(self, node: SyntaxNode) -> str:
        if _is_junction(node) or _is_macro(node):
            name = f"_inner{len(self._inner)}"
            self._inner[name] = evaluator(node)
            return name
        if node.kind in ("name", "call"):
            self._names.add(node.text)
        if node.kind == "method":  # as in `math.abs`
            self._names.add(f"{node.parts[0].text}.{node.text}")
        return spell(node, [self._source(part) for part in node.parts])

    def __call__(self, scope: Scope) -> Any:
        own = {name: scope[name] for name in self._names if name in scope}
        own |= {name: _attempt(inner, scope) for name, inner in self._inner.items()}
        return execute(self._program, own)
