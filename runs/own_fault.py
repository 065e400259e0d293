"""Turns a fault of Rubric's own into exit 2. A traceback exits 1, which would blame the API."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import RubricError


@contextmanager
def owning_faults() -> Iterator[None]:
    try:
        yield
    except (RubricError, BrokenPipeError):
        raise
    except Exception as error:
        raise _own_fault(error) from error


def _own_fault(error: Exception) -> RubricError:
    """Without the error's text, which nothing has redacted."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, RubricError):
        return error
    place = traceback.extract_tb(error.__traceback__)[-1]
    return RubricError(
        f"Rubric hit a fault of its own: {type(error).__name__} in {place.name}, "
        f"{Path(place.filename).name}, line {place.lineno}.",
        "Please report it.",
    )
