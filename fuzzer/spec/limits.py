"""How large and how deep a document may be."""

from ...core.errors import DocumentError

MAX_BYTES = 100_000_000
MAX_DEPTH = 500


class LimitError(DocumentError):
    """Past a limit. Unlike a mistake in one referenced file, this stops the whole load."""


def too_large(name: str) -> LimitError:
    return LimitError(
        f"{name} takes the document past the limit of 100 MB (all files, aliases expanded).",
        "Leave out the paths that you do not test, and use $ref in place of YAML aliases.",
    )


def too_deep(name: str) -> LimitError:
    return LimitError(
        f"{name} is nested past the limit of {MAX_DEPTH} levels.",
        "Describe a recursive schema with a $ref to itself.",
    )


class Allowance:
    """The bytes that one document may still take."""

    def __init__(self) -> None:
        self.left = MAX_BYTES

    def spend(self, size: int, name: str) -> None:
        self.left -= size
        if self.left < 0:
            raise too_large(name)
