"""Writing files so that a reader, or a kill in mid-write, never meets half of one."""

import contextlib
import os
import secrets
from pathlib import Path

from ..core.errors import StoreError, UsageError

STATE_FOLDER = ".rubric"


def write_atomic(
    path: str | Path, data: str | bytes, *, private: bool = False, durable: bool = True
) -> None:
    """Replace the file in one step. A private file is owner-only from the moment it exists."""
    content = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    try:
        if _is_stream(Path(path)):
            Path(path).write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content, 0o600 if private else 0o666, durable)
    except OSError as error:
        raise _unwritable(path, error.strerror) from error


def check_writable(path: str | Path) -> None:
    """Raise StoreError now if `write_atomic` would fail later. Leaves nothing behind."""
    try:
        if _is_stream(Path(path)):
            return
        real = Path(os.path.realpath(path))
        if real.is_dir() or str(path).endswith(("/", os.sep)):
            raise StoreError(f"Cannot write {path}: it names a folder.", "Add a file name.")
        if not real.parent.is_dir():
            raise StoreError(
                f"Cannot write {path}: the folder {Path(path).parent} does not exist.",
                "Create the folder, or choose another path.",
            )
        if real.exists() and not os.access(real, os.W_OK):
            raise _unwritable(path, "the file is read-only")
        probe = _sibling(real)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise _unwritable(path, error.strerror) from error


def check_destinations(paths: list[Path], *, sources: list[str]) -> None:
    """Raise now if a path cannot be written, or would overwrite another or one of `sources`."""
    taken = [Path(source).resolve() for source in sources]
    for path in paths:
        check_writable(path)
        if path.resolve() in taken and not path.is_char_device():
            raise UsageError(
                f"{path} is named twice, and would be overwritten.", "Give each file its own name."
            )
        taken.append(path.resolve())


def state_dir(base: str | Path = ".") -> Path:
    """The owner-only `.rubric/` folder under `base`, made on first use. Git ignores it."""
    folder = Path(base, STATE_FOLDER)
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error
    if not (folder / ".gitignore").exists():
        write_atomic(folder / ".gitignore", "*\n")
    return folder


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null: renaming over it would destroy it."""
    return path.is_char_device() or path.is_fifo()


def _sibling(path: Path) -> Path:
    return path.with_name(f".rubric-{secrets.token_hex(6)}.tmp")


def _replace(path: Path, content: bytes, mode: int, durable: bool) -> None:
    draft = _sibling(path)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            if durable:  # which can take long, on a busy disk
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _unwritable(path: str | Path, reason: str | None) -> StoreError:
    return StoreError(
        f"Cannot write {path}: {reason}.", "Choose a path that you can write to, with free space."
    )
