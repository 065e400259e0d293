"""Answers on disk, one file each, named by a hash of the question. Questions are not stored."""

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ..core.operation import Json
from .providers import Reply

FORMAT = "v1"  # a folder for each format, so that no version reads or overwrites another's
_REPLY = TypeAdapter(Reply)


class Cache:
    """A damaged entry is a miss, and a folder that cannot be written is no cache."""

    def __init__(self, folder: str | None) -> None:
        self._root = Path(folder).expanduser() if folder else None

    def get(self, key: Json) -> Reply | None:
        if self._root is not None:
            with contextlib.suppress(OSError, ValidationError):
                return _REPLY.validate_json((self._root / FORMAT / _name(key)).read_bytes())
        return None

    def put(self, key: Json, reply: Reply) -> None:
        if self._root is None:
            return
        folder = self._root / FORMAT
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(_REPLY.dump_json(reply))
            os.replace(file.name, folder / _name(key))


def _name(key: Json) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest() + ".json"
