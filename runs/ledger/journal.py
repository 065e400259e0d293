"""The file in which a ledger outlives its run: lines of JSON, of which the first is a header.

A run holds its journal's lock until it ends, and the system frees the lock if the run is killed.
So a journal that can be locked is one that a run left behind.
"""

import codecs
import contextlib
import io
import json
import secrets
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from ...core.errors import StoreError, UsageError
from ...storage.files import STATE_FOLDER, state_dir
from ...target.discover.address import parse_address

FOLDER = str(Path(STATE_FOLDER, "journals"))
FORMAT_VERSION = 1
_LONGEST_HEADER = 100_000


class Header(BaseModel):
    format: Literal["rubric-journal"]
    format_version: int = Field(ge=1)
    origin: str
    url: str  # these two lead to the document, which says how to log in
    spec: str | None = None
    started_at: str = ""
    addresses: list[str] = []  # that --resolve gave to the origin


def new_header(origin: str, url: str, spec: str | None, addresses: Sequence[str] = ()) -> Header:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Header(
        format="rubric-journal",
        addresses=list(addresses),
        format_version=FORMAT_VERSION,
        origin=origin,
        url=url,
        spec=spec,
        started_at=now,
    )


class Journal:
    """The file is made when the first line is. With no folder, it is a temporary one."""

    def __init__(self, header: Header, folder: str | None = None) -> None:
        self.header = header
        self.path: Path | None = None
        self.problem = ""  # why it is not on disk, or not whole
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._lock: FileLock | None = None
        self._made_state_folder = False

    @classmethod
    def open(cls, path: Path, *, copy: bool = False) -> "Journal | None":
        """A journal that was left behind. None while its run goes on, or if it has just gone.

        A `copy` holds no lock, and changes to it never reach the file.
        """
        lock = _lock_of(path)
        try:
            if not copy:
                lock.acquire(blocking=False)
            elif _is_locked(path):
                return None
            journal = cls(read_header(path))
            journal.path, journal._lock = path, None if copy else lock
            journal._file = io.BytesIO(path.read_bytes()) if copy else path.open("r+b")
        except Timeout:
            return None
        except (OSError, StoreError) as error:
            _release(lock)
            if not path.exists():
                return None
            raise error if isinstance(error, StoreError) else _unreadable(path, error) from None
        return journal

    def append(self, line: bytes) -> None:
        """A full disk must not end a run that has rows to delete, so it only sets `problem`."""
        try:
            file = self._file or self._create()
            file.seek(0, io.SEEK_END)
            file.write(line + b"\n")
            file.flush()  # the system keeps it from here, even if the process is killed
        except OSError as error:
            self.problem = self.problem or f"it could not be written: {error.strerror}"

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line after the header, with its number."""
        if self._file is None:
            return
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            # A kill may cut the last line short. Its row is found by its mark.
            if number > 1 and _is_whole(line) and line.strip():
                yield number, line

    def mend(self) -> None:
        """Takes a last line that was cut short away, so that more can follow."""
        if self._file is None:
            return
        self._file.seek(0)
        last = deque(self._file, maxlen=1)[0]
        if not _is_whole(last):
            self._file.truncate(self._file.tell() - len(last))
        elif not last.endswith(b"\n"):
            self.append(b"")

    def close(self, *, remove: bool) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        if self._lock is None or self.path is None:
            return
        with contextlib.suppress(OSError):
            if remove:
                self.path.unlink()
        _release(self._lock)
        self._lock = None
        with contextlib.suppress(OSError):  # each goes only if it is empty
            folder = self.path.parent
            if folder.parent.name == STATE_FOLDER:
                folder.rmdir()
            if self._made_state_folder and len(list(folder.parent.iterdir())) == 1:
                (folder.parent / ".gitignore").unlink()
                folder.parent.rmdir()

    def damaged(self, number: int, why: str) -> StoreError:
        return _damaged(self.path, number, why)

    def _create(self) -> IO[bytes]:
        try:
            self._file = self._create_in(Path(self._folder)) if self._folder else None
        except (OSError, StoreError) as error:
            reason = error.strerror if isinstance(error, OSError) else error.message.rstrip(".")
            self.problem = f"it could not be made in {self._folder}: {reason}"
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        self._file.write(self.header.model_dump_json().encode() + b"\n")
        return self._file

    def _create_in(self, folder: Path) -> IO[bytes]:
        if folder.parent.name == STATE_FOLDER:
            self._made_state_folder = not folder.parent.exists()
            state_dir(folder.parent.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        path = folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}.jsonl"
        lock = _lock_of(path)
        lock.acquire(blocking=False)
        self.path, self._lock = path, lock
        path.touch(mode=0o600, exist_ok=False)
        return path.open("r+b")


def journals_in(folder: str) -> list[Path]:
    """Oldest first. An empty file is from a run that was killed before it wrote anything."""
    with contextlib.suppress(OSError):
        return sorted(path for path in Path(folder).glob("*.jsonl") if path.stat().st_size)
    return []


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            first = json.loads(file.readline(_LONGEST_HEADER).removeprefix(codecs.BOM_UTF8))
        version = first.get("format_version") if isinstance(first, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise StoreError(
                f"{path} has format version {version}, and this Rubric reads up to "
                f"{FORMAT_VERSION}.",
                "Upgrade Rubric to clean up after that run. Nothing was deleted.",
            )
        header = Header.model_validate(first)
        if parse_address(header.url).origin != header.origin:
            raise _damaged(path, 1, "its URL is not at its origin")
        return header
    except OSError as error:
        raise _unreadable(path, error) from None
    except (ValueError, RecursionError, UsageError):
        raise _damaged(path, 1, "it is not a journal's header") from None


def left_behind(folder: str, origin: str) -> list[Path]:
    """The journals of ended runs against this origin, and those that cannot be read."""
    found = []
    for path in journals_in(folder):
        try:
            if not _is_locked(path) and read_header(path).origin == origin:
                found.append(path)
        except (OSError, StoreError):
            found += [path] if path.exists() else []
    return found


def _is_whole(line: bytes) -> bool:
    """An editor may drop the last line end. No part of a line is JSON by itself."""
    if not line.endswith(b"\n"):
        try:
            json.loads(line)
        except (ValueError, RecursionError):
            return False
    return True


def _is_locked(path: Path) -> bool:
    lock = _lock_of(path)
    if not Path(lock.lock_file).exists():
        return False
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock_of(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)


def _release(lock: FileLock) -> None:
    if lock.is_locked:
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _damaged(path: Path | None, number: int, why: str) -> StoreError:
    return StoreError(
        f"{path} is damaged at line {number}: {why}.",
        "Nothing was deleted. Restore the file, or delete it and remove that run's rows by hand.",
    )


def _unreadable(path: Path, error: OSError) -> StoreError:
    return StoreError(
        f"Cannot open {path}: {error.strerror}.", "Check its permissions. Nothing was deleted."
    )
