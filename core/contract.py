"""What an endpoint's responses are documented to hold, and the check against it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .operation import Operation, Schema


@dataclass(frozen=True)
class SchemaMiss:
    where: str  # a path into the body, with list positions as `*`, so that equal faults group
    keyword: str
    message: str


@dataclass(frozen=True)
class Contract:
    # By "200", "4XX" or "default", then by media type or range.
    responses: Mapping[str, Mapping[str, Schema]] = field(default_factory=dict)
    defs: Mapping[str, Schema] = field(default_factory=dict)

    @classmethod
    def of(cls, operation: Operation, defs: Mapping[str, Schema]) -> "Contract":
        return cls({key: item.content for key, item in operation.responses.items()}, defs)

    def content(self, status: int) -> Mapping[str, Schema] | None:
        """The documented content of a status, or None when the status is not documented."""
        for key in (str(status), f"{status // 100}XX", "default"):
            if key in self.responses:
                return self.responses[key]
        return None
