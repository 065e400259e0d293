"""What a tool did to the data that was there, by the watched paths before and after."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

# Fields that move by themselves, or with any new row.
_VOLATILE = re.compile(
    r"(?i)total|count$|_number$|updated_?at|_ago$|seen|activity|encryptions|serial|lease"
    r"|^request_id$"
)


def lost(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """The values that were shown before, and no longer are."""
    gone: Counter[str] = Counter()
    for path in before:
        gone += Counter(_facts(before[path], path)) - Counter(_facts(after[path], path))
    return list(gone.elements())


def _facts(value: object, place: str) -> Iterator[str]:
    """Every leaf under its path, list positions left out, so that a new row hides no old one."""
    if isinstance(value, dict):
        for key, item in value.items():
            if not _VOLATILE.search(key):
                yield from _facts(item, f"{place}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _facts(item, place)
    else:
        yield f"{place} = {value!r}"
