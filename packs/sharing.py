"""Pushing and pulling. Nothing is kept, or sent, until the whole pack has been checked."""

from dataclasses import dataclass, replace

from ..storage.files import check_writable
from . import registry
from .authoring import require_signer, validate
from .credentials import EnvironmentKey, find_account
from .format.files import from_bytes, to_bytes
from .format.model import Pack, PackError, sha256
from .lock import LOCK, Pin, keep, local_copy, read_lock
from .reference import Reference, parse_reference


@dataclass(frozen=True)
class Pulled:
    pack: Pack
    pin: Pin
    was_pinned: bool


def push(pack: Pack, destination: str, key: EnvironmentKey) -> Reference:
    """With no tag in `destination`, the pack's version is the tag."""
    reference = parse_reference(destination, default_tag=pack.manifest.version)
    if reference.digest:
        raise PackError("A pack is pushed to a tag, not a digest.", "Give HOST/NAME:TAG.")
    validate(pack)
    account = find_account(reference.address, key)
    digest = registry.upload(reference, to_bytes(pack), pack.manifest, account)
    return replace(reference, digest=digest)


def pull(reference: Reference, key: EnvironmentKey, trusted: list[str], update: bool) -> Pulled:
    """A tag that is in the lock gives what was pinned, unless `update`."""
    name = str(reference)
    before = read_lock().get(name)
    pinned = None if update else before
    if pinned is None:
        check_writable(LOCK)
    if pinned and (archive := local_copy(pinned)):
        digest = pinned.digest
    else:
        wanted = replace(reference, digest=pinned.digest) if pinned else reference
        digest, archive = registry.download(wanted, find_account(reference.address, key))
    pack = from_bytes(archive, name)
    require_signer(pack, trusted)
    if before and before.signers and not trusted and not pack.signatures.keys() & before.signers:
        raise PackError(
            f"{name} is no longer signed by a key that {LOCK} records for it.",
            "If its publisher has a new key, pass that with --key.",
        )
    validate(pack)
    # Anyone can add a signature, so only those that were trusted before, or now, are recorded.
    expected = trusted or (before.signers if before else [])
    pin = Pin(
        name=pack.manifest.name,
        version=pack.manifest.version,
        digest=digest,
        archive=sha256(archive),
        signers=sorted(it for it in pack.signatures if not expected or it in expected),
    )
    if pinned and pinned.archive != pin.archive:
        raise PackError(
            f"{name} is not the archive that {LOCK} pins.",
            f"Restore {LOCK} from version control, or pull with --update.",
        )
    keep(name, pin, archive)
    return Pulled(pack, pin, pinned is not None)
