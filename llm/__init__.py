"""LLM providers, and the one exit to them, which redacts."""

from .client import Llm, open_llm
from .errors import LlmError

__all__ = ["Llm", "LlmError", "open_llm"]
