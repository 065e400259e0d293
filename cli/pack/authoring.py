"""`rubric pack init`, `build`, `validate`, `keygen` and `sign`."""

from pathlib import Path
from typing import Annotated

import typer

from .shared import PackName, TrustedKeys, describe, short


def init(
    name: Annotated[str, typer.Argument(help="The pack's name, such as acme/support-replies.")],
    folder: Annotated[
        Path | None, typer.Argument(help="Where to put it. Default: the name's last part.")
    ] = None,
) -> None:
    """Start a pack, with one rubric and its test cases."""
    from ...packs.authoring import start
    from ..console import say

    folder = folder or Path(name.rpartition("/")[2])
    for path in start(name, folder):
        say(f"Wrote {path}")
    say(f"Next: rubric pack test {folder}")


def build(
    folder: Annotated[Path, typer.Argument(help="The pack's folder.")] = Path(),
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: NAME-VERSION.rlpack."),
    ] = None,
) -> None:
    """Turn a folder into a .rlpack file, reproducibly."""
    from ...packs import authoring
    from ...packs.format.archive import to_bytes
    from ...packs.format.folder import read_folder
    from ...packs.format.model import PackError, sha256
    from ...storage.files import write_atomic
    from ..console import say

    pack = read_folder(folder)
    authoring.validate(pack)
    output = output or Path(
        f"{pack.manifest.name.rpartition('/')[2]}-{pack.manifest.version}.rlpack"
    )
    if output.suffix.lower() != ".rlpack":
        raise PackError(f"{output} is no name for a pack.", "Give one that ends in .rlpack.")
    archive = to_bytes(pack)
    write_atomic(output, archive)
    say(f"Built {pack.label} as {output}")
    say(f"  {sha256(archive)}")


def validate(name: PackName = ".", key: TrustedKeys = None) -> None:
    """Check hashes, signatures and rubrics. Runs nothing."""
    from ...packs import authoring
    from ...packs.find import find_pack
    from ..console import say

    trusted = authoring.key_ids(key or [])
    pack = find_pack(name)
    authoring.require_signer(pack, trusted)
    authoring.validate(pack)
    say(f"{pack.label} is valid", "green")
    describe(pack, trusted)


def keygen(
    name: Annotated[Path, typer.Argument(help="Writes NAME.key and NAME.pub.")] = Path("signing"),
) -> None:
    """Make an Ed25519 key pair."""
    from ...packs.authoring import key_ids, make_keys
    from ..console import say

    private, public = make_keys(name)
    say(f"Made key {short(key_ids([public])[0])}")
    say(f"  {private} signs. Keep it secret, and out of version control")
    say(f"  {public} verifies. Give it to those who pull your packs")


def sign(
    file: Annotated[Path, typer.Argument(help="A .rlpack file, which gains the signature.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The private key.")],
) -> None:
    """Add an Ed25519 signature to a built pack."""
    from ...core.extras import needs_extra
    from ...packs.format.archive import from_bytes, read_archive, to_bytes
    from ...packs.format.model import PackError
    from ...storage.files import write_atomic
    from ..console import say

    with needs_extra("packs", "Signing"):
        from ...packs.format import signing

    if file.is_dir():
        raise PackError(f"{file} is a folder.", "Sign the file that `rubric pack build` makes.")
    signed = signing.sign(from_bytes(read_archive(file), str(file)), key)
    write_atomic(file, to_bytes(signed))
    say(f"{file} is signed by key {' and '.join(map(short, signed.signatures))}")
