"""The registry's content, in files named by their digests.

- An upload is a file with no name until its digest has been checked. So one that is refused, cut
  short or killed leaves nothing.
- A blob belongs to the packs that it was uploaded to. Knowing its digest gives no access to it.
"""

import os
import secrets
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO

from ...core.errors import StoreError
from ...packs.format.files import MAX_ARCHIVE_BYTES
from ...packs.format.model import sha256
from ...storage.database import Database
from ...storage.files import STATE_FOLDER, write_atomic
from ..access import Key, RefusedError
from ..store import stamp

DEFAULT_FOLDER = Path(STATE_FOLDER, "registry")
_IDLE_SECONDS = 600
_MOST_UPLOADS = 16  # of one key
_GRACE = timedelta(hours=1)  # for the manifest that names a blob to follow it


@dataclass
class Upload:
    id: str
    pack: str
    key_id: str
    file: IO[bytes]
    size: int = 0
    is_busy: bool = False
    touched: float = field(default_factory=time.monotonic)

    def append(self, chunk: bytes) -> None:
        if self.size + len(chunk) > MAX_ARCHIVE_BYTES:
            raise too_large()
        if self.file.closed:
            raise _no_upload()
        self.file.write(chunk)
        self.size, self.touched = self.size + len(chunk), time.monotonic()


class Blobs:
    def __init__(self, store: Database, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._uploads: dict[str, Upload] = {}
        self._lock = threading.RLock()  # or a sweep could take a file that is being kept

    def start(self, by: Key, pack: str) -> Upload:
        self.sweep()
        with self._lock:
            own = [it for it in self._uploads.values() if it.key_id == by.id]
            if len(own) >= _MOST_UPLOADS:  # clients that were killed never end theirs
                self.drop(min(own, key=lambda it: it.touched))
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            except OSError as error:
                raise StoreError(f"Cannot write in {self._folder}: {error.strerror}.") from error
            upload = Upload(secrets.token_hex(16), pack, by.id, file)
            self._uploads[upload.id] = upload
        return upload

    def upload(self, by: Key, pack: str, upload_id: str) -> Upload:
        upload = self._uploads.get(upload_id)
        if upload is None or (upload.key_id, upload.pack) != (by.id, pack):
            raise _no_upload()
        return upload

    def drop(self, upload: Upload) -> None:
        self._uploads.pop(upload.id, None)
        with suppress(OSError):  # a full disk
            upload.file.close()

    def close(self) -> None:
        for upload in list(self._uploads.values()):
            self.drop(upload)

    def keep(self, upload: Upload, digest: str) -> None:
        with self._lock:
            if upload.file.closed:
                raise _no_upload()
            upload.file.seek(0)
            data = upload.file.read()
            self.drop(upload)
            if sha256(data) != digest:
                raise RefusedError(400, "What was uploaded does not match its digest.")
            write_atomic(self._path(digest), data, private=True)
            row = (upload.pack, digest, len(data), stamp())
            with self._store.transaction(write=True) as db:
                db.execute("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?)", row)

    def read(self, digest: str) -> bytes:
        try:
            data = self._path(digest).read_bytes()
        except OSError as error:
            raise StoreError(f"Cannot read {self._path(digest)}: {error.strerror}.") from error
        if sha256(data) != digest:
            raise StoreError(f"{self._path(digest)} was altered.", "Push that pack again.")
        return data

    def is_whole(self, digest: str) -> bool:
        with suppress(StoreError):
            self.read(digest)
            return True
        return False

    def sweep(self) -> None:
        """Removes idle uploads, and the blobs that no manifest came for or whose pack is gone."""
        with self._lock:
            for upload in list(self._uploads.values()):
                if time.monotonic() - upload.touched > _IDLE_SECONDS:
                    self.drop(upload)
            if not self._folder.is_dir():
                return
            oldest = stamp(datetime.now(UTC) - _GRACE)
            unused = """FROM blobs
                WHERE at < ? AND (pack, digest) NOT IN (SELECT pack, blob FROM parts)"""
            with self._store.transaction(write=True) as db:
                dropped = {it for (it,) in db.execute(f"SELECT digest {unused}", (oldest,))}
                db.execute(f"DELETE {unused}", (oldest,))
                dropped -= {it for (it,) in db.execute("SELECT digest FROM blobs")}
            # Only what this store has recorded is removed: the folder may hold anything else.
            for digest in dropped:
                with suppress(OSError):
                    os.unlink(self._path(digest))

    def _path(self, digest: str) -> Path:
        return self._folder / digest.replace(":", "-")


def too_large() -> RefusedError:
    return RefusedError(413, "That is past the limit of 32 MB for a pack.")


def _no_upload() -> RefusedError:
    return RefusedError(404, "There is no such upload.")
