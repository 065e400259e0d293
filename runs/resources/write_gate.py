"""Keeps writes apart where they must be.

A server on SQLite, say, answers 5xx when two writes overlap. That is one finding. If set-up and
fuzzing went on overlapping their writes, it would also fail creates at random, be blamed on
whatever input was being tried, and leave rows undeleted.
"""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio

_PATIENCE = 2.0  # seconds; a write that takes longer may have hung, and holds up no other


@dataclass(eq=False)
class Turn:
    alone: bool
    crowded: bool = False  # a write of the run's was in flight beside it
    began: float = field(default_factory=time.monotonic)
    done: anyio.Event = field(default_factory=anyio.Event)


class WriteGate:
    def __init__(self) -> None:
        self.one_by_one = False  # every write goes alone
        self._writes: list[Turn] = []
        self._door = anyio.Lock(fast_acquire=True)

    @asynccontextmanager
    async def take(self, *, writes: bool, alone: bool) -> AsyncIterator[Turn]:
        """Alone means with no other write in flight. Plain reads never wait."""
        if not writes and not alone:
            turn = Turn(False, crowded=bool(self._writes))
            yield turn
            turn.crowded |= bool(self._writes)
            return
        async with self._door:
            alone |= self.one_by_one
            for other in [other for other in self._writes if alone or other.alone]:
                with anyio.move_on_after(other.began + _PATIENCE - time.monotonic()):
                    await other.done.wait()
            turn = Turn(alone, crowded=bool(self._writes))
            for other in self._writes:
                other.crowded = True
            self._writes.append(turn)
        try:
            yield turn
        finally:
            self._writes.remove(turn)
            turn.done.set()
