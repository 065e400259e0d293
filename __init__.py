"""Rubric: a load tester and API fuzzer that needs no script."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.errors import RubricError
    from .core.run import Run
    from .runs.api import afuzz, arun, fuzz, run

__version__ = "0.1.0"

__all__ = ["RubricError", "Run", "__version__", "afuzz", "arun", "fuzz", "run"]

_HOMES = {"RubricError": ".core.errors", "Run": ".core.run"}


def __getattr__(name: str) -> Any:
    """Imported on first use, since every command and every worker process imports this file."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, ".runs.api"), __name__), name)


def __dir__() -> list[str]:
    return __all__
