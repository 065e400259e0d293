"""The token budget. Each question reserves its worst case, so concurrency cannot overspend."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from .errors import OverBudget

SHORTEST_ANSWER = 256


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
            part = "" if share == 1 else f"the {share:.0%} that new cases may use of "
            raise OverBudget(
                f"{part}the budget of {self.limit:,} tokens is spent", "Raise LLM_TOKEN_BUDGET."
            )
        self._reserved += prompt + allowed
        try:
            yield allowed
        finally:
            self._reserved -= prompt + allowed

    def _room(self, prompt: int, share: float) -> int:
        return int(self.limit * share) - self.spent - self._reserved - prompt
