"""Arguments and wording that the pack commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ...packs.format.model import Pack

PackName = Annotated[
    str, typer.Argument(metavar="PACK", help="A folder, a .rlpack file, or a pack's name.")
]
TrustedKeys = Annotated[
    list[Path] | None,
    typer.Option(
        "--key",
        metavar="FILE",
        help="Refuse a pack that this public key has not signed. With several, one is enough.",
    ),
]


def short(key_id: str) -> str:
    return key_id[:16]


def describe(pack: "Pack", trusted: list[str]) -> None:
    from ...core.text import counted
    from ...packs.format.cases import read_cases
    from ...packs.format.contents import code_ids, ids_of, rubric_data
    from ..console import say, warn

    rubrics = rubric_data(pack)
    counts = {
        "rubric": len(rubrics),
        "rule": len(ids_of(rubrics)),
        "test case": len(read_cases(pack)),
    }
    say("  " + ", ".join(counted(count, noun) for noun, count in counts.items()))
    for key_id in pack.signatures:
        trust = ", which you trust" if key_id in trusted else ""
        say(f"  Signed by key {short(key_id)}{trust}")
    if pack.signatures and not trusted:
        say("  Anyone can sign a pack: --key FILE checks who did")
    if not pack.signatures:
        say("  Not signed")
    if code := code_ids(rubrics):
        warn(f"It has code in {', '.join(code)}, and runs only with --allow-code.")
