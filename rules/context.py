"""What a check is told besides the candidate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .graders import Autograder


@dataclass(slots=True)
class Context:
    data: Any  # the caller's; for a response, the same as `names`
    names: Mapping[str, Any]  # what expressions see
    endpoint: str | None = None
    sandbox: Any = None
    prompt: str | None = None  # what the candidate answers
    iteration: int = 1
    cut: bool = False  # the candidate is only the start of a large response
    notes: dict[str, Any] = field(default_factory=dict)  # for later rules on this candidate
    judge: "Autograder | None" = None
