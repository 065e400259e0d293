"""How the run reaches a shard on this machine.

Load is sent from a process of its own even when there is only one shard. Drawing the live table
takes tens of milliseconds, and in the same process that would be measured as the server's latency.
"""

import asyncio
import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import IO, Any

import anyio

from ...core.errors import RubricError
from ...core.plan import Plan
from ..load.protocol import FromShard, Signal, ToShard
from ..load.shard import Shard


class ShardLink(ABC):
    """Neither method waits. The first order is the plan, and the last message is ENDED."""

    def __init__(self) -> None:
        self.inbox: deque[FromShard] = deque()

    @abstractmethod
    def order(self, order: ToShard) -> None: ...

    def receive(self) -> list[FromShard]:
        return [self.inbox.popleft() for _ in range(len(self.inbox))]


class ProcessLink(ShardLink):
    def __init__(self) -> None:
        super().__init__()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which then says what to do
        )
        assert self.process.stdin
        self._outbox = Outbox(self.process.stdin)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._reader.is_alive()

    def order(self, order: ToShard) -> None:
        self._outbox.put(order)

    def hang_up(self) -> None:
        """The process stops its load, cleans up and ends."""
        self._outbox.end()

    def _read(self) -> None:
        assert self.process.stdout
        try:
            for message in read_all(self.process.stdout):
                self.inbox.append(message)
        finally:
            self._outbox.close()
            self.process.wait()
            self.inbox.append(Signal.ENDED)


@contextlib.asynccontextmanager
async def process_links(count: int) -> AsyncIterator[Sequence[ShardLink]]:
    links: list[ProcessLink] = []
    try:
        try:
            links.extend(ProcessLink() for _ in range(count))
        except OSError as error:
            raise RubricError(
                f"Cannot start a sending process: {error.strerror}",
                "Lower --workers, or raise the limits on processes and open files (`ulimit -a`).",
            ) from error
        yield links
    finally:
        for link in links:
            link.process.kill()  # it has ended already, unless it hangs or the run has broken
        with anyio.CancelScope(shield=True):
            while any(link.alive for link in links):
                await anyio.sleep(0.002)


class _TaskLink(ShardLink):
    """A shard in this process, where an ASGI app lives."""

    def __init__(self) -> None:
        super().__init__()
        self.running: tuple[Shard, asyncio.Task[None]] | None = None

    def order(self, order: ToShard) -> None:
        if isinstance(order, Plan):
            shard = Shard(order, self.inbox.append)
            self.running = shard, asyncio.create_task(shard.run())
            self.running[1].add_done_callback(lambda _: self.inbox.append(Signal.ENDED))
        elif self.running:
            self.running[0].obey(order)


@contextlib.asynccontextmanager
async def task_link() -> AsyncIterator[Sequence[ShardLink]]:
    """Raises at its end what the shard raised."""
    link = _TaskLink()
    try:
        yield [link]
    finally:
        link.order(Signal.ABORT)
        if link.running:
            with anyio.CancelScope(shield=True):
                await link.running[1]


class Outbox:
    """Writes from a thread, so that a slow reader never holds up an event loop."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, args=(pipe,), daemon=True)
        self._thread.start()

    def put(self, item: object) -> None:
        self._queue.put(pickle.dumps(item))

    def end(self) -> None:
        """Closes the pipe once all is written."""
        self._queue.put(None)

    def close(self) -> None:
        self.end()
        self._thread.join()

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:  # the reader may be gone
            while (data := self._queue.get()) is not None:
                pipe.write(data)
                pipe.flush()


def read_all(pipe: IO[bytes]) -> Iterator[Any]:
    """Ends when the writer does, also if that is in the middle of an object."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError), pipe:
        while True:
            yield pickle.load(pipe)
