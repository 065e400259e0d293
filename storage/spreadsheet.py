"""CSV as spreadsheets save it. No message quotes the file, whose text may be a password."""

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator

from ..core.errors import UsageError
from .text import read_text

_REMEDY = 'Give the path of a file that was saved as "CSV UTF-8".'
_SEPARATORS = ",;\t"  # a spreadsheet chooses by its language
_MEGABYTE = 1024 * 1024


def read_rows(path: str, named_by: str, megabytes: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of its first line. Raises UsageError."""
    if os.path.isfile(path) and os.path.getsize(path) > megabytes * _MEGABYTE:
        raise UsageError(f"{path} is larger than {megabytes} MB.", "Give fewer rows.")
    try:
        text = read_text(path)
    except UsageError as error:
        raise UsageError(f"{named_by}: {error.message}", _REMEDY) from None
    if "\0" in text:  # as in a workbook
        raise UsageError(f"{named_by}: {path} is not UTF-8 text.", _REMEDY)
    yield from _rows(path, (line[0] for line in re.finditer(r".*\n|.+", text)))


def _rows(path: str, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    numbered = enumerate(lines, 1)
    # Excel reads, and some exports write, a first line that names the separator.
    filled = ((n, it) for n, it in numbered if it.strip() and not it.lower().startswith("sep="))
    first, header = next(filled, (1, ""))
    reader = csv.reader(
        itertools.chain([header], (it for _, it in numbered)),
        delimiter=max(_SEPARATORS, key=header.count),
        skipinitialspace=True,
        strict=True,
    )
    line, width = first, 0
    try:
        for cells in reader:
            if width and "".join(cells[width:]).strip():
                raise UsageError(
                    f"{path}, line {line} has more cells than there are columns.",
                    "Put a value that holds the separator in double quotes.",
                )
            if "".join(cells).strip():
                width = width or len(cells)
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise UsageError(
            f"{path}, line {line} is not CSV: {error}.",
            "A quoted value ends in a quote, and a quote inside it is written twice.",
        ) from None
