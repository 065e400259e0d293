"""Starting, checking and signing a pack."""

from collections.abc import Collection
from pathlib import Path

import yaml
from pydantic import ValidationError

from ..core.errors import needs_extra
from ..storage.files import write_atomic
from .format import ABOUT, SHIPPED_FOLDER
from .format.contents import compile_without_code, read_cases, rubric_data
from .format.model import About, Pack, PackError

_STARTER = SHIPPED_FOLDER / "starter"
_FIRST_VERSION = "0.1.0"


def start(name: str, folder: Path) -> list[Path]:
    """Writes a small working pack, and returns its files. Overwrites nothing."""
    try:
        about = About(name=name, version=_FIRST_VERSION)
    except ValidationError:
        raise PackError(
            f"{name!r} cannot be a pack's name.",
            "Give lower-case words, such as acme/support-replies. The folder is a second argument.",
        ) from None
    head = yaml.safe_dump(about.model_dump(), sort_keys=False)
    files = {folder / ABOUT: head} | {
        folder / path.relative_to(_STARTER): path.read_text(encoding="utf-8")
        for path in sorted(_STARTER.rglob("*.yaml"))
    }
    _write_new(files)
    return list(files)


def make_keys(stem: Path) -> tuple[Path, Path]:
    """The paths of a new private and public key."""
    with needs_extra("packs", "Signing"):
        from .format.signing import new_key_pair
    base = str(stem).removesuffix(".key")
    private, public = Path(f"{base}.key"), Path(f"{base}.pub")
    _write_new(
        dict(zip((private, public), map(bytes.decode, new_key_pair()), strict=True)), secret=private
    )
    return private, public


def validate(pack: Pack) -> None:
    """Raises for a mistake in any rubric or test case. Runs none of them."""
    compile_without_code(rubric_data(pack))
    read_cases(pack)


def key_ids(public_keys: Collection[Path]) -> list[str]:
    if not public_keys:
        return []
    with needs_extra("packs", "Checking signatures"):
        from .format.signing import public_key_id
    return [public_key_id(path) for path in public_keys]


def require_signer(pack: Pack, trusted: Collection[str]) -> None:
    if trusted and pack.signatures.keys().isdisjoint(trusted):
        state = (
            "is signed, but not by a key given with --key" if pack.signatures else "is not signed"
        )
        raise PackError(
            f"{pack.source} {state}.", "Ask its publisher for a signed pack, and their public key."
        )


def _write_new(files: dict[Path, str], secret: Path | None = None) -> None:
    try:
        for path in files:
            if path.exists():
                raise PackError(f"{path} exists already.", "Choose another path, or move it away.")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, text, private=path == secret)
    except OSError as error:
        raise PackError(
            f"Cannot make {error.filename}: {error.strerror}.", "Choose another path."
        ) from error
