"""What an endpoint's responses are documented to hold, and the check against it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

from jsonschema_rs import ValidationError, Validator

from .operation import Operation, Schema
from .schema import compile_schema, compile_text_schema
from .success import Success, bare_type, is_json

_LONGEST_MESSAGE = 200
_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "deprecated"})


@dataclass(frozen=True)
class SchemaMiss:
    where: str  # a path into the body, with list positions as `*`, so that equal faults group
    keyword: str
    message: str

    @property
    def kind(self) -> str:
        return f"{self.keyword} {self.where}"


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


class BodyCheck:
    """One schema, against JSON text."""

    def __init__(self, schema: Schema, defs: Mapping[str, Schema]) -> None:
        self._schema, self._defs = schema, defs
        # The quick test. It raises ValueError for text that it cannot read; `miss` settles those.
        self.accepts: Callable[[bytes], bool] = compile_text_schema(schema, defs).is_valid

    @cached_property
    def _validator(self) -> Validator:
        return compile_schema(self._schema, self._defs, formats=False)

    def miss(self, body: bytes) -> SchemaMiss | None:
        try:
            if self.accepts(body):
                return None
        except (ValueError, RecursionError):
            pass
        try:
            value = json.loads(body, parse_constant=_refuse_constant)
        except RecursionError:
            return None
        except ValueError as error:
            state = f"not JSON: {error}" if body else "empty"
            return SchemaMiss("", "json", f"the body is {state}")
        try:
            self._validator.validate(value)
        except ValidationError as error:
            return _described(error)
        except ValueError:  # JSON that the validator cannot read, such as a lone surrogate
            pass
        return None


class ContractCheck:
    """Checks that share `compiled` must share their `defs`; they compile an equal schema once."""

    def __init__(self, contract: Contract, compiled: dict[str, BodyCheck] | None = None) -> None:
        self.success = contract.success
        self._contract = contract
        self._compiled = {} if compiled is None else compiled

    def miss(self, status: int, content_type: str, body: bytes) -> SchemaMiss | None:
        """How a whole body breaks the contract. An undocumented status is not a miss."""
        found = self.lookup(status, content_type)
        return found.miss(body) if isinstance(found, BodyCheck) else found

    def lookup(self, status: int, content_type: str) -> BodyCheck | SchemaMiss | None:
        """The check for such an answer's body, or the verdict if it needs no body."""
        content = self._contract.content(status)
        if not content or status in (101, 204, 205, 304):
            return None
        documented = {bare_type(media_type): schema for media_type, schema in content.items()}
        actual = bare_type(content_type)
        matches = [t for t in (actual, f"{actual.partition('/')[0]}/*", "*/*") if t in documented]
        promised = [t for t, schema in documented.items() if is_json(t) and _constrains(schema)]
        if is_json(actual):
            schema = next((documented[t] for t in (*matches, *promised)), True)
            return self._check(schema) if _constrains(schema) else None
        # Redirects and crashes are commonly answered by a framework or a proxy, in its own format.
        if promised and not matches and status // 100 in (2, 4):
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


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _described(error: ValidationError) -> SchemaMiss:
    steps = ("[*]" if isinstance(key, int) else f".{key}" for key in error.instance_path)
    keyword = str(error.schema_path[-1]) if error.schema_path else "schema"
    # A long message quotes the value. Cutting it could leave half a secret that no redactor knows.
    short = len(error.message) <= _LONGEST_MESSAGE
    message = error.message if short else f"the value does not meet the schema's `{keyword}`"
    return SchemaMiss("".join(steps).removeprefix("."), keyword, message)
