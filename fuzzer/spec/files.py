"""The files of one document, and the rules for which of them may be read.

- A file that came over HTTP never leads to a local file.
- A URL is fetched only if its origin was named by the user.
- A reference leads only to a regular file, never to a device or a pipe.
"""

import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from ...core.errors import DocumentError
from .limits import MAX_BYTES, Allowance, LimitError, too_large
from .nodes import File, Mistakes
from .parse import parse

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://|urn:|file:|//", re.I)
_FETCH_COST = 2_000  # bytes, so that an endless chain of tiny remote files meets the limit too


class Unresolved(Exception):
    """Why a reference leads nowhere."""


@dataclass(frozen=True)
class Remote:
    """How to read over HTTP. `fetch` raises DocumentError when it cannot."""

    fetch: Callable[[str], bytes]
    origins: Collection[str]


def is_url(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def origin_of(url: str) -> str:
    """`scheme://host[:port]` in one spelling, or nothing for what is no URL."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return ""
    host = f"[{host}]" if ":" in host else host
    is_default = port is None or (parts.scheme, port) in (("http", 80), ("https", 443))
    return host and f"{parts.scheme}://{host}{'' if is_default else f':{port}'}"


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large(str(path))
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)  # a pipe has no size to check first
    except (OSError, ValueError) as error:
        raise DocumentError(
            f"Cannot read {path}: {getattr(error, 'strerror', error)}.",
            "Give the path or the URL of an OpenAPI document in JSON or YAML.",
        ) from None


class Files:
    def __init__(self, address: str, remote: Remote | None = None) -> None:
        self.mistakes: Mistakes = {}
        self.notes: list[str] = []  # warnings that carry their own location
        self.read: dict[str, File] = {}  # by address
        self._root = address
        self._remote = remote
        self._allowance = Allowance()
        self._failed: dict[str, str] = {}
        self._located: dict[tuple[str, str], str] = {}

    @property
    def size(self) -> int:
        """Of all that was read, with aliases expanded."""
        return MAX_BYTES - self._allowance.left

    def add(self, address: str, content: bytes, name: str) -> File:
        data = parse(content, name, self._allowance, self.notes)
        label = "" if address == self._root else self._label(address)
        self.read[address] = File(address, label, data, self.mistakes)
        return self.read[address]

    def open(self, name: str, holder: File) -> File:
        """The file that `holder` calls `name`. Raises Unresolved."""
        address = self._locate(name, holder)
        if address not in self.read and address not in self._failed:
            try:
                self.add(address, self._bytes(address), self._label(address))
            except LimitError:
                raise
            except DocumentError as error:
                self._failed[address] = error.message.rstrip(".")
        if address in self._failed:
            raise Unresolved(self._failed[address])
        return self.read[address]

    def _locate(self, name: str, holder: File) -> str:
        name = name.replace("\\", "/")
        if is_url(holder.address) or is_url(name):
            return self._permitted(name, holder)
        if name.lower().startswith("file:"):
            name = re.sub(r"^file:(//(localhost)?)?", "", name, flags=re.I)
        if _SCHEME.match(name):
            raise Unresolved("it names neither a file nor an HTTP URL")
        key = (os.path.dirname(holder.address), name)
        if key not in self._located:
            self._located[key] = _local_file(*key)
        return self._located[key]

    def _permitted(self, name: str, holder: File) -> str:
        try:
            url = urljoin(holder.address, name) if is_url(holder.address) else name
        except ValueError:
            raise Unresolved("it is not a valid URL") from None
        if not is_url(url):
            raise Unresolved("a document that came over HTTP may refer only to HTTP URLs")
        origin = origin_of(url)
        if not origin:
            raise Unresolved("it is not a valid URL")
        if url not in self.read and not (self._remote and origin in self._remote.origins):
            raise Unresolved(f"another origin is fetched only with --allow-ref-origin {origin}")
        return url

    def _bytes(self, address: str) -> bytes:
        if self._remote and is_url(address):
            self._allowance.spend(_FETCH_COST, address)
            return self._remote.fetch(address)
        return read_bytes(Path(address))

    def _label(self, address: str) -> str:
        if is_url(address):
            return address.removeprefix(self._root.rpartition("/")[0] + "/")
        return os.path.relpath(address, os.path.dirname(self._root)).replace(os.sep, "/")


def _local_file(folder: str, name: str) -> str:
    """Authors write names both escaped and not, and on disks that ignore case."""
    paths = [os.path.normpath(os.path.join(folder, text)) for text in (unquote(name), name)]
    for path in itertools.chain(paths, map(_respelled, paths)):
        if os.path.isfile(path):
            return path
    raise Unresolved("there is no such file")


def _respelled(path: str) -> str:
    """`path` with each missing part replaced by the name that differs only in case or encoding."""
    found = ""
    for part in Path(path).parts:
        folder, found = found, os.path.join(found, part)
        if not os.path.exists(found):
            try:
                names = [name for name in os.listdir(folder) if _folded(name) == _folded(part)]
            except OSError:
                return path
            if len(names) != 1:
                return path
            found = os.path.join(folder, names[0])
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
