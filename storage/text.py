"""The one way in which a user's file becomes text."""

from pathlib import Path

import webencodings

from ..core.errors import RubricError, UsageError


def read_text(path: str | Path, error: type[RubricError] = UsageError) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as cause:
        raise error(f"Cannot read {path}: {cause.strerror}.", "Check the path.") from None
    return as_text(data, path, error)


def as_text(data: bytes, name: object, error: type[RubricError] = UsageError) -> str:
    """UTF-8, or what a byte order mark says, as PowerShell's `>` writes. Lines end in `\\n`."""
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, errors="strict")[0]
    except UnicodeDecodeError as cause:
        line = cause.object.count(b"\n", 0, cause.start) + 1
        raise error(f"{name} is not UTF-8 text, at line {line}.", "Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
