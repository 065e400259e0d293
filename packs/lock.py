"""`rubric.lock`, which pins each pulled pack, and the local copies that it names."""

from pathlib import Path

from ..storage.files import STATE_FOLDER, state_dir, write_atomic
from ..storage.text import read_text
from .format.files import from_bytes, read_archive
from .format.model import (
    FORMAT_VERSION,
    Pack,
    PackError,
    PackRecord,
    Sha256,
    dump,
    parse_versioned,
    sha256,
)

LOCK = Path("rubric.lock")
_COPIES = Path(STATE_FOLDER, "packs")


class Pin(PackRecord):
    name: str
    version: str
    digest: Sha256  # the registry's manifest
    archive: Sha256
    signers: list[str]

    @property
    def copy_path(self) -> Path:
        return _COPIES / f"{self.archive.removeprefix('sha256:')}.rlpack"


class _Lock(PackRecord):
    format_version: int
    packs: dict[str, Pin]


def read_lock() -> dict[str, Pin]:
    """Pins by reference."""
    if not LOCK.exists():
        return {}
    hint = "Restore it from version control, or delete it and pull each pack again."
    return parse_versioned(_Lock, read_text(LOCK, PackError), str(LOCK), hint).packs


def keep(reference: str, pin: Pin, archive: bytes) -> None:
    """Stores the copy first, so that the lock never names one that was not written."""
    state_dir()
    try:
        _COPIES.mkdir(exist_ok=True)
    except OSError as error:
        raise PackError(f"Cannot make {_COPIES}: {error.strerror}.", "Check the path.") from error
    write_atomic(pin.copy_path, archive)
    pins = read_lock()
    if pins.get(reference) != pin:
        write_atomic(
            LOCK, dump(_Lock(format_version=FORMAT_VERSION, packs=pins | {reference: pin}))
        )


def local_copy(pin: Pin) -> bytes | None:
    """None if it is missing or no longer what was pinned."""
    archive = read_archive(pin.copy_path) if pin.copy_path.is_file() else b""
    return archive if sha256(archive) == pin.archive else None


def open_pinned(reference: str, pin: Pin) -> Pack:
    archive = local_copy(pin)
    if archive is None:
        state = "was altered" if pin.copy_path.exists() else "is missing"
        raise PackError(
            f"The local copy of {reference} {state}.",
            f"Run `rubric pack pull` to fetch what {LOCK} pins.",
        )
    return from_bytes(archive, reference)
