"""Rows of values that a timed phase draws for its requests' slots."""

import json
import re
import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from .operation import Json
from .prompts import prompt

Draw: TypeAlias = Literal["turn", "random", "skewed", "once"]

# Stands for a value hook's next value, in a request that is sent later. It needs no escaping.
SUPPLIED = re.compile(rb"RUBRICHOOK((?:[0-9a-f]{2})+)X")

_MANY = 1 << 36
_PIECE = 1 << 14  # bytes


@dataclass(frozen=True, repr=False)
class Feed:
    """A range of numbers for one slot, or else rows. Those travel packed: a million must fit."""

    slots: tuple[str, ...]
    count: int
    draw: Draw = "turn"
    packed: bytes = b""  # a JSON array on each line, compressed
    start: int = 0  # of a range
    used: int = 0  # rows that set-up and earlier phases have drawn
    label: str = ""  # where the user wrote it
    words: int = 0  # with any, each number of the range stands for a text of that length
    supplier: Callable[[], Json] | None = None  # a value hook, which gives each number's value
    hook: str = ""  # its name
    # A supplier's values, folded: those that no guard has cleared, or else the only cleared ones.
    unseen: frozenset[str] = frozenset()
    only: frozenset[str] | None = None

    @classmethod
    def of_hook(cls, name: str, supplier: Callable[[], Json]) -> Self:
        return cls((name,), _MANY, label=f"the hook {name}", supplier=supplier, hook=name)

    @property
    def mark(self) -> str:
        return f"RUBRICHOOK{self.hook.encode().hex()}X"

    @classmethod
    def of_prompts(cls, words: int) -> Self:
        """It starts anywhere, since a server's cache outlives a run."""
        return cls(
            ("prompt",), _MANY, start=secrets.randbelow(_MANY), label="the prompts", words=words
        )

    def value(self, index: int) -> Json:
        """Of a range."""
        if self.supplier:
            return self.supplier()
        return prompt(self.start + index, self.words) if self.words else self.start + index

    @classmethod
    def of(cls, slots: Sequence[str], rows: Iterable[Sequence[Json]], draw: Draw = "turn") -> Self:
        packer, parts, count = zlib.compressobj(1), [], 0
        for row in rows:
            parts.append(packer.compress(json.dumps(row).encode() + b"\n"))
            count += 1
        return cls(tuple(slots), count, draw, b"".join(filter(None, [*parts, packer.flush()])))

    def pieces(self) -> Iterator[bytes]:
        """Unpacked piece by piece, since `zlib.decompress` holds the whole of it twice."""
        unpacker = zlib.decompressobj()
        for start in range(0, len(self.packed), _PIECE):
            yield unpacker.decompress(self.packed[start : start + _PIECE])

    def rows(self) -> Iterator[list[Json]]:
        if not self.packed:
            yield from ([self.value(index)] for index in range(self.count))
        rest = b""
        for piece in self.pieces():
            whole, _, rest = (rest + piece).rpartition(b"\n")
            yield from json.loads(b"[%b]" % whole.replace(b"\n", b","))


@dataclass(frozen=True)
class Column:
    """Where a parameter or a field gets its values."""

    feed: str
    index: int
    source: str  # file and line


def supplied_by(mark: bytes) -> str:
    """The hook's name, from what SUPPLIED captures."""
    return bytes.fromhex(mark.decode()).decode(errors="replace")
