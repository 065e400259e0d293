"""Which operations a command looks at."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from .errors import UsageError
from .operation import Api, Operation
from .options import Options
from .text import some


def select(api: Api, options: Options) -> list[Operation]:
    _check_tags(api, "--tag", options.tags)
    _check_tags(api, "--exclude-tag", options.exclude_tags)
    wanted = [_pattern("--include", text) for text in options.include]
    chosen = [
        operation
        for operation in api.operations
        if (not wanted or any(pattern.search(operation.endpoint) for pattern in wanted))
        and (not options.tags or _has_tag(operation, options.tags))
        and not is_excluded(operation, options)
    ]
    if api.operations and not chosen:
        by_tag = options.tags or options.exclude_tags
        raise UsageError(
            f"{'The tags, ' if by_tag else ''}--include and --exclude leave no operation.",
            f"Patterns are searched in text such as '{api.operations[0].endpoint}'.",
        )
    return chosen


def is_excluded(operation: Operation, options: Options) -> bool:
    """Such an operation is never sent, not even for set-up or clean-up."""
    unwanted = (_pattern("--exclude", text) for text in options.exclude)
    by_name = any(pattern.search(operation.endpoint) for pattern in unwanted)
    return by_name or _has_tag(operation, options.exclude_tags)


def _has_tag(operation: Operation, tags: Sequence[str]) -> bool:
    return any(_folded(own) == _folded(tag) for own in operation.tags for tag in tags)


def _folded(tag: str) -> str:
    return tag.strip().casefold()


def _check_tags(api: Api, flag: str, tags: Sequence[str]) -> None:
    """A mistyped --exclude-tag would send what it was meant to keep out."""
    known = {_folded(tag): tag for operation in api.operations for tag in operation.tags}
    for tag in tags if api.operations else ():
        if _folded(tag) not in known:
            near = get_close_matches(_folded(tag), known, 1)
            listed = f"Its tags: {some(sorted(known.values()), 20) or 'none'}."
            raise UsageError(
                f"{flag}: no operation of the document has the tag {tag!r}.",
                f"Did you mean {known[near[0]]!r}?" if near else listed,
            )


def _pattern(flag: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise UsageError(
            f"{flag} {text!r} is not a regular expression: {error}.",
            "Put a backslash before a character that you mean literally.",
        ) from None
