"""The token budget. Each question reserves its worst case, so concurrency cannot overspend."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from .errors import OverBudget, TooLong

SHORTEST_ANSWER = 256
ORDINARY_QUESTION = 1000  # tokens. When one of this size does not fit, the budget is spent


def estimate(text: str) -> int:
    """Tokens, erring high: there is no tokenizer for every model."""
    return len(text.encode(errors="replace")) // 3 + 1


class TokenBudget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.spent = 0
        self._reserved = 0

    @asynccontextmanager
    async def reserve(self, prompt: int, answer: int, share: float) -> AsyncIterator[int]:
        """Gives the most tokens that the answer may take, within `share` of the budget."""
        # Polled, since an event would tie the budget to one event loop.
        while self._reserved and self._room(prompt, share) < answer:
            await anyio.sleep(0.02)
        allowed = min(answer, self._room(prompt, share))
        if allowed < min(answer, SHORTEST_ANSWER):
            raise self.no_room(prompt, share)
        self._reserved += prompt + allowed
        try:
            yield allowed
        finally:
            self._reserved -= prompt + allowed

    def no_room(self, prompt: int, share: float) -> OverBudget:
        if share == 1 and prompt > min(ORDINARY_QUESTION, self.limit):
            return self.too_long(prompt)
        part = "" if share == 1 else f"the {share:.0%} that new cases may use of "
        return OverBudget(
            f"{part}the budget of {self.limit:,} tokens is spent", "Raise LLM_TOKEN_BUDGET."
        )

    def too_long(self, prompt: int) -> TooLong:
        left = max(0, self.limit - self.spent)
        return TooLong(
            f"the question is too long for the budget: about {prompt:,} tokens, "
            f"with {left:,} of {self.limit:,} left",
            "Raise LLM_TOKEN_BUDGET.",
        )

    def _room(self, prompt: int, share: float) -> int:
        return int(self.limit * share) - self.spent - self._reserved - prompt
