"""Users' patterns, on RE2, so that no text can make one take more than linear time."""

import re
from functools import lru_cache
from typing import cast

import re2

# Every escape is matched, so that the `\u` in `\\u2014` is not taken for one.
_ESCAPE = re.compile(
    r"\\u(?P<pair>[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})"
    r"|\\(?:u(?P<short>[0-9a-fA-F]{4})|U(?P<long>[0-9a-fA-F]{8})|u\{(?P<braced>[0-9a-fA-F]+)\})"
    r"|\\Q.*?(?:\\E|\Z)|\\.",
    re.DOTALL,
)
_BACKTRACKING = re.compile(r"\(\?<?[=!]|\\[1-9]")


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> "re.Pattern[str]":
    """Raises ValueError for a bad pattern. The result has the methods of Python's own."""
    if "\b" in pattern:
        raise ValueError(
            "the pattern holds a backspace, which is what \\b means between double quotes. "
            "Write \\\\b there, or use single quotes in YAML"
        )
    options = re2.Options()
    options.log_errors = False
    try:
        return cast("re.Pattern[str]", re2.compile(_ESCAPE.sub(_respell, pattern), options))
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        if _BACKTRACKING.search(pattern):
            reason += ". Patterns run in linear time, so they have no lookaround or backreferences"
        raise ValueError(f"bad pattern: {reason}") from None


def _respell(escape: re.Match[str]) -> str:
    if escape.lastgroup is None:
        return r"\z" if escape[0] == r"\Z" else escape[0]
    digits = escape[escape.lastgroup]
    if escape.lastgroup == "pair":
        character = bytes.fromhex(digits.replace("\\u", "")).decode("utf-16-be")
        digits = f"{ord(character):x}"
    return f"\\x{{{digits}}}"
