"""LLM providers, and the one exit to them, which redacts."""

from .client import Answer, Llm, open_llm
from .errors import LlmError

__all__ = ["Answer", "Llm", "LlmError", "open_llm"]
