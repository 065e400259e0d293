"""Ed25519 signatures over a pack's manifest, which holds the hash of every file."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ...storage.text import read_text
from .model import Pack, PackError, PackRecord, dump, parse_versioned

# Keeps a signature from meaning anything else that the same key signs.
_DOMAIN = b"rubric pack manifest\n"
_DISTRUST = "Do not use it. Get it again from its publisher."
Key = TypeVar("Key", Ed25519PrivateKey, Ed25519PublicKey)


class _Signature(PackRecord):
    algorithm: Literal["ed25519"]
    public_key: str
    signature: str


def new_key_pair() -> tuple[bytes, bytes]:
    """The private and the public key, as PEM."""
    key = Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM
    return (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo),
    )


def sign(pack: Pack, key_file: Path) -> Pack:
    """Adds a signature beside those of other keys."""
    key = _load(
        read_text(key_file, PackError),
        key_file,
        lambda pem: serialization.load_pem_private_key(pem, None),
        Ed25519PrivateKey,  # type: ignore[type-abstract]
        "private key without a passphrase",
    )
    signature = _Signature(
        algorithm="ed25519",
        public_key=key.public_key().public_bytes_raw().hex(),
        signature=key.sign(_DOMAIN + pack.signed_bytes).hex(),
    )
    return replace(pack, signatures={**pack.signatures, _id(key.public_key()): dump(signature)})


def verify(stored: bytes, signed_bytes: bytes, source: str) -> str:
    """Returns the signer's key id."""
    signature = parse_versioned(_Signature, stored, f"A signature in {source}", _DISTRUST)
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signature.public_key))
        key.verify(bytes.fromhex(signature.signature), _DOMAIN + signed_bytes)
    except (InvalidSignature, ValueError):
        raise PackError(f"{source} has a signature that does not verify.", _DISTRUST) from None
    return _id(key)


def public_key_id(key_file: Path) -> str:
    return id_of_public_key(read_text(key_file, PackError), key_file)


def id_of_public_key(pem: str, source: object) -> str:
    load, noun = serialization.load_pem_public_key, "public key"
    return _id(_load(pem, source, load, Ed25519PublicKey, noun))  # type: ignore[type-abstract]


def _id(key: Ed25519PublicKey) -> str:
    # Trust is decided by this id, so it is the whole hash.
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def _load(
    pem: str, path: object, load: Callable[[bytes], object], kind: type[Key], noun: str
) -> Key:
    try:
        key = load(pem.encode())
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, kind):
        raise PackError(
            f"{path} is not an Ed25519 {noun}, in PEM form.",
            "`rubric pack keygen` makes a pair: NAME.key signs, and NAME.pub verifies.",
        )
    return key
