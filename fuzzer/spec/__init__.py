"""Turns every OpenAPI dialect into one form, once."""

from .document import load_data, load_file

__all__ = ["load_data", "load_file"]
