"""Rubric files. Reading gives plain data and runs nothing; building gives rules that can run."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.errors import UsageError
from .building import build_rubric
from .model import Rubric


def load_rubric(path: str | os.PathLike[str], allow_code: bool = False) -> Rubric:
    """Reads a YAML, JSON or Python rubric. Raises UsageError, naming the line, for a mistake.

    `shell` criteria and Python are refused without `allow_code`.
    """
    return build_rubric(read_rubric(path), allow_code=allow_code)


def read_rubric(path: str | os.PathLike[str]) -> dict[str, Any]:
    file = Path(path)
    return parse_rubric(read_text(file), str(path), lambda name: read_text(file.parent / name))


def parse_rubric(
    text: str, source: str, read: Callable[[str], str] | None = None
) -> dict[str, Any]:
    """`source` names the file. `read` gives the text of one that it refers to, or a UsageError."""
    if source.endswith(".py"):
        return {"source": source, "code": text}
    from .format import parse

    return parse(text, source, read)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
