"""Why Rubric could not run. A target's failure is data, and never one of these."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self


class RubricError(Exception):
    """A cause and its remedy, shown as one message with no traceback."""

    exit_code = 2

    def __init__(self, message: str, hint: str = "") -> None:
        from .urls import mask_urls  # here, so that `rubric --help` compiles no patterns

        # Many messages quote a URL as it was typed.
        message, hint = mask_urls(message), mask_urls(hint)
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message

    @classmethod
    def too_new(cls, name: object, version: float, newest: int, kind: str = "format") -> Self:
        message = f"{name} has {kind} version {version}, and this Rubric reads up to {newest}."
        return cls(message, "Upgrade Rubric to open it.")


class UsageError(RubricError):
    """A flag, setting or rubric is wrong."""


class DocumentError(RubricError):
    """The OpenAPI document is missing, unreadable or past a limit."""


class TargetError(RubricError):
    """The target cannot be reached, or this machine cannot open enough connections to it."""


class LoginError(RubricError):
    """The target refused the login."""


class HookError(RubricError):
    """A function of the user's has raised, or has returned what it may not."""


class StoppedError(RubricError):
    """The user stopped the command before it had anything to report."""

    exit_code = 130


class StoreError(RubricError):
    """A report or database cannot be read or written."""


@contextmanager
def unwrapped() -> Iterator[None]:
    """Raises the error itself, in place of the group that a task group wraps it in."""
    try:
        yield
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__


@contextmanager
def owning_faults() -> Iterator[None]:
    """Turns a fault of Rubric's own into exit 2. A traceback exits 1, which would blame the API."""
    try:
        with unwrapped():
            yield
    except (RubricError, BrokenPipeError):
        raise
    except Exception as error:
        raise _own_fault(error) from error


def _own_fault(error: Exception) -> RubricError:
    """Without the error's text, which nothing has redacted."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return RubricError(
        f"Rubric hit a fault of its own: {type(error).__name__} in {place.name}, "
        f"{Path(place.filename).name}, line {place.lineno}.",
        "Please report it.",
    )


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a missing optional package into the command that installs it. Put imports inside."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{purpose} needs the `{extra}` extra: {error.name} is not installed.",
            f"Install Rubric again with it: `pip install 'rubric-api[{extra}]'`, or"
            f" `pip install '.[{extra}]'` in a checkout (likewise with pipx or `uv tool`).",
        ) from error
