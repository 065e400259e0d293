"""Turns what a user typed into a pack. Never uses the network: only `pack pull` does."""

import os
from dataclasses import replace
from pathlib import Path

from .format import ABOUT, SHIPPED
from .format.files import from_bytes, read_archive, read_folder
from .format.model import Pack, PackError
from .lock import LOCK, open_pinned, read_lock
from .reference import match_reference

REFUND_POLICY = "support/refund-policy-v1"  # built in, and written in Python
BUILT_IN = (*SHIPPED, REFUND_POLICY)


def find_pack(name: str) -> Pack:
    """A built-in name, a path, or a reference or name in the lock, in that order."""
    path = Path(name)
    if name in SHIPPED:
        return replace(read_folder(SHIPPED[name]), source=name)
    if os.path.isdir(name):
        return read_folder(path)
    if path.name == ABOUT:
        return read_folder(path.parent)
    if os.path.exists(name) or name.lower().endswith(".rlpack"):
        return from_bytes(read_archive(path), name)
    if name == REFUND_POLICY:
        raise PackError(
            f"{name} is a built-in gate, and has no files.",
            "Use it with `rubric pack run` or POST /v1/verify.",
        )
    return find_pulled(name)


def find_pulled(name: str) -> Pack:
    pins = read_lock()
    reference = match_reference(name)
    if reference and str(reference) in pins:
        return open_pinned(str(reference), pins[str(reference)])
    found = {
        key: pin
        for key, pin in pins.items()
        if name in (pin.name, f"{pin.name}:{pin.version}")
        or (reference and (reference.digest == pin.digest or key.startswith(f"{reference}@")))
    }
    if len({pin.archive for pin in found.values()}) > 1:
        raise PackError(
            f"{LOCK} pins several packs named {name}.", f"Name one: {', '.join(found)}."
        )
    if found:
        return open_pinned(*found.popitem())
    if reference:
        raise PackError(f"{name} is not in {LOCK}.", f"Run `rubric pack pull {name}` first.")
    known = ", ".join(dict.fromkeys([*BUILT_IN, *(pin.name for pin in pins.values())]))
    raise PackError(f"There is no file, folder or pack named {name}.", f"The known packs: {known}.")
