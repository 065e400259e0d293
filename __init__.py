"""Rubric: a load tester and API fuzzer that needs no script."""

__version__ = "0.1.0"

__all__ = ["__version__"]
