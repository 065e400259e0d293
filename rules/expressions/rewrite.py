"""Turns a user's expression into plain CEL over a few small variables.

Handing the library a whole body costs far more than evaluating anything, so each fixed path, such
as `body.items[0].sku`, becomes a variable that Python looks up. The same pass gives `.length`,
comparison of an absent field with null, and mixed arithmetic their meaning.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import cel

from ...core.case import ABSENT
from ..names import Names
from ..patterns import compile_pattern
from .errors import UnreadableError
from .functions import ARITHMETIC, FUNCTIONS, MACROS, NATIVE, REPLACED, SIZE, TYPES, as_key, follow
from .syntax import SyntaxNode, spell

_CALLABLE = sorted({*NATIVE, *REPLACED, *(name for name in FUNCTIONS if name[0] != "_")})
_NULL = SyntaxNode("literal", "null")


@dataclass(frozen=True)
class Path:
    root: str
    keys: tuple[Any, ...] = ()
    default: Any = ABSENT  # its value when absent; ABSENT makes using it an error
    tested: bool = False  # its value is only whether it is there, for `has(...)`
    asserted: bool = False  # an `assert` reads it, so that its absence may be a pass

    def reader(self) -> Callable[[Mapping[str, Any]], Any]:
        """The reader raises UnreadableError where it cannot tell that the value is absent."""
        root, keys, default, tested = self.root, self.keys, self.default, self.tested
        is_null_test, asserted = default is None and not keys, self.asserted

        def read(names: Mapping[str, Any]) -> Any:
            value = follow(names[root], keys)
            if value is not ABSENT:
                return True if tested else value
            if isinstance(names, Names) and not (is_null_test and root in names.kinds):
                reason = names.unreadable(root, keys, asserted)
                if reason:
                    raise UnreadableError(reason)
            if asserted and _is_in_items(names[root], keys):
                raise UnreadableError(f"{self} is inside the items of a list, which all() reaches")
            return False if tested else default

        return read

    def __str__(self) -> str:
        text = self.root
        for key in self.keys:
            if key is SIZE:
                text = f"size({text})"
            else:
                text += f".{key}" if str(key).isidentifier() else f"[{key!r}]"
        return text


class Rewriter:
    def __init__(self, fold_headers: bool) -> None:
        self.fold_headers = fold_headers
        self.variables: dict[Path, str] = {}
        self.functions: dict[str, Callable[..., Any]] = {}
        self._bound: list[str] = []  # by the macros that enclose the current node

    def emit(self, node: SyntaxNode) -> str:
        path = self._path(node)
        if path is not None and path.root not in self._bound:
            return self._variable(path)
        if node.kind in ("call", "method"):
            return self._call(node)
        if node.kind == "binary":
            return self._binary(node)
        if node.kind in ("field", "index") and self._is_in_context(node):
            return self._apply("_given", self._steps(node))
        if node.kind == "index":
            return spell(node, [self.emit(node.parts[0]), self._key(node)])
        if node.kind == "map":
            _check_keys(node)
        parts = [self.emit(part) for part in node.parts]
        if (node.kind, node.text) == ("field", "length"):
            return self._apply("_length", parts)
        if (node.kind, node.text) == ("unary", "-"):  # the library lets the lowest integer wrap
            return self._apply("_multiply", ["-1", *parts])
        return spell(node, parts)

    def _key(self, node: SyntaxNode) -> str:
        """What a field or an index selects."""
        if node.kind == "field":
            return repr(node.text)
        holder, key = node.parts
        if self._is_headers(holder):
            return self._apply("lowerAscii", [self.emit(key)])
        if key.kind == "literal" and not isinstance(cel.evaluate(key.text), float):
            return key.text
        return self._apply("_key", [self.emit(key)])

    def _path(self, node: SyntaxNode) -> Path | None:
        if node.kind == "name":
            return Path(node.text)
        if node.kind == "field":
            key: Any = node.text
        elif node.kind == "index" and node.parts[1].kind == "literal":
            key = as_key(cel.evaluate(node.parts[1].text))
        elif node.kind in ("call", "method") and node.text == "size" and len(node.parts) == 1:
            key = SIZE
        else:
            return None
        holder = self._path(node.parts[0])
        if holder is None:
            return None
        if self._is_headers(node.parts[0]) and isinstance(key, str):
            key = key.lower()
        return Path(holder.root, (*holder.keys, key))

    def _is_in_context(self, node: SyntaxNode) -> bool:
        while node.kind in ("field", "index"):
            node = node.parts[0]
        return node == SyntaxNode("name", "context")

    def _is_headers(self, node: SyntaxNode) -> bool:
        return self.fold_headers and node == SyntaxNode("name", "headers")

    def _variable(self, path: Path) -> str:
        return self.variables.setdefault(path, f"_v{len(self.variables)}")

    def _apply(self, function: str, arguments: list[str]) -> str:
        self.functions[function] = FUNCTIONS[function]
        return f"{function}({', '.join(arguments)})"

    def _binary(self, node: SyntaxNode) -> str:
        if node.text in ("==", "!="):
            left, right = node.parts
            return f"({self._compared(left, right)} {node.text} {self._compared(right, left)})"
        if node.text == "in" and _is_type_call(node.parts[0]) and node.parts[1].kind == "list":
            value, choices = node.parts
            types = [self._compared(choice, value) for choice in choices.parts]
            return spell(node, [self.emit(value), spell(choices, types)])
        parts = [self.emit(part) for part in node.parts]
        if node.text in ARITHMETIC:
            return self._apply(ARITHMETIC[node.text], parts)
        if node.text == "in" and self._is_headers(node.parts[1]):
            parts[0] = self._apply("lowerAscii", parts[:1])
        return spell(node, parts)

    def _compared(self, node: SyntaxNode, other: SyntaxNode) -> str:
        # `list` and `string` are likely field names, so they are types only beside `type(...)`.
        if node.kind == "name" and node.text in TYPES and _is_type_call(other):
            return node.text
        if other != _NULL:
            return self.emit(node)
        path = self._path(node)
        if path is not None and path.root not in self._bound:
            return self._variable(replace(path, default=None))
        if node.kind in ("field", "index"):
            return self._apply("_or_null", self._steps(node))
        return self.emit(node)

    def _steps(self, node: SyntaxNode) -> list[str]:
        """A path that is not fixed: its start, then its keys. An absent start has no fields."""
        path = self._path(node)
        if path is not None and path.root not in self._bound:
            return [self._variable(replace(path, default=False))]
        if node.kind in ("field", "index"):
            return [*self._steps(node.parts[0]), self._key(node)]
        return [self.emit(node)]

    def _call(self, node: SyntaxNode) -> str:
        name, parts = node.text, node.parts
        if node.kind == "method" and name in MACROS:
            return self._macro(node)
        if node.kind == "method" and f"{parts[0].text}.{name}" in FUNCTIONS:
            name, parts = f"{parts[0].text}.{name}", parts[1:]
        if name not in _CALLABLE:
            close = get_close_matches(name, [*_CALLABLE, *MACROS], n=1)
            advice = f". Did you mean {close[0]}()?" if close else ""
            raise ValueError(f"there is no function {name}(){advice}")
        if name == "has" and node.kind == "call" and len(parts) == 1:
            return self._has(parts[0])
        if name == "matches" and parts and parts[-1].kind == "literal":
            compile_pattern(str(cel.evaluate(parts[-1].text)))
        arguments = [self.emit(part) for part in parts]
        if name not in NATIVE:
            return self._apply(REPLACED.get(name, name), arguments)
        if name == "timestamp":
            arguments = [self._apply("_moment", [argument]) for argument in arguments]
        return spell(node, arguments)

    def _has(self, node: SyntaxNode) -> str:
        path = self._path(node)
        if path is not None and path.root not in self._bound:
            return self._variable(replace(path, tested=True))
        return self._apply("_has", self._steps(node))

    def _macro(self, node: SyntaxNode) -> str:
        if len(node.parts) not in (3, 4) or (len(node.parts) == 4 and node.text != "map"):
            raise ValueError(f"write {node.text}() as items.{node.text}(item, expression)")
        receiver, variable, *body = node.parts
        source = self.emit(receiver)
        self._bound.append(variable.text)
        arguments = ", ".join(self.emit(part) for part in body)
        self._bound.pop()
        return f"{source}.{node.text}({variable.text}, {arguments})"


def _is_in_items(value: Any, keys: tuple[Any, ...]) -> bool:
    """Whether the path leads to a value, once the items of each list on its way are tried."""
    if value is ABSENT or not keys:
        return value is not ABSENT
    if type(value) is list and type(keys[0]) is str:
        return any(_is_in_items(item, keys) for item in value)
    return _is_in_items(follow(value, keys[:1]), keys[1:])


def _is_type_call(node: SyntaxNode) -> bool:
    return (node.kind, node.text) == ("call", "type")


def _check_keys(node: SyntaxNode) -> None:
    keys = [repr(cel.evaluate(key.text)) for key in node.parts[::2] if key.kind == "literal"]
    if len(set(keys)) < len(keys):
        raise ValueError("a map gives a key twice")
