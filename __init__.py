"""Rubric: a load tester and API fuzzer that needs no script."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cli.evaluation import execute_run
    from .cli.generate_fn import provider_generate_fn
    from .core.errors import RubricError
    from .core.evals import EvalRun, SpanType, Trajectory, TrajectorySpan
    from .core.run import Run
    from .evals.judge import Judgement
    from .evals.suite import load_suite
    from .runs.api import afuzz, arun, fuzz, run

__version__ = "0.1.0"

__all__ = [
    "EvalRun",
    "Judgement",
    "RubricError",
    "Run",
    "SpanType",
    "Trajectory",
    "TrajectorySpan",
    "__version__",
    "afuzz",
    "arun",
    "execute_run",
    "fuzz",
    "load_suite",
    "provider_generate_fn",
    "run",
]

_HOMES = {
    ".runs.api": ("run", "arun", "fuzz", "afuzz"),
    ".core.errors": ("RubricError",),
    ".core.run": ("Run",),
    ".cli.evaluation": ("execute_run",),
    ".cli.generate_fn": ("provider_generate_fn",),
    ".core.evals": ("EvalRun", "SpanType", "Trajectory", "TrajectorySpan"),
    ".evals.judge": ("Judgement",),
    ".evals.suite": ("load_suite",),
}


def __getattr__(name: str) -> Any:
    """Imported on first use, since every command and every worker process imports this file."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
