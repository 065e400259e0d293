"""What is asked of a value while it is being made."""

from dataclasses import dataclass
from typing import NamedTuple

from ...core.case import ABSENT
from ...core.operation import Json


@dataclass
class Budget:
    """Ends the search in schemas that are huge or cannot be satisfied."""

    steps: int = 8000
    optional_fields: int = 200


class Wish(NamedTuple):
    name: str
    variant: int
    full: bool
    salt: str
    budget: Budget
    strict: bool = True  # otherwise the nearest miss will do
    chosen: bool = False  # the shape is one branch of several
    sample: Json = ABSENT  # what an example of an enclosing object holds here
    trail: tuple[int, ...] = ()
