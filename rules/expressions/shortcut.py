"""Answers everyday conditions without a call to the library, which a load test would feel.

Invariants:
- It gives the library's answer or None, and on None the library decides. So anything unusual only
  has to raise: an absent field, a wrong type, a huge number, a form that is not known here.
  A property test holds the two to the same answers.
- The rewritten expression becomes one Python function, whose source holds none of the user's text.
  Every constant, key and function reaches it through a numbered name.
"""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeAlias

import cel

from ...core.case import ABSENT
from .functions import FUNCTIONS, SIZE, TYPES
from .rewrite import Path
from .syntax import SyntaxNode

Shortcut: TypeAlias = Callable[[Mapping[str, Any]], bool | None]
Code: TypeAlias = tuple[str, str]  # Python source, and the guard below that it is known to pass

_EXACT = 2**53  # beyond this, the library's integers and decimals are not Python's
_ORDERINGS = {"<": "<", "<=": "<=", ">": ">", ">=": ">="}
_JUNCTIONS = {"&&": " and ", "||": " or "}
_AFFIXES = {"startsWith": "startswith", "endsWith": "endswith"}
_QUANTIFIERS = {"all": "all", "exists": "any"}
_TYPE_NAMES = {int: "int", float: "double", str: "string", bool: "bool", list: "list", dict: "map"}
_FUNCTION = (
    "def answer(names):\n    try:\n        return {}\n    except Exception:\n        return None"
)


def _unsure() -> NoReturn:
    raise TypeError


def _plain(value: Any) -> Any:
    """A value that the library would hand on as it is."""
    if type(value) in (int, float):
        return value if -_EXACT < value < _EXACT else _unsure()
    return value if value is None or type(value) in (str, list, dict, bool) else _unsure()


# Each guard gives the value or raises. They are written out in place, since a call costs more.
_GUARDS = {
    "number": f"(it if type(it := {{}}) in NUMBERS and {-_EXACT} < it < {_EXACT} else unsure())",
    "string": "(it if type(it := {}) is str else unsure())",
    "truth": "(it if type(it := {}) is bool else unsure())",
    "present": "(it if (it := {}) is not ABSENT else unsure())",
    "plain": "plain({})",
}
_LENGTH = "(it['length'] if type(it := {}) is dict else len(it))"
_NAMES = {"ABSENT": ABSENT, "NUMBERS": (int, float), "plain": _plain, "unsure": _unsure}
_UNSURE: Code = ("unsure()", "")


def shortcut(node: SyntaxNode, variables: Mapping[str, Path]) -> Shortcut:
    writer = _Writer(variables)
    try:
        exec(_FUNCTION.format(writer.guarded(node, "truth")), writer.names)
    except (SyntaxError, RecursionError, MemoryError):  # how Python refuses deep nesting
        return lambda names: None
    answer: Shortcut = writer.names["answer"]
    return answer


