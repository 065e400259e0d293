"""Turns a missing optional package into the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import UsageError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Put the imports of an extra's packages inside."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{purpose} needs the `{extra}` extra: {error.name} is not installed.",
            f"Install Rubric again with it: `pip install 'rubric-api[{extra}]'`, or"
            f" `pip install '.[{extra}]'` in a checkout (likewise with pipx or `uv tool`).",
        ) from error
