"""Pickled objects over a pipe between Rubric's own processes."""

import contextlib
import pickle
import queue
import threading
from collections.abc import Iterator
from typing import IO, Any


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
