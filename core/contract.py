"""What an endpoint's responses are documented to hold, and the check against it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .body_check import BodyCheck, SchemaMiss
from .events import EventCheck
from .operation import Operation, Schema
from .stream import Stream, framing_of
from .success import Success, bare_type, is_json

_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "deprecated"})


@dataclass(frozen=True)
class Contract:
    # By "200", "4XX" or "default", then by media type or range.
    responses: Mapping[str, Mapping[str, Schema]] = field(default_factory=dict)
    defs: Mapping[str, Schema] = field(default_factory=dict)
    success: Success = field(default_factory=Success)

    @classmethod
    def of(cls, operation: Operation, defs: Mapping[str, Schema]) -> "Contract":
        bodiless = operation.method == "HEAD"
        responses = operation.responses.items()
        content = {key: {} if bodiless else item.content for key, item in responses}
        return cls(content, defs, Success.of(operation))

    def content(self, status: int) -> Mapping[str, Schema] | None:
        """The documented content of a status, or None when the status is not documented."""
        for key in (str(status), f"{status // 100}XX", "default"):
            if key in self.responses:
                return self.responses[key]
        return None


class ContractCheck:
    """Checks that share `compiled` must share their `defs`; they compile an equal schema once."""

    def __init__(self, contract: Contract, compiled: dict[str, BodyCheck] | None = None) -> None:
        self.success = contract.success
        self._contract = contract
        self._events: dict[tuple[int, str], EventCheck | None] = {}
        self._compiled = {} if compiled is None else compiled

    def miss(self, status: int, content_type: str, body: bytes) -> SchemaMiss | None:
        """How a whole body breaks the contract. An undocumented status is not a miss."""
        found = self.lookup(status, content_type)
        return found.miss(body) if isinstance(found, BodyCheck) else found

    def stream_miss(self, status: int, content_type: str, stream: Stream) -> SchemaMiss | None:
        found = self.lookup(status, content_type)
        check = self.events(status, content_type)
        return found if isinstance(found, SchemaMiss) else check.miss(stream) if check else None

    def events(self, status: int, content_type: str) -> EventCheck | None:
        """The check for a stream's events, if the document says what they hold."""
        key = status, framing_of(content_type)
        if key not in self._events:
            content = (self._contract.content(status) or {}).items()
            schema = next((it for kind, it in content if framing_of(kind) == key[1]), True)
            check = (
                EventCheck(schema, self._contract.defs, self._check)
                if _constrains(schema)
                else None
            )
            self._events[key] = None if check is None or check.is_text else check
        return self._events[key]

    def lookup(self, status: int, content_type: str) -> BodyCheck | SchemaMiss | None:
        """The check for such an answer's body, or the verdict if it needs no body."""
        content = self._contract.content(status)
        if not content or status in (101, 204, 205, 304):
            return None
        documented = {bare_type(media_type): schema for media_type, schema in content.items()}
        actual = bare_type(content_type)
        matches = [t for t in (actual, f"{actual.partition('/')[0]}/*", "*/*") if t in documented]
        promised = [t for t, schema in documented.items() if is_json(t) and _constrains(schema)]
        if is_json(actual) and not framing_of(actual):
            schema = next((documented[t] for t in (*matches, *promised)), True)
            return self._check(schema) if _constrains(schema) else None
        # Redirects and crashes are commonly answered by a framework or a proxy, in its own format.
        is_streamed = framing_of(actual) and any(map(framing_of, documented))
        if promised and not matches and not is_streamed and status // 100 in (2, 4):
            message = f"the content type is {actual or 'missing'}, not {promised[0]}"
            return SchemaMiss("", "content-type", message)
        return None

    def _check(self, schema: Schema) -> BodyCheck:
        key = repr(schema)
        if key not in self._compiled:
            self._compiled[key] = BodyCheck(schema, self._contract.defs)
        return self._compiled[key]


def _constrains(schema: Schema) -> bool:
    return not schema if isinstance(schema, bool) else not schema.keys() <= _ANNOTATIONS
