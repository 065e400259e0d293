"""Which operations a command looks at."""

import re
from collections.abc import Sequence

from .errors import UsageError
from .operation import Api, Operation


def select(api: Api, include: Sequence[str], exclude: Sequence[str]) -> list[Operation]:
    wanted = [_pattern("--include", text) for text in include]
    unwanted = [_pattern("--exclude", text) for text in exclude]
    chosen = [
        operation
        for operation in api.operations
        if (not wanted or any(pattern.search(operation.endpoint) for pattern in wanted))
        and not any(pattern.search(operation.endpoint) for pattern in unwanted)
    ]
    if api.operations and not chosen:
        raise UsageError(
            "--include and --exclude leave no operation.",
            f"They are searched in text such as '{api.operations[0].endpoint}'.",
        )
    return chosen


def _pattern(flag: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise UsageError(
            f"{flag} {text!r} is not a regular expression: {error}.",
            "Put a backslash before a character that you mean literally.",
        ) from None
