"""A pack as a ZIP file.

- The same pack gives the same bytes on any machine: fixed order, dates and modes, and no
  compression, whose output differs between zlib versions.
- Reading checks names and sizes, then hashes, then signatures. Only then is there a Pack.
"""

import io
import stat
import zipfile
import zlib
from pathlib import Path

from ...core.extras import needs_extra
from .model import (
    MANIFEST,
    MAX_TOTAL_BYTES,
    SIGNATURES,
    Manifest,
    Pack,
    PackError,
    check_entries,
    parse_versioned,
    sha256,
    too_large,
)

MAX_ARCHIVE_BYTES = MAX_TOTAL_BYTES + (1 << 20)  # the ZIP's own headers
_REBUILD = "Get it again from its publisher, or build it with `rubric pack build`."
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)


def to_bytes(pack: Pack) -> bytes:
    signatures = {f"{SIGNATURES}{key}.json": data for key, data in pack.signatures.items()}
    entries = [(MANIFEST, pack.signed_bytes), *sorted({**pack.files, **signatures}.items())]
    check_entries([(name, len(data)) for name, data in entries], pack.source)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in entries:
            info = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            info.create_system = 3  # Unix, on Windows too
            info.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(info, data)
    return buffer.getvalue()


def read_archive(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_ARCHIVE_BYTES + 1)
    except OSError as error:
        raise PackError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def from_bytes(data: bytes, source: str) -> Pack:
    if len(data) > MAX_ARCHIVE_BYTES:
        raise too_large(source)
    try:
        files = _entries(data, source)
    except _BROKEN as error:
        raise PackError(f"{source} is damaged, or is not a pack: {error}.", _REBUILD) from error
    if MANIFEST not in files:
        raise PackError(f"{source} is not a pack: it has no {MANIFEST}.", _REBUILD)
    signed_bytes = files.pop(MANIFEST)
    manifest = parse_versioned(Manifest, signed_bytes, f"{MANIFEST} in {source}", _REBUILD)
    stored = [files.pop(name) for name in sorted(files) if name.startswith(SIGNATURES)]
    for name in sorted({*files, *manifest.files}):
        if name not in files or manifest.files.get(name) != sha256(files[name]):
            change = "is missing" if name not in files else "does not match the manifest"
            raise PackError(f"{source} was altered: {name} {change}.", _REBUILD)
    return Pack(source, manifest, signed_bytes, files, _verified(stored, signed_bytes, source))


def _entries(data: bytes, source: str) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        infos = archive.infolist()
        # Other ZIP tools add an entry for each folder.
        check_entries([(i.orig_filename.removesuffix("/"), i.file_size) for i in infos], source)
        for info in infos:
            if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
                raise PackError(f"{info.filename} in {source} is a link or a device.", _REBUILD)
            # zipfile cannot bound what bzip2 or LZMA expands to.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{info.filename} is neither stored nor deflated")
        return {i.filename: _content(archive, i) for i in infos if not i.is_dir()}


def _content(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    with archive.open(info) as file:
        # With no size given, an entry that lies about its own is first expanded in full.
        return file.read(info.file_size + 1)


def _verified(stored: list[bytes], signed_bytes: bytes, source: str) -> dict[str, bytes]:
    if not stored:
        return {}
    with needs_extra("packs", f"Checking the signatures of {source}"):
        from .signing import verify
    return {verify(signature, signed_bytes, source): signature for signature in stored}
