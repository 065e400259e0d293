"""A pack's source folder.

Only the known parts go in, so a signing key or a `.env` that lies beside them stays out. Line ends
and byte order marks are evened out, so a Windows checkout builds the same bytes.
"""

import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...rules.files import read_text
from ...rules.yaml_source import Located
from . import ABOUT
from .model import (
    FILES,
    MAX_ENTRIES,
    RUBRICS,
    TESTS,
    About,
    Pack,
    PackError,
    assemble,
    check_entries,
    refuse_newer,
)

_PARTS = (RUBRICS, TESTS, FILES, "README.md", "LICENSE")
_LITTER = ("__pycache__", "Thumbs.db", "desktop.ini")


def read_folder(folder: Path) -> Pack:
    try:
        if not (folder / ABOUT).is_file():
            raise PackError(
                f"{folder.resolve()} is not a pack's folder: it has no {ABOUT}.",
                "Name the folder, or start one with `rubric pack init NAME`.",
            )
        found = (path for part in _PARTS for path in _walk(folder / part))
        paths = {_name(path, folder): path for path in islice(found, MAX_ENTRIES + 1)}
        check_entries([(name, path.stat().st_size) for name, path in paths.items()], str(folder))
    except OSError as error:
        raise PackError(f"Cannot read {error.filename}: {error.strerror}.", "Check it.") from error
    file = Located(read_text(folder / ABOUT), str(folder / ABOUT))
    refuse_newer(file.data, file.source)
    files = {name: read_text(path).encode() for name, path in paths.items()}
    return assemble(str(folder), file.validate(About), files)


def _walk(path: Path) -> Iterator[Path]:
    if path.name.startswith((".", "#")) or path.name.endswith("~") or path.name in _LITTER:
        return
    if path.is_symlink():
        raise PackError(
            f"{path} is a link, which could lead outside the pack.", "Copy the file in."
        )
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _walk(child)
    elif path.is_file():
        yield path


def _name(path: Path, folder: Path) -> str:
    # macOS spells an accented letter as two characters.
    return unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
