"""The tree of a CEL expression, which the library parses but does not hand out.

Only text that the library has accepted comes here, so this reads it without diagnosing it.
"""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

_TOKEN = re.compile(
    r"""
      (?P<space> \s+ | //[^\n]* )
    | (?P<literal>
          (?i:b?r|rb) (?: '''.*?''' | \"\"\".*?\"\"\" | '[^']*' | "[^"]*" )
        | (?i:b)? (?: '''(?:\\.|[^\\])*?''' | \"\"\"(?:\\.|[^\\])*?\"\"\"
                    | '(?:\\.|[^\\'])*' | "(?:\\.|[^\\"])*" )
        | 0x[0-9a-fA-F]+[uU]? | (?:\d*\.\d+|\d+) (?:[eE][+-]?\d+)? [uU]?
        | (?:true|false|null)\b )
    | (?P<symbol> && | \|\| | [<>=!]= | in\b | \W )
    | (?P<name> \w+ )
    """,
    re.VERBOSE | re.DOTALL,
)
# From the loosest binding to the tightest.
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))

Kind: TypeAlias = Literal[
    "literal", "name", "field", "index", "call", "method", "unary", "binary", "if", "list", "map"
]


@dataclass(frozen=True)
class SyntaxNode:
    kind: Kind
    text: str = ""  # the literal, name or operator
    # A receiver comes first, and a map's keys and values alternate.
    parts: tuple["SyntaxNode", ...] = ()


def parse(source: str) -> SyntaxNode:
    parser = _Parser(source)
    node = parser.expression()
    parser.expect("")
    return node


def spell(node: SyntaxNode, parts: list[str]) -> str:
    """The source of `node`, given that of its parts."""
    match node.kind:
        case "field":
            return f"{parts[0]}.{node.text}"
        case "index":
            return f"{parts[0]}[{parts[1]}]"
        case "call":
            return f"{node.text}({', '.join(parts)})"
        case "method":
            return f"{parts[0]}.{node.text}({', '.join(parts[1:])})"
        case "unary":
            return f"({node.text}{parts[0]})"
        case "binary":
            return "(" + f" {node.text} ".join(parts) + ")"
        case "if":
            return "({} ? {} : {})".format(*parts)
        case "list":
            return f"[{', '.join(parts)}]"
        case "map":
            return "{" + ", ".join(map("{}: {}".format, parts[::2], parts[1::2])) + "}"
    return node.text


class _Parser:
    def __init__(self, source: str) -> None:
        tokens = [(it.lastgroup, it[0]) for it in _TOKEN.finditer(source)]
        self.ahead = [("symbol", ""), *(it for it in reversed(tokens) if it[0] != "space")]

    def take(self, *symbols: str) -> str | None:
        return self.ahead.pop()[1] if self.ahead[-1][1] in symbols else None

    def expect(self, symbol: str) -> None:
        if self.take(symbol) is None:
            raise ValueError(f"{self.ahead[-1][1]!r} cannot stand here")

    def expression(self) -> SyntaxNode:
        node = self.binary(0)
        if not self.take("?"):
            return node
        then = self.binary(0)
        self.expect(":")
        return SyntaxNode("if", parts=(node, then, self.expression()))

    def binary(self, level: int) -> SyntaxNode:
        if level == len(_LEVELS):
            return self.unary()
        node = self.binary(level + 1)
        while operator := self.take(*_LEVELS[level]):
            chained = operator in ("&&", "||") and (node.kind, node.text) == ("binary", operator)
            left = node.parts if chained else (node,)
            node = SyntaxNode("binary", operator, (*left, self.binary(level + 1)))
        return node

    def unary(self) -> SyntaxNode:
        operator = self.take("!", "-")
        if operator is None:
            return self.member()
        operand = self.unary()
        if operator == "-" and operand.kind == "literal" and operand.text[0].isdigit():
            # The lowest integer has no positive twin.
            return SyntaxNode("literal", f"-{operand.text}")
        return SyntaxNode("unary", operator, (operand,))

    def member(self) -> SyntaxNode:
        node = self.primary()
        while symbol := self.take(".", "["):
            if symbol == "[":
                node = SyntaxNode("index", parts=(node, self.expression()))
                self.expect("]")
                continue
            name = self.ahead.pop()[1]
            if self.take("("):
                node = SyntaxNode("method", name, (node, *self.sequence(")")))
            else:
                node = SyntaxNode("field", name, (node,))
        return node

    def primary(self) -> SyntaxNode:
        kind, text = self.ahead.pop()
        if kind == "literal":
            return SyntaxNode("literal", text)
        if kind == "name" and self.take("("):
            return SyntaxNode("call", text, self.sequence(")"))
        if kind == "name":
            return SyntaxNode("name", text)
        if text == "[":
            return SyntaxNode("list", parts=self.sequence("]"))
        if text == "{":
            return SyntaxNode("map", parts=self.sequence("}"))
        if text != "(":
            raise ValueError(f"{text!r} cannot stand here")
        node = self.expression()
        self.expect(")")
        return node

    def sequence(self, closing: str) -> tuple[SyntaxNode, ...]:
        items = []
        while not self.take(closing):
            items.append(self.expression())
            self.take(",", ":")
        return tuple(items)
