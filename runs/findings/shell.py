"""Words for a POSIX shell, in printable ASCII, in which no byte of a request is ever code."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Variable:
    name: str


Parts = Sequence[bytes | Variable]


def is_plain(parts: Parts) -> bool:
    return all(32 <= byte < 127 for part in parts if isinstance(part, bytes) for byte in part)


def word(parts: Parts) -> str:
    """One argument. It can hold no NUL, and loses the newlines at its end: `printed` does not."""
    if not is_plain(parts):
        return f'"$({printed(parts)})"'
    text = ""
    for fixed, run in groupby(parts, lambda part: isinstance(part, bytes)):
        if not fixed:
            text += "".join(f'"${part.name}"' for part in run if isinstance(part, Variable))
        elif joined := b"".join(part for part in run if isinstance(part, bytes)):
            text += shlex.quote(joined.decode())
    return text or "''"


def printed(parts: Parts) -> str:
    """A command that prints exactly these bytes."""
    form = "".join("%s" if isinstance(part, Variable) else _octal(part) for part in parts)
    arguments = (f'"${part.name}"' for part in parts if isinstance(part, Variable))
    return " ".join(["printf", shlex.quote(form), *arguments])


def _octal(data: bytes) -> str:
    # printf would read a leading dash as an option, and bash a `!` as its history.
    plain = (32 <= byte < 127 and byte not in b"\\%-!'" for byte in data)
    return "".join(chr(b) if kept else f"\\{b:03o}" for b, kept in zip(data, plain, strict=True))
