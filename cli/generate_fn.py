"""A grader's `generate_fn` for the configured provider. It is here because it reads settings."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from ..core.errors import UsageError
from ..core.redaction import Redactor
from ..llm import open_llm
from ..runs.assist.grader import JUDGE_BUDGET
from .settings import llm_options

Output = TypeVar("Output", bound=BaseModel)


def provider_generate_fn(
    output: type[Output], provider: str | None = None
) -> Callable[[str, str], Awaitable[Output]]:
    """An async `(system_prompt, user_prompt)` that gives an `output`, or raises a RubricError.

    The provider, model and key come from the same settings as the command's. What it sends is
    redacted, cached and held to the token budget.
    """
    llm = open_llm(llm_options(provider), Redactor(), JUDGE_BUDGET)
    if llm is None:
        raise UsageError(
            "No LLM provider is configured.",
            "Set LLM_PROVIDER and its key, in the environment or in .env.",
        )
    return partial(llm.ask, model=output)
