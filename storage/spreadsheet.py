"""CSV as spreadsheets save it. No message quotes the file, whose text may be a password."""

import csv
import itertools
import os
from collections.abc import Iterable, Iterator

from ..core.errors import UsageError

_SEPARATORS = ",;\t"  # a spreadsheet chooses by its language
_MEGABYTE = 1024 * 1024


def read_rows(path: str, named_by: str, megabytes: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of its first line. Raises UsageError."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            if os.fstat(file.fileno()).st_size > megabytes * _MEGABYTE:
                raise UsageError(f"{path} is larger than {megabytes} MB.", "Give fewer rows.")
            yield from _rows(path, map(_text, iter(lambda: file.readline(_MEGABYTE), "")))
    except OSError as error:
        raise UsageError(
            f"{named_by}: cannot read {path}: {error.strerror}.", "Give the path of a CSV file."
        ) from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text.", 'Save it as "CSV UTF-8".') from None


def _text(line: str) -> str:
    if "\0" in line:  # as in UTF-16, or a workbook
        raise UnicodeError
    return line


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
