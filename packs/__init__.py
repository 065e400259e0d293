"""Getting packs: from a registry, `rubric.lock`, a path or Rubric's own."""

import os

from .format import ABOUT, SUFFIXES


def is_pack(name: str) -> bool:
    """False for what can only be meant as one rubric file. Imports nothing heavy to tell."""
    if os.path.basename(name) == ABOUT or name.lower().endswith(".rlpack") or os.path.isdir(name):
        return True
    return not os.path.exists(name) and not name.lower().endswith((*SUFFIXES, ".py"))