class _Writer:
    def __init__(self, variables: Mapping[str, Path]) -> None:
        self.names: dict[str, Any] = dict(_NAMES)
        self._variables = variables
        self._bound: dict[str, str] = {}  # by the macros that enclose the current node

    def guarded(self, node: SyntaxNode, guard: str) -> str:
        return _guarded(self._code(node), guard)

    def _name(self, value: Any) -> str:
        name = f"k{len(self.names)}"
        self.names[name] = value
        return name

    def _code(self, node: SyntaxNode) -> Code:
        match node.kind, node.text, node.parts:
            case "literal", text, _ if text[-1] not in "uU":
                return self._constant(cel.evaluate(text))
            case "name", text, _ if text in self._bound:
                return self._bound[text], ""
            case "name", text, _ if text in self._variables:
                return self._read(self._variables[text]), ""
            case "field", key, (holder,):
                return f"{self.guarded(holder, 'plain')}[{self._name(key)}]", ""
            case "unary", "!", (operand,):
                return f"(not {self.guarded(operand, 'truth')})", "truth"
            case "binary", symbol, parts if symbol in _JUNCTIONS:
                joined = _JUNCTIONS[symbol].join(self.guarded(part, "truth") for part in parts)
                return f"({joined})", "truth"
            case "binary", symbol, (left, right):
                return f"({self._comparison(symbol, left, right)})", "truth"
            case "call" | "method", _, _:
                return self._call(node)
        return _UNSURE

    def _constant(self, value: Any) -> Code:
        guard = {str: "string", bool: "truth", type(None): "null"}.get(type(value), "")
        exact = type(value) in (int, float) and abs(value) < _EXACT
        return self._name(value), "number" if exact else guard

    def _read(self, path: Path) -> str:
        """Subscripts suit parsed JSON only, and the caller's own data may be anything."""
        named = all(key is SIZE or type(key) is str for key in path.keys)
        optional = path.tested or path.default is not ABSENT
        sized = SIZE in path.keys or "length" in path.keys
        if not named or path.root == "context" or (optional and (sized or len(path.keys) != 1)):
            return f"{self._name(path.reader())}(names)"
        source = f"names[{self._name(path.root)}]"
        if optional:
            found = f"{source}.get({self._name(path.keys[0])}, {self._name(path.default)})"
            return f"({found} is not ABSENT)" if path.tested else found
        for key in path.keys:
            step = "len({})" if key is SIZE else _LENGTH if key == "length" else "{}[{}]"
            source = step.format(source, self._name(key))
        return source

    def _comparison(self, symbol: str, left: SyntaxNode, right: SyntaxNode) -> str:
        if symbol in _ORDERINGS:
            return _ORDERINGS[symbol].join(self.guarded(it, "number") for it in (left, right))
        if symbol == "in":
            choices = [self._code(part) for part in right.parts] if right.kind == "list" else []
            guards = {guard for _, guard in choices}
            if guards not in ({"string"}, {"number"}) or any(it.parts for it in right.parts):
                return _UNSURE[0]
            members = frozenset(self.names[name] for name, _ in choices)
            return f"{self.guarded(left, guards.pop())} in {self._name(members)}"
        return f"{'not ' * (symbol == '!=')}({self._equality(left, right)})"

    def _equality(self, left: SyntaxNode, right: SyntaxNode) -> str:
        if (left.kind, left.text, len(left.parts)) == ("call", "type", 1) and right.text in TYPES:
            known = right.kind == "name" and right.text not in self._bound
            value = self._code(left.parts[0])[0]
            named = f"{self._name(_TYPE_NAMES)}[type(plain({value}))]"
            return f"{named} == {self._name(right.text)}" if known else _UNSURE[0]
        one, other = self._code(left), self._code(right)
        if "null" in (one[1], other[1]):
            return f"{_guarded(one, 'present')} is {_guarded(other, 'present')}"
        if guard := one[1] or other[1]:
            return f"{_guarded(one, guard)} == {_guarded(other, guard)}"
        a, b = self._name(None), self._name(None)
        numbers = " == ".join(_GUARDS["number"].format(name) for name in (a, b))
        return (
            f"{a} == {b} if type({a} := {one[0]}) is type({b} := {other[0]}) is str else {numbers}"
        )

    def _call(self, node: SyntaxNode) -> Code:
        name, parts = node.text, node.parts
        if node.kind == "method" and f"{parts[0].text}.{name}" in FUNCTIONS:  # as in `math.abs`
            return self._call(SyntaxNode("call", f"{parts[0].text}.{name}", parts[1:]))
        if node.kind == "call" and name in FUNCTIONS:
            arguments = ", ".join(self.guarded(part, "plain") for part in parts)
            return f"{self._name(FUNCTIONS[name])}({arguments})", ""
        if node.kind == "method" and name in _AFFIXES and len(parts) == 2:
            text, affix = (self.guarded(part, "string") for part in parts)
            return f"{text}.{_AFFIXES[name]}({affix})", "truth"
        if node.kind == "method" and name in _QUANTIFIERS and len(parts) == 3:
            items, outer, item = self._code(parts[0])[0], self._bound, self._name(None)
            self._bound = {**outer, parts[1].text: item}
            test, self._bound = self.guarded(parts[2], "truth"), outer
            tests = f"map(lambda {item}: {test}, list.__iter__({items}))"
            return f"{_QUANTIFIERS[name]}({tests})", "truth"
        return _UNSURE


def _guarded(code: Code, guard: str) -> str:
    source, passes = code
    needless = passes == guard or (passes and guard in ("plain", "present"))
    return source if needless else _GUARDS[guard].format(source)
