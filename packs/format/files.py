"""A pack on disk: its source folder, and its ZIP file.

- Only a folder's known parts go in, so a signing key or a `.env` that lies beside them stays out.
- The same pack gives the same bytes on any machine: line ends and byte order marks evened out,
  fixed order, dates and modes, and no compression, whose output differs between zlib versions.
- Reading a ZIP checks names and sizes, then hashes, then signatures. Only then is there a Pack.
"""

import io
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...core.errors import needs_extra
from ...rules.yaml_source import Located
from ...storage.text import read_text
from . import ABOUT
from .model import (
    FILES,
    RUBRICS,
    TESTS,
    About,
    Manifest,
    Pack,
    PackError,
    dump,
    parse_versioned,
    refuse_newer,
    sha256,
)

MANIFEST, SIGNATURES = "manifest.json", "signatures/"
_PARTS = (RUBRICS, TESTS, FILES, "README.md", "LICENSE")
_LITTER = ("__pycache__", "Thumbs.db", "desktop.ini")
MAX_ENTRIES = 256
MAX_FILE_BYTES = 8 << 20
MAX_TOTAL_BYTES = 32 << 20
MAX_ARCHIVE_BYTES = MAX_TOTAL_BYTES + (1 << 20)  # the ZIP's own headers
_REBUILD = "Get it again from its publisher, or build it with `rubric pack build`."
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)


def read_folder(folder: Path) -> Pack:
    try:
        if not (folder / ABOUT).is_file():
            raise PackError(
                f"{folder.resolve()} is not a pack's folder: it has no {ABOUT}.",
                "Name the folder, or start one with `rubric pack init NAME`.",
            )
        found = (path for part in _PARTS for path in _walk(folder / part))
        paths = {_name(path, folder): path for path in islice(found, MAX_ENTRIES + 1)}
        check_entries([(name, path.stat().st_size) for name, path in paths.items()], str(folder))
    except OSError as error:
        raise PackError(f"Cannot read {error.filename}: {error.strerror}.", "Check it.") from error
    file = Located(read_text(folder / ABOUT), str(folder / ABOUT))
    refuse_newer(file.data, file.source)
    files = {name: read_text(path).encode() for name, path in paths.items()}
    hashes = {name: sha256(data) for name, data in files.items()}
    manifest = Manifest(files=hashes, **file.validate(About).model_dump())
    return Pack(str(folder), manifest, dump(manifest), files, {})


def _walk(path: Path) -> Iterator[Path]:
    if path.name.startswith((".", "#")) or path.name.endswith("~") or path.name in _LITTER:
        return
    if path.is_symlink():
        raise PackError(
            f"{path} is a link, which could lead outside the pack.", "Copy the file in."
        )
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _walk(child)
    elif path.is_file():
        yield path


def _name(path: Path, folder: Path) -> str:
    # macOS spells an accented letter as two characters.
    return unicodedata.normalize("NFC", path.relative_to(folder).as_posix())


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


def check_entries(entries: list[tuple[str, int]], source: str) -> None:
    """Holds names and sizes to the limits, before any content is read."""
    split = "Split it into smaller packs."
    if len(entries) > MAX_ENTRIES:
        raise PackError(f"{source} has more than the limit of {MAX_ENTRIES} entries.", split)
    seen = set()
    for name, size in entries:
        if not name.isprintable() or re.search(r"[\\:]|(^|/)\.{0,2}(/|$)", name):
            raise PackError(
                f"{source} has a path that could lead outside the pack: {name!r}.",
                "A path must be relative, with no `..`, colon or backslash.",
            )
        if name.casefold() in seen:
            raise PackError(f"{source} has two entries named {name}.", "Rename or remove one.")
        seen.add(name.casefold())
        if size > MAX_FILE_BYTES:
            raise PackError(f"{name} in {source} is past the limit of 8 MB for a file.", split)
    if sum(size for _, size in entries) > MAX_TOTAL_BYTES:
        raise too_large(source)


def too_large(source: str) -> PackError:
    return PackError(
        f"{source} is past the limit of 32 MB for a pack.", "Split it into smaller packs."
    )
