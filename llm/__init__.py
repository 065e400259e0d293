"""LLM providers, and the one exit to them, which redacts."""

from .client import Completion, Llm, open_llm
from .errors import LlmError

__all__ = ["Completion", "Llm", "LlmError", "open_llm"]
