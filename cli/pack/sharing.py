"""`rubric pack push` and `pull`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .shared import PackName, TrustedKeys, describe

if TYPE_CHECKING:
    from ...packs.credentials import EnvironmentKey


def push(
    name: PackName,
    reference: Annotated[
        str, typer.Argument(help="HOST/NAME:TAG. With no tag, the pack's version.")
    ],
) -> None:
    """Upload a pack to an OCI registry."""
    from ...core.extras import needs_extra
    from ...packs.find import find_pack
    from ..console import say

    with needs_extra("packs", "A pack registry"):
        from ...packs import sharing

    pack = find_pack(name)
    pushed = sharing.push(pack, reference, _environment_key())
    say(f"Pushed {pack.label}, {'signed' if pack.signatures else 'not signed'}")
    say(f"  {pushed}")


def pull(
    reference: Annotated[
        str | None,
        typer.Argument(
            help="HOST/NAME:TAG or HOST/NAME@sha256:DIGEST. Default: all in rubric.lock."
        ),
    ] = None,
    key: TrustedKeys = None,
    update: Annotated[
        bool, typer.Option("--update", help="Follow the tag, and move the pin in rubric.lock.")
    ] = False,
) -> None:
    """Fetch and verify a pack, and pin it in rubric.lock."""
    from ...core.errors import UsageError
    from ...core.extras import needs_extra
    from ...packs.authoring import key_ids
    from ...packs.lock import LOCK, read_lock
    from ...packs.reference import parse_reference
    from ..console import say

    with needs_extra("packs", "A pack registry"):
        from ...packs import sharing

    wanted = [reference] if reference else list(read_lock())
    if not wanted:
        raise UsageError(
            f"There is no {LOCK} here, or it pins no pack.",
            "Name one: rubric pack pull HOST/NAME:TAG",
        )
    trusted = key_ids(key or [])
    for each in map(parse_reference, wanted):
        pulled = sharing.pull(each, _environment_key(), trusted, update)
        follow = " (--update follows the tag)" if pulled.was_pinned and not each.digest else ""
        say(f"Pulled {pulled.pack.label} from {each}")
        state = "Already pinned" if pulled.was_pinned else "Pinned"
        say(f"  {state} in {LOCK} at {pulled.pin.digest}{follow}")
        describe(pulled.pack, trusted)


def _environment_key() -> "EnvironmentKey":
    from ...packs.credentials import EnvironmentKey
    from ..settings import load_settings

    settings = load_settings(only=("registry", "registry_key")).settings
    return EnvironmentKey(settings.registry_key, settings.registry)
