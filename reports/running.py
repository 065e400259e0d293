"""How a run that is going on shows itself to `rubric serve`: a small file that it keeps fresh."""

import contextlib
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from ..core.errors import StoreError
from ..core.progress import Progress, ProgressRow, Watcher
from ..core.urls import public_url
from ..storage.files import state_dir, write_atomic

_FOLDER = "running"
_EVERY = 0.5  # seconds


class Running(BaseModel):
    """No release needs to read another's: the file goes when its run ends."""

    command: str
    url: str
    started_at: str
    phase: str = "starting"
    share: float | None = None
    rows: tuple[ProgressRow, ...] = ()


class _Writer(Watcher):
    def __init__(self, path: Path, run: Running) -> None:
        self._path, self._run, self._due = path, run, 0.0

    def progress(self, progress: Progress) -> None:
        run, now = self._run, time.monotonic()
        if now >= self._due or progress.phase != run.phase:
            run.phase, run.share, run.rows = (
                progress.phase,
                progress.share,
                progress.rows or run.rows,
            )
            self._due = now + _EVERY
            with contextlib.suppress(StoreError, ValueError):  # the run matters more
                write_atomic(self._path, run.model_dump_json(), durable=False)


@contextlib.contextmanager
def shown_as_running(command: str, url: str) -> Iterator[Watcher]:
    """Its lock says that it is alive, so a killed run is not shown for ever."""
    try:
        folder = state_dir() / _FOLDER
        folder.mkdir(exist_ok=True)
        path = folder / f"{os.getpid()}-{time.time_ns()}.json"
        lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        lock.acquire()
    except (OSError, StoreError):
        yield Watcher()
        return
    started_at = datetime.now(UTC).isoformat(timespec="seconds")
    try:
        yield _Writer(path, Running(command=command, url=public_url(url), started_at=started_at))
    finally:
        lock.release()
        with contextlib.suppress(OSError):
            _remove(path)
            folder.rmdir()


def running_in(state_folder: Path) -> list[Running]:
    """Newest first. What killed runs have left is taken away."""
    found = []
    for path in (state_folder / _FOLDER).glob("*.json"):
        with contextlib.suppress(OSError, ValidationError):
            try:
                FileLock(path.with_suffix(".lock")).acquire(blocking=False).lock.release()
                _remove(path)
            except Timeout:
                found.append(Running.model_validate_json(path.read_bytes()))
    return sorted(found, key=lambda run: run.started_at, reverse=True)


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".lock").unlink(missing_ok=True)
