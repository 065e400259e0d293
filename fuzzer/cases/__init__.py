"""Requests that are valid, extreme, malformed or hostile, each labelled as it travels."""

from .maker import CaseMaker, OperationCases
from .order import spread

__all__ = ["CaseMaker", "OperationCases", "spread"]
