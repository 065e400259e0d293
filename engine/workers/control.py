"""The caller's handle on a timed phase."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio

from ...core.progress import Stop
from ...core.tally import Tally
from ...core.target import Credentials


@dataclass
class Control:
    """How the caller watches and steers a phase. It may serve several, one after another."""

    stop: Stop = field(default_factory=Stop)
    on_tally: Callable[[Tally], None] | None = None  # gets the live tally, four times a second
    on_rows: Callable[[bytes], None] = lambda changes: None  # see `rows.take_changes`
    credentials: Credentials | None = field(default=None, init=False)
    halting: bool = field(default=False, init=False)
    wants_place: bool = field(default=False, init=False)
    has_place: bool = field(default=False, init=False)  # only the phase sets it

    def set_credentials(self, credentials: Credentials) -> None:
        self.credentials = credentials

    def halt(self) -> None:
        """Ends the running phase early, with clean-up."""
        self.halting = True

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Borrows one of the running phase's places, so that the caller's request fits the cap."""
        self.wants_place = True
        try:
            while not self.has_place:
                await anyio.sleep(0.005)
            yield
        finally:
            self.wants_place = False
