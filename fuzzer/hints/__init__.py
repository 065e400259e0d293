"""Reads a server's refusal, in any framework's wording, and proposes what to change."""

from .complaints import gist
from .repairs import Repair, repairs

__all__ = ["Repair", "gist", "repairs"]
