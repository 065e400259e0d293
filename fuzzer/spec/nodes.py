"""A value in a document together with its place, so that any mistake can be located.

Every accessor copes with a value of the wrong kind: it warns, and gives an empty result.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from ...core.operation import Json

Keys: TypeAlias = tuple[str | int, ...]
# The first complaint about each place, by the file's label and the keys that lead there.
Mistakes: TypeAlias = dict[tuple[str, Keys], str]


@dataclass(frozen=True, eq=False)
class File:
    address: str  # an absolute path or a URL
    label: str  # its name in warnings; empty for the root file
    data: Json = field(repr=False)
    mistakes: Mistakes = field(repr=False)  # shared by all files of a document


class DocNode:
    __slots__ = ("file", "key", "parent", "value")

    def __init__(
        self, value: Json, file: File, parent: "DocNode | None" = None, key: str | int = ""
    ) -> None:
        self.value = value
        self.file = file
        self.parent = parent
        self.key = key

    def __getitem__(self, key: str) -> "DocNode":
        """The member of that name. Its value is None when there is none."""
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return DocNode(value, self.file, self, key)

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def is_mapping(self) -> bool:
        """Whether it has members to read. Warns about anything else that is not empty."""
        if isinstance(self.value, dict):
            return True
        if self.value:
            self.warn(f"should be a mapping, not {brief(self.value)}; ignored")
        return False

    def entries(self) -> Iterator[tuple[str, "DocNode"]]:
        if self.is_mapping():
            for key, value in self.value.items():
                yield key, DocNode(value, self.file, self, key)

    def elements(self) -> list["DocNode"]:
        if isinstance(self.value, list):
            return [
                DocNode(value, self.file, self, index) for index, value in enumerate(self.value)
            ]
        if not self.value:
            return []
        self.warn("should be a list; read as a list of one")
        return [self]

    def text(self) -> str:
        if self.value is None or isinstance(self.value, dict | list):
            return ""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return str(getattr(self.value, "text", self.value))

    def texts(self) -> list[str]:
        return [text for element in self.elements() if (text := element.text())]

    def flag(self, default: bool = False) -> bool:
        if self.value is None or isinstance(self.value, bool):
            return default if self.value is None else self.value
        word = self.text().lower()
        known = word in ("true", "yes", "on", "1", "false", "no", "off", "0")
        result = word in ("true", "yes", "on", "1") if known else default
        self.warn(f"should be true or false, not {brief(self.value)}; read as {result}".lower())
        return result

    def ancestry(self) -> Iterator["DocNode"]:
        """This node, then its parent, up to the top of its file."""
        node: DocNode | None = self
        while node is not None:
            yield node
            node = node.parent

    def keys(self) -> Keys:
        return tuple(node.key for node in self.ancestry() if node.parent is not None)[::-1]

    def warn(self, message: str) -> None:
        self.file.mistakes.setdefault((self.file.label, self.keys()), message)


def place(label: str, keys: Iterable[str | int]) -> str:
    """A place as people read it: `paths./users.get.parameters[0]`, `parts/kiln.yaml#Kiln.type`."""
    inner = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return "#".join(filter(None, (label, inner.removeprefix(".")))) or "the document"


def brief(value: Json) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:119]}…"
