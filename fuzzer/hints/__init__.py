"""Reads a server's refusal, in any framework's wording, and proposes what to change."""

from .complaints import complaints, gist
from .repairs import Repair, repairs

__all__ = ["Repair", "complaints", "gist", "repairs"]
