"""Checking where a command is to write, before it writes anything."""

from pathlib import Path

from ..core.errors import UsageError
from ..storage.files import check_writable


def check_destinations(paths: list[Path], *, sources: list[str]) -> None:
    taken = [Path(source).resolve() for source in sources]
    for path in paths:
        check_writable(path)
        if path.resolve() in taken and not path.is_char_device():
            raise UsageError(
                f"{path} is named twice, and would be overwritten.", "Give each file its own name."
            )
        taken.append(path.resolve())
